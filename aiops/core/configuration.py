"""Lets jobs share what they have read of the configuration, for as long as nobody changes it.

A model is configuration if it sets `is_configuration`. Any write to its table, by whatever means,
renews the `ConfigurationStamp` in the same transaction. A job gets the stamp with its claim, so it
sees every change that was committed before it began, at no cost of a query.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache, wraps
from typing import Any, ParamSpec, TypeVar

from django.apps import apps
from django.db import connection

P = ParamSpec("P")
R = TypeVar("R")

STAMP = "(SELECT string_agg(id::text, ' ' ORDER BY id) FROM core_configurationstamp)"
MOST_ANSWERS = 2000
# A long job, such as an agent's run, must learn that its model or a connection was taken away.
TRUSTED_SECONDS = 10.0


@dataclass
class _Memory:
    answers: dict[Hashable, Any]
    since: float = field(default_factory=time.monotonic)

    def trusted(self) -> dict[Hashable, Any]:
        if (now := time.monotonic()) - self.since >= TRUSTED_SECONDS:
            self.answers, self.since = {}, now
        return self.answers


_memory: ContextVar[_Memory | None] = ContextVar("configuration", default=None)


def configuration_read(read: Callable[P, R]) -> Callable[P, R]:
    """For a function that reads nothing else. Threads share its answer, so never change that."""

    @wraps(read)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> R:
        if (memory := _memory.get()) is None:
            return read(*args, **kwargs)
        answers, question = memory.trusted(), (read, args, *kwargs.items())
        try:
            return answers[question]
        except KeyError:
            pass
        if len(answers) >= MOST_ANSWERS:
            answers.clear()
        answers[question] = answer = read(*args, **kwargs)
        return answer

    return remembering


def as_of(stamp: str | None) -> AbstractContextManager[None]:
    """Inside, a `configuration_read` is made once for a stamp. With none, it is made each time."""
    return _remembering(_answers_as_of(stamp) if stamp else None)


@contextmanager
def read_once() -> Iterator[None]:
    """For read-only work on many incidents outside a job. Each use begins with nothing."""
    with _remembering({}):
        yield


def tables() -> set[str]:
    models = [model for model in apps.get_models() if getattr(model, "is_configuration", False)]
    links = [field.m2m_db_table() for model in models for field in model._meta.many_to_many]
    return {*links, *(model._meta.db_table for model in models)}


def install_triggers(**_: object) -> None:
    """After each migration, so that a model needs nothing but its mark."""
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT name FROM unnest(%s::text[]) name, to_regproc('core_renew_stamp') renew "
            "WHERE renew IS NOT NULL AND to_regclass(name) IS NOT NULL AND NOT EXISTS ("
            "SELECT FROM pg_trigger WHERE tgrelid = to_regclass(name) AND tgfoid = renew)",
            [sorted(tables())],
        )
        for (table,) in cursor.fetchall():
            cursor.execute(
                "CREATE TRIGGER renew_stamp AFTER INSERT OR UPDATE OR DELETE OR TRUNCATE "
                f'ON "{table}" EXECUTE FUNCTION core_renew_stamp()'
            )


@lru_cache(maxsize=1)
def _answers_as_of(stamp: str) -> dict[Hashable, Any]:
    return {}


@contextmanager
def _remembering(answers: dict[Hashable, Any] | None) -> Iterator[None]:
    token = _memory.set(None if answers is None else _Memory(answers))
    try:
        yield
    finally:
        _memory.reset(token)
