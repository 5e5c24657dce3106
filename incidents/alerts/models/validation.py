from collections.abc import Iterator
from contextlib import contextmanager

import pydantic
from django.core.exceptions import ValidationError
from django.db import models

from aiops.core.errors import RefusedError, describe


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Turn a parser's refusal into an error on the model's `field`."""
    try:
        yield
    except pydantic.ValidationError as error:
        raise ValidationError({field: describe(error)}) from None
    except (RefusedError, ValueError) as error:
        raise ValidationError({field: str(error)}) from None


def validate(record: models.Model) -> None:
    try:
        record.full_clean()
    except ValidationError as error:
        problems = [f"{field}: {' '.join(texts)}" for field, texts in error.message_dict.items()]
        raise RefusedError(" ".join(problems)) from None
