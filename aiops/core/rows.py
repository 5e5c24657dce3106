"""Reads and writes of whole rows for a transition, which has 10 ms at p99.

The ORM makes the same queries with 2 ms more of processor time, and only 1 ms is to spare.
They send no signals, and take plain values, not expressions.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.utils import CursorWrapper
from django.db.models import Field, Model
from django.db.transaction import TransactionManagementError

M = TypeVar("M", bound=Model)
# A piece of a statement, and its parameters.
Sql = tuple[str, Sequence[Any]]
_SHORT_LIST = 10


class Write(NamedTuple):
    statement: str
    values: Sequence[Any]
    # They get the values that it leaves in the column `key`.
    new: Sequence[Model] = ()
    key: str = "id"


_pending: ContextVar[list[Write] | None] = ContextVar("pending_writes", default=None)


def preparing() -> CursorWrapper:
    """A cursor whose statements the server keeps, for those that are made again and again.

    To plan one can take five times its run.
    """
    database = connections[DEFAULT_DB_ALIAS]
    if database.queries_logged:
        # Django cannot log a statement that was prepared.
        return database.cursor()
    database.close_if_health_check_failed()
    database.ensure_connection()
    with database.wrap_database_errors:
        cursor: Any = psycopg.Cursor(database.connection)
        return database.make_cursor(cursor)


def cursor_for(values: Sequence[Any] | Mapping[str, Any]) -> CursorWrapper:
    """`preparing`, unless a list is long.

    A plan that was kept from when a table was small would compare each row with all of the list.
    """
    given = values.values() if isinstance(values, Mapping) else values
    is_long = any(isinstance(value, list) and len(value) > _SHORT_LIST for value in given)
    return connection.cursor() if is_long else preparing()


def with_ids_hidden(statement: str, parameters: Mapping[str, Any]) -> str:
    """Hides from the planner how short its short lists of ids are.

    It takes an unseen list for ten, and so would plan anew for each run with fewer. Not for a
    column in which a few values fill most rows, as the incident does among alerts.
    """
    for name, ids in parameters.items():
        if isinstance(ids, list) and len(ids) <= _SHORT_LIST and {*map(type, ids)} <= {int}:
            hidden = f"ARRAY(SELECT unnest(%({name})s::bigint[]))"
            statement = statement.replace(f"%({name})s", hidden)
    return statement


def locked(model: type[M], pk: int, provided: Sql = ("true", ())) -> M:
    """The row, which others can still refer to but not change until the transaction ends."""
    if not connection.in_atomic_block:
        raise TransactionManagementError("A lock needs a transaction.")
    columns, (condition, values) = _columns(model), provided
    with preparing() as cursor:
        cursor.execute(
            f"SELECT {columns.names} FROM {model._meta.db_table} WHERE id = %s AND {condition} "
            "FOR NO KEY UPDATE",
            [pk, *values],
        )
        if found := cursor.fetchone():
            return model.from_db(DEFAULT_DB_ALIAS, columns.attributes, columns.read(found))
    raise model.DoesNotExist(f"There is no {model.__name__} {pk}.")  # type: ignore[attr-defined]


def select(model: type[M], rest: str, values: Sequence[Any] | Mapping[str, Any] = ()) -> list[M]:
    """`rest` is what follows the table's name."""
    columns = _columns(model)
    with cursor_for(values) as cursor:
        cursor.execute(f"SELECT {columns.names} FROM {model._meta.db_table} {rest}", values)
        found = map(columns.read, cursor.fetchall())
    return [model.from_db(DEFAULT_DB_ALIAS, columns.attributes, row) for row in found]


def get(model: type[M], pk: int) -> M:
    if found := select(model, f"WHERE {model._meta.pk.column} = %s", [pk]):
        return found[0]
    raise model.DoesNotExist(f"There is no {model.__name__} {pk}.")  # type: ignore[attr-defined]


