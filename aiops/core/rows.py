"""Reads and writes of whole rows for a transition, which has 10 ms at p99.

The ORM makes the same queries with 2 ms more of processor time, and only 1 ms is to spare.
They send no signals, and take plain values, not expressions.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from django.db import connection, connections
from django.db.models import Field, Model
from django.db.transaction import TransactionManagementError

M = TypeVar("M", bound=Model)


def locked(model: type[M], pk: int) -> M:
    """The row, which others can still refer to but not change until the transaction ends."""
    if not connection.in_atomic_block:
        raise TransactionManagementError("A lock needs a transaction.")
    columns = _columns(model)
    with connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {columns.names} FROM {model._meta.db_table} WHERE id = %s FOR NO KEY UPDATE",
            [pk],
        )
        if found := cursor.fetchone():
            return model.from_db(connection.alias, columns.attributes, columns.read(found))
    raise model.DoesNotExist(f"There is no {model.__name__} {pk}.")  # type: ignore[attr-defined]


def update(row: Model, names: tuple[str, ...]) -> None:
    columns = _columns(type(row), names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"UPDATE {row._meta.db_table} SET ({columns.names}) = ROW{columns.blanks} "
            "WHERE id = %s",
            [*columns.values(row), row.pk],
        )


def insert(rows: Sequence[Model], names: tuple[str, ...]) -> None:
    """Store rows of one model, and give them their ids."""
    if not rows:
        return
    columns = _columns(type(rows[0]), names)
    with connection.cursor() as cursor:
        cursor.execute(
            f"INSERT INTO {rows[0]._meta.db_table} ({columns.names}) "
            f"VALUES {', '.join([columns.blanks] * len(rows))} RETURNING id",
            [value for row in rows for value in columns.values(row)],
        )
        for row, (pk,) in zip(rows, cursor.fetchall(), strict=True):
            row.pk, row._state.adding = pk, False


class _Columns:
    def __init__(self, fields: list[Field]) -> None:
        self.fields = fields
        self.attributes = [field.attname for field in fields]
        self.names = ", ".join(f'"{field.column}"' for field in fields)
        self.blanks = f"({', '.join(['%s'] * len(fields))})"
        self.readers = [getattr(field, "from_db_value", None) for field in fields]

    def read(self, stored: Sequence[Any]) -> list[Any]:
        pairs = zip(self.readers, stored, strict=True)
        return [reader(value, None, connection) if reader else value for reader, value in pairs]

    def values(self, row: Model) -> list[Any]:
        # Not through the proxy, which each field would have to look behind.
        database = connections[connection.alias]
        return [
            field.get_db_prep_save(getattr(row, field.attname), database) for field in self.fields
        ]


@cache
def _columns(model: type[Model], names: tuple[str, ...] = ()) -> _Columns:
    by_name = {field.name: field for field in model._meta.concrete_fields}
    return _Columns([by_name[name] for name in names or by_name])
