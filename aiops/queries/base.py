from typing import Any, TypeVar

from django.db.models import Model, QuerySet

from aiops.core.errors import NotFoundError

Row = TypeVar("Row", bound=Model)


class NoSuchRowError(NotFoundError):
    def __init__(self, model: type[Model], lookup: dict[str, Any]) -> None:
        super().__init__(f"No {model.__name__} matches the given query.")
        self.model, self.lookup = model, lookup


def one(visible: QuerySet[Row], **lookup: Any) -> Row:
    if (row := visible.filter(**lookup).first()) is None:
        raise NoSuchRowError(visible.model, lookup)
    return row
