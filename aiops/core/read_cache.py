"""For read-only work on many incidents, which would otherwise ask the same for each of them."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

_answers: ContextVar[dict[Hashable, Any] | None] = ContextVar("answers", default=None)


@contextmanager
def caching_reads() -> Iterator[None]:
    """Inside, each `cached_read` function is asked once for the same arguments."""
    token = _answers.set({})
    try:
        yield
    finally:
        _answers.reset(token)


def cached_read(read: Callable[P, R]) -> Callable[P, R]:
    @wraps(read)
    def remembering(*args: P.args, **kwargs: P.kwargs) -> R:
        if (answers := _answers.get()) is None:
            return read(*args, **kwargs)
        if (question := (read, args, *kwargs.items())) not in answers:
            answers[question] = read(*args, **kwargs)
        return answers[question]

    return remembering