def update(row: Model, names: tuple[str, ...] = ()) -> None:
    """By default, all its columns."""
    columns, table, key = _columns(type(row), names), row._meta.db_table, str(row._meta.pk.column)
    statement = f"UPDATE {table} SET ({columns.names}) = ROW{columns.blanks} WHERE {key} = %s"
    _write(Write(statement, [*columns.values(row), row.pk], key=key))


def insert(rows: Sequence[Model], names: tuple[str, ...] = ()) -> None:
    """Store rows of one model, and give them their ids. By default, all their columns.

    Inside `together`, a row may refer to one that an earlier call there inserts.
    """
    if not rows:
        return
    meta = rows[0]._meta
    names = names or tuple(it.name for it in meta.concrete_fields if it is not meta.auto_field)
    columns, listed, values = _columns(type(rows[0]), names), [], []
    for row in rows:
        to_come, blanks = _ids_to_come(row), []
        for field, value in zip(columns.fields, columns.values(row), strict=True):
            blanks.append(to_come.get(field.name, "%s"))
            values += [] if field.name in to_come else [value]
        listed.append(f"({', '.join(blanks)})")
    statement = f"INSERT INTO {meta.db_table} ({columns.names}) VALUES {', '.join(listed)}"
    _write(Write(statement, values, rows, str(meta.pk.column)))


def _ids_to_come(row: Model) -> dict[str, str]:
    """The SQL for each of its references to a row that has no id yet."""
    unstored = {name: it for name, it in referred_to(row).items() if it.pk is None}
    found = {
        name: f"(ARRAY(TABLE write{n}))[{place}]"
        for name, other in unstored.items()
        for n, write in enumerate(_pending.get() or ())
        for place, new in enumerate(write.new, start=1)
        if new is other
    }
    assert len(found) == len(unstored), "a new row refers to one that was never inserted"
    return found


def referred_to(row: Model) -> dict[str, Model]:
    """Those that it was given as objects. Each is brought into its column, if it has an id."""
    given = {}
    for name, other in row._state.fields_cache.items():
        if other is not None and (column := f"{name}_id") in vars(row):
            given[name], vars(row)[column] = other, other.pk
    return given


def write(statement: str, values: Sequence[Any]) -> None:
    """An INSERT, UPDATE or DELETE."""
    _write(Write(statement, values))


def _write(one: Write) -> None:
    if (pending := _pending.get()) is None:
        write_at_once([one])
    else:
        pending.append(one)


@contextmanager
def together() -> Iterator[None]:
    """This module's writes inside, such as audit entries and jobs, are one statement at the end.

    So nothing inside can read them or their ids, and no two of them may change one row.
    """
    if _pending.get() is not None:
        yield
        return
    writes: list[Write] = []
    token = _pending.set(writes)
    try:
        yield
    finally:
        _pending.reset(token)
    write_at_once(writes)


def write_at_once(writes: Sequence[Write]) -> None:
    """In one statement, and now, even inside `together`."""
    if not writes:
        return
    parts = (f"write{n} AS ({it.statement} RETURNING {it.key})" for n, it in enumerate(writes))
    ids = (f"ARRAY(TABLE write{n})" for n in range(len(writes)))
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH {', '.join(parts)} SELECT {', '.join(ids)}",
            [value for each in writes for value in each.values],
        )
        for each, made in zip(writes, cursor.fetchone(), strict=True):
            for row, pk in zip(each.new, made, strict=False):
                referred_to(row)
                row.pk, row._state.adding, row._state.db = pk, False, DEFAULT_DB_ALIAS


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
        database = connections[DEFAULT_DB_ALIAS]
        return [
            field.get_db_prep_save(getattr(row, field.attname), database) for field in self.fields
        ]


@cache
def _columns(model: type[Model], names: tuple[str, ...] = ()) -> _Columns:
    by_name = {field.name: field for field in model._meta.concrete_fields}
    return _Columns([by_name[name] for name in names or by_name])
