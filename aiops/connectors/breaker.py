"""A bulkhead and a circuit breaker for each read connection, so that a hung one holds up nobody.

A connection is in doubt after a call that timed out, or while calls pile up unanswered. It is then
tested in the background, and no call goes through until something is answered. A server that is
only busy with heavy questions answers that test at once, and so refuses nobody.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache, partial

from django.utils.translation import gettext as _

from aiops.connectors import deadlines
from aiops.connectors.errors import ConnectorError, TooSlowError, UnreachableError
from aiops.connectors.kinds import connection_kind
from aiops.connectors.models import Connection
from aiops.connectors.web_threads import take_place
from aiops.jobs import spare_threads

# So many calls, with no answer to any for so long, are a pile.
PILE, PILE_SECONDS = 4, 1.0
# A test gets this long, or three times as long as the last answer took, before calls are refused.
TEST_SECONDS = 0.5
# A test may wait on a socket that nobody will ever answer, so a new one follows.
RETEST_SECONDS = 2.0

# Inside `insisting`: the names of the connections that have timed out there.
_let_down_by: ContextVar[set[str] | None] = ContextVar("insisting", default=None)


@dataclass
class _State:
    changed: threading.Condition = field(default_factory=threading.Condition)
    # When each call began that has not ended.
    waiting: list[float] = field(default_factory=list)
    answered_at: float = 0
    answer_took: float = 0
    # How the last call ended, if it timed out and nothing has been answered since.
    timed_out: ConnectorError | None = None
    tested_at: float = 0

    def in_doubt(self, now: float, limit: float) -> bool:
        silences = [now - max(began, self.answered_at) for began in self.waiting]
        piled = sum(silence > PILE_SECONDS for silence in silences) >= PILE
        return bool(self.timed_out) or piled or max(silences, default=0) > limit / 2

    def note(self, began: float, timed_out: ConnectorError | None) -> None:
        with self.changed:
            if not timed_out:
                self.answered_at, self.timed_out = time.monotonic(), None
                self.answer_took = self.answered_at - began
                self.changed.notify_all()
            elif self.answered_at < began:
                self.timed_out, self.answer_took = timed_out, 0


@lru_cache(maxsize=4096)
def _state_of(name: str, config: str) -> _State:
    """With its settings, so that a connection which was mended starts afresh."""
    return _State()


@contextmanager
def insisting() -> Iterator[None]:
    """Calls inside go through whatever is known of their connection, until one of them times out.

    For its test, and for the readings of a fix, which is made just where calls have timed out.
    """
    token = _let_down_by.set(set())
    try:
        yield
    finally:
        _let_down_by.reset(token)


@contextmanager
def calling(connection: Connection, limit: float) -> Iterator[None]:
    """Around a call that may take `limit` seconds. Raises in place of a hopeless one."""
    take_place()
    if connection.access == Connection.Access.WRITE:
        # An action, and above all an undo, is always tried.
        yield
        return
    state = _state_of(connection.name, json.dumps(connection.config, default=str))
    let_down_by = _let_down_by.get()
    insists = let_down_by is not None and connection.name not in let_down_by
    with spare_threads.waiting(connection.name):
        with state.changed:
            if not insists and state.in_doubt(time.monotonic(), limit):
                _await_test(connection, state, limit)
            state.waiting.append(began := time.monotonic())
        timed_out = None
        try:
            yield
        except Exception as error:
            timed_out = _time_out(error, began, limit)
            if timed_out and let_down_by is not None:
                let_down_by.add(connection.name)
            raise
        finally:
            with state.changed:
                state.waiting.remove(began)
                state.note(began, timed_out)


def _await_test(connection: Connection, state: _State, limit: float) -> None:
    now, patience = time.monotonic(), min(max(TEST_SECONDS, 3 * state.answer_took), limit)
    if state.tested_at < max(state.answered_at, now - patience - RETEST_SECONDS):
        state.tested_at = now
        deadlines.aside(partial(_test, connection, state, limit))
    if not state.changed.wait_for(
        lambda: state.answered_at > now, state.tested_at + patience - now
    ):
        # As the last call ended, so that the look finds the same whether it asked or not.
        cause = state.timed_out or TooSlowError(
            _("%(name)s has stopped answering.") % {"name": connection.name}
        )
        raise type(cause)(f"{cause} " + _("It is not asked again until it answers a test."))


def _test(connection: Connection, state: _State, limit: float) -> None:
    began = time.monotonic()
    try:
        with insisting():
            connection_kind(connection.kind).test(connection)
    except Exception as error:  # noqa: BLE001 - a refusal is an answer too: it keeps nobody waiting
        state.note(began, _time_out(error, began, limit))
    else:
        state.note(began, None)


def _time_out(error: Exception, began: float, limit: float) -> ConnectorError | None:
    """A copy, which keeps no frames alive."""
    used_up = time.monotonic() - began > 0.9 * limit
    if isinstance(error, TooSlowError) or (used_up and isinstance(error, UnreachableError)):
        return type(error)(str(error))
    return None
