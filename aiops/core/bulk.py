"""Reads or writes many tables in one statement, for work that is done on batches of incidents.

Rows travel as JSON. That costs a fraction of a query for each table, and what is read together is
from one moment. No signal is sent, and no `save` method is called.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any, Generic, TypeVar

from django.core.serializers.json import DjangoJSONEncoder
from django.db import DEFAULT_DB_ALIAS, models
from django.db.models import Field, Model
from django.db.models.expressions import DatabaseDefault

from aiops.core.rows import Write, preparing, referred_to, with_ids_hidden, write_at_once
from aiops.core.types import JsonObject

M = TypeVar("M", bound=Model)
_AS_THEY_COME = models.CharField, models.TextField, models.IntegerField, models.JSONField


@dataclass(frozen=True, eq=False)
class Values:
    """A query whose rows are wanted as dictionaries."""

    sql: str


@dataclass(frozen=True, eq=False)
class Rows(Generic[M]):
    """A query for a model's columns. Those that it leaves out are deferred."""

    model: type[M]
    sql: str

    @classmethod
    def where(cls, model: type[M], condition: str) -> "Rows[M]":
        return cls(model, f"SELECT * FROM {model._meta.db_table} WHERE {condition}")


Query = Values | Rows[Any]


class Reading:
    """The answers to several queries, which share their named parameters."""

    def __init__(self, queries: Sequence[Query], **parameters: Any) -> None:
        parts = (f"(SELECT json_agg(found) FROM ({query.sql}) found)" for query in queries)
        statement = f"SELECT {', '.join(parts)}"
        with preparing() as cursor:
            cursor.execute(with_ids_hidden(statement, parameters), parameters)
            self._found = dict(zip(queries, cursor.fetchone(), strict=True))

    def values(self, query: Values) -> list[JsonObject]:
        return self._found[query] or []

    def values_by(self, name: str, query: Values) -> dict[Any, list[JsonObject]]:
        """Grouped by a column. A value that no row has gives an empty list."""
        groups = defaultdict(list)
        for row in self.values(query):
            groups[row[name]].append(row)
        return groups

    def rows(self, query: Rows[M]) -> list[M]:
        if not (found := self._found[query]):
            return []
        given = [it for it in _readers(query.model) if it[1] in found[0]]
        names = [name for name, _column, _read in given]
        return [
            query.model.from_db(
                DEFAULT_DB_ALIAS,
                names,
                [
                    read(row[column]) if read and row[column] is not None else row[column]
                    for _name, column, read in given
                ],
            )
            for row in found
        ]

    def rows_by(self, name: str, query: Rows[M]) -> dict[Any, list[M]]:
        """Grouped in the same way, by an attribute."""
        groups = defaultdict(list)
        for row in self.rows(query):
            groups[getattr(row, name)].append(row)
        return groups


class Changes:
    """What a transaction has yet to write. Watched rows are compared with what they were."""

    def __init__(self) -> None:
        self._new: list[Model] = []
        self._gone: list[Model] = []
        # By the row's identity, as one statement can change a row only once.
        self._watched: dict[int, tuple[Model, dict[str, Any]]] = {}

    def add(self, row: M) -> M:
        """It may refer to another new row."""
        self._new.append(row)
        return row

    def watch(self, rows: Iterable[Model]) -> None:
        """Give a JSON field a new value: a change inside the old one is not seen."""
        self._watched |= {id(row): (row, vars(row).copy()) for row in rows}

    def write(self, row: Model, *names: str) -> None:
        """These columns, whatever they were."""
        self._watched.setdefault(id(row), (row, {}))[1].update(dict.fromkeys(names, object()))

    def remove(self, row: Model) -> None:
        """Nothing cascades."""
        if row.pk is None:
            self._new = [other for other in self._new if other is not row]
        else:
            self._gone.append(row)

    def save(self) -> None:
        gone, new, changed = self._gone, self._new, defaultdict(list)
        for row, before in self._watched.values():
            if fields := tuple(f for f in _fields(type(row)) if _differs(row, before, f.attname)):
                changed[type(row), fields].append(row)
        self._gone, self._new, self._watched = [], [], {}
        # On their own, as a new row may take the unique key of one that goes.
        write_at_once(
            [_delete(model, [r for r in gone if type(r) is model]) for model in {*map(type, gone)}]
        )
        updates = [_update(model, fields, rows) for (model, fields), rows in changed.items()]
        while new or updates:
            ready: dict[Any, list[Any]] = defaultdict(list)
            later: list[Any] = []
            for row in new:
                (ready[type(row), _given(row)] if _link(row) else later).append(row)
            assert ready or not later, "a new row refers to one that was never added"
            inserts = [_insert(model, fields, rows) for (model, fields), rows in ready.items()]
            write_at_once([*inserts, *updates])
            new, updates = later, []


def _insert(model: type[Model], fields: tuple[Field, ...], rows: list[Model]) -> Write:
    table, key = model._meta.db_table, str(model._meta.pk.column)
    names = ", ".join(f'"{field.column}"' for field in fields)
    given = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s::json)"
    return Write(f"INSERT INTO {table} ({names}) {given}", [_as_json(rows, fields)], rows, key)


def _update(model: type[Model], fields: tuple[Field, ...], rows: list[Model]) -> Write:
    table, key = model._meta.db_table, str(model._meta.pk.column)
    assigned = ", ".join(f'"{field.column}" = given."{field.column}"' for field in fields)
    # The planner takes any JSON for a hundred rows, and might scan the table for them.
    listed = ", ".join(str(int(row.pk)) for row in rows)
    return Write(
        f"UPDATE {table} stored SET {assigned} "
        f"FROM json_populate_recordset(NULL::{table}, %s::json) given "
        f"WHERE stored.{key} = given.{key} AND stored.{key} IN ({listed})",
        [_as_json(rows, (model._meta.pk, *fields))],
        key=f"stored.{key}",
    )


def _delete(model: type[Model], rows: list[Model]) -> Write:
    table, key = model._meta.db_table, str(model._meta.pk.column)
    return Write(f"DELETE FROM {table} WHERE {key} = ANY(%s)", [[row.pk for row in rows]], key=key)


def _differs(row: Model, before: Mapping[str, Any], name: str) -> bool:
    return name in before and vars(row)[name] != before[name]


def _given(row: Model) -> tuple[Field, ...]:
    """The fields of a new row that are not left to the database."""
    return tuple(
        field
        for field in _fields(type(row))
        if not isinstance(value := vars(row)[field.attname], DatabaseDefault)
        and not (field.primary_key and value is None)
    )


def _link(row: Model) -> bool:
    """Fill in the ids of the rows that it refers to. False if one is not stored yet."""
    return all(other.pk is not None for other in referred_to(row).values())


def _as_json(rows: list[Model], fields: Sequence[Field]) -> str:
    listed = [{field.column: vars(row)[field.attname] for field in fields} for row in rows]
    return json.dumps(listed, default=_encoded)


def _encoded(value: object) -> object:
    # Django's encoder would drop the microseconds.
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():f} seconds"
    return DjangoJSONEncoder().default(value)


@cache
def _fields(model: type[Model]) -> list[Field]:
    return [field for field in model._meta.concrete_fields if not field.generated]


@cache
def _readers(model: type[Model]) -> list[tuple[str, str | None, Callable[[Any], Any] | None]]:
    def reader(field: Field) -> Callable[[Any], Any] | None:
        return None if field.is_relation or isinstance(field, _AS_THEY_COME) else field.to_python

    return [(field.attname, field.column, reader(field)) for field in _fields(model)]
