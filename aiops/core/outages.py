"""What a process does about a database that is away or frozen."""

import logging
import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, InterfaceError, OperationalError, connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper

logger = logging.getLogger(__name__)

T = TypeVar("T")

UNREACHABLE = OperationalError, InterfaceError
RETRY_SECONDS = 0.5
# A request that has taken this long makes the watch try the database.
SUSPECT_SECONDS = 1


def despite_outage(write: Callable[[], T], seconds: float) -> T:
    """Keep trying a write that only this process knows of. It must be safe to repeat."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return write()
        except UNREACHABLE:
            if connection.in_atomic_block or time.monotonic() > deadline:
                raise
            connection.close()
            time.sleep(RETRY_SECONDS)


def renew_if_broken(database: BaseDatabaseWrapper) -> None:
    """Before work on a kept connection. Django would ask the server each time."""
    database.close_if_unusable_or_obsolete()
    if (link := database.connection) and not link.closed:
        # An idle connection has nothing to read, unless it was ended.
        with selectors.DefaultSelector() as selector:
            selector.register(link.fileno(), selectors.EVENT_READ)
            database.health_check_done = not selector.select(0)


class FreezeWatch:
    """Frees the requests that wait for a frozen database, which could hold every thread for ever.

    A time limit on queries would also end the slow ones. A server counts as frozen only while a
    new connection to it times out.
    """

    def __init__(self) -> None:
        self.frozen = False
        self._requests: dict[BaseDatabaseWrapper, float] = {}
        self._watching_in = 0

    @contextmanager
    def request(self) -> Iterator[None]:
        # A thread does not survive a fork, so it is started by the first request.
        if self._watching_in != os.getpid():
            self._watching_in = os.getpid()
            threading.Thread(target=self._watch, daemon=True).start()
        database = connections[DEFAULT_DB_ALIAS]
        self._requests[database] = time.monotonic()
        try:
            yield
        finally:
            del self._requests[database]

    def _watch(self) -> None:
        while True:
            time.sleep(RETRY_SECONDS)
            now = time.monotonic()
            if (
                self.frozen
                or now - min(self._requests.copy().values(), default=now) > SUSPECT_SECONDS
            ):
                self.frozen = _connecting_times_out()
            if self.frozen:
                logger.warning("The database does not answer, so requests are refused.")
                for database in self._requests.copy():
                    _cut(database)


def _connecting_times_out() -> bool:
    try:
        psycopg.connect(**connection.get_connection_params()).close()
    except psycopg.Error as error:
        return isinstance(error, psycopg.errors.ConnectionTimeout)
    return False


def _cut(database: BaseDatabaseWrapper) -> None:
    """The thread that waits on it gets an error, as if the server had gone."""
    if link := database.connection:
        with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(link.fileno())) as twin:
            twin.shutdown(socket.SHUT_RDWR)
