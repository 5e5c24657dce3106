from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from aiops.core.errors import NotFoundError

Row = TypeVar("Row", bound=Model)


def one(visible: QuerySet[Row], **lookup: Any) -> Row:
    if (row := visible.filter(**lookup).first()) is None:
        raise NotFoundError(f"No {visible.model.__name__} matches the given query.")
    return row
