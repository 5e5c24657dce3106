from collections.abc import Iterator
from contextlib import contextmanager

import pydantic
from django.core.exceptions import ValidationError

from aiops.core.errors import RefusedError, describe
from incidents.alerts.matchers import parse_matchers


@contextmanager
def blaming(field: str) -> Iterator[None]:
    """Turn a parser's refusal into an error on the model's `field`."""
    try:
        yield
    except pydantic.ValidationError as error:
        raise ValidationError({field: describe(error)}) from None
    except (RefusedError, ValueError) as error:
        raise ValidationError({field: str(error)}) from None


def check_matchers(field: str, text: str) -> None:
    with blaming(field):
        if parse_matchers(text).matches({}) and text.strip():
            raise ValueError("These also match an alert with no labels; name a label's value.")
