"""Threads for the jobs that mostly wait for an outside party, such as a channel.

Each such job has a thread of its own, so one that hangs holds up no other. The threads share a few
database connections, and hold none while they wait.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from queue import LifoQueue

from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

from aiops.core.outages import renew_if_broken

CONNECTIONS = 4

# None is one that has yet to be made. The last used comes first, so a quiet site makes only one.
_idle: LifoQueue[BaseDatabaseWrapper | None] = LifoQueue()
for _ in range(CONNECTIONS):
    _idle.put(None)
_shares: ContextVar[bool] = ContextVar("shares_connections", default=False)


def start(work: Callable[[], None]) -> None:
    """The process does not end before the thread, which may have a page to note as sent."""

    def sharing() -> None:
        _shares.set(True)
        with shared_connection():
            work()

    threading.Thread(target=sharing, name="waiting job", daemon=False).start()


def is_sharing() -> bool:
    return _shares.get()


@contextmanager
def shared_connection() -> Iterator[None]:
    """For a thread that has none of its own."""
    _borrow()
    try:
        yield
    finally:
        _give_back()


@contextmanager
def outside_call() -> Iterator[None]:
    """Wrap the wait in it, and meanwhile another job can use this one's connection."""
    if not is_sharing() or connection.in_atomic_block:
        yield
        return
    _give_back()
    token = _shares.set(False)
    try:
        yield
    finally:
        _shares.reset(token)
        # A query in there has opened one of its own.
        connections.close_all()
        _borrow()


def _borrow() -> None:
    if (shared := _idle.get()) is None:
        shared = connections.create_connection(DEFAULT_DB_ALIAS)
        shared.inc_thread_sharing()
    connections[DEFAULT_DB_ALIAS] = shared
    renew_if_broken(shared)


def _give_back() -> None:
    shared = connections[DEFAULT_DB_ALIAS]
    del connections[DEFAULT_DB_ALIAS]
    _idle.put(shared)
