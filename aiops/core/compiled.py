"""Queries of the ORM that are built once and prepared, for those that every incident makes.

To build, compile and plan one with a few joins takes ten times as long as to run it.
"""

import inspect
from collections.abc import Callable
from copy import copy
from datetime import datetime
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Expression, F, Field, QuerySet
from django.db.models.sql import Query
from psycopg import sql

from aiops.core.rows import cursor_for

P = ParamSpec("P")
R = TypeVar("R")

# With the plain id, a plan that is kept may walk the whole table in that order to find no row.
BY_ID = F("pk") + 0
# By a parameter's annotation. A list is for the lookup `in`.
_BLANKS = {
    int: "%s::bigint",
    str: "%s::text",
    datetime: "%s::timestamptz",
    list[int]: "SELECT unnest(%s::bigint[])",
    list[str]: "SELECT unnest(%s::text[])",
}


def compiled(build: Callable[P, "QuerySet[Any, R]"]) -> Callable[P, list[R]]:
    """`build` is called once, with blanks, which it may only use as the values of lookups."""
    signature = inspect.signature(build)

    @cache
    def once() -> tuple[QuerySet[Any, R], Any, str]:
        blanks = {name: _Blank(name, it.annotation) for name, it in signature.parameters.items()}
        queryset = build(**blanks)  # type: ignore[call-arg, arg-type]
        compiler = queryset.query.get_compiler(DEFAULT_DB_ALIAS)
        statement, values = compiler.as_sql()
        return queryset, compiler, statement.replace("%%", "%%%%") % tuple(map(_written, values))

    @wraps(build)
    def run(*args: P.args, **kwargs: P.kwargs) -> list[R]:
        template, compiler, statement = once()
        values: dict[str, Any] = dict(zip(signature.parameters, args, strict=False)) | kwargs
        with cursor_for(values) as cursor:
            cursor.execute(statement, values)
            found = [row[: compiler.col_count] for row in cursor.fetchall()]
        # Django makes the objects, as if its own compiler had fetched the rows.
        answered, queryset = copy(compiler), template.all()
        answered.connection = connections[DEFAULT_DB_ALIAS]
        answered.execute_sql = lambda *_, **__: [found]
        query: Query = queryset.query
        query.get_compiler = lambda *_, **__: answered  # type: ignore[method-assign]
        return list(queryset)

    return run


def compiled_first(build: Callable[P, "QuerySet[Any, R]"]) -> Callable[P, R | None]:
    """The same, for its first row. See `BY_ID` for the order."""

    @compiled
    @wraps(build)
    def limited(*args: P.args, **kwargs: P.kwargs) -> "QuerySet[Any, R]":
        return build(*args, **kwargs)[:1]

    return wraps(build)(lambda *args, **kwargs: next(iter(limited(*args, **kwargs)), None))


class _Blank(Expression):
    def __init__(self, name: str, kind: Any) -> None:
        super().__init__(Field())
        self.name, self.text = name, _BLANKS[kind]

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return self.text, (self,)


def _written(value: Any) -> str:
    """A constant goes into the text, where a plan that is kept can make use of it."""
    if isinstance(value, _Blank):
        return f"%({value.name})s"
    return sql.Literal(value).as_string().replace("%", "%%")
