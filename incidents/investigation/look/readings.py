"""Runs a look's readings side by side, each with a time limit, and shares them between looks."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, Self, TypeVar

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError, TooSlowError
from aiops.connectors.guard import Guard, current_guard
from aiops.core.language import in_language
from incidents.investigation.look.question import Source, State

T = TypeVar("T")

# A server that takes longer to answer its own clients' first word counts as not responding.
ANSWER_SECONDS = 3
# For a machine, or a query of Prometheus.
READ_SECONDS = 8
# For all of a look's readings together, with their waits for a thread.
BUDGET_SECONDS = 20
SHARED_SECONDS = 5
_THREADS = 64


@dataclass
class Reading(Generic[T]):
    seconds: float
    give_up_at: float
    future: Future[T] = field(default_factory=Future)
    began: float | None = None
    guard: Guard = field(default_factory=current_guard)

    def result(self) -> T:
        """Raises ConnectorError. The time counts from when the reading got its thread."""
        while not self.future.done():
            now = time.time()
            if self.began and now > self.began + self.seconds:
                raise TooSlowError(_("No answer within %(seconds)g s.") % {"seconds": self.seconds})
            if not self.began and now > self.give_up_at:
                self.future.cancel()
                break
            wait([self.future], 0.05)
        # It may be another look's reading, with secrets that this one has not been told.
        current_guard().learn_from(self.guard)
        if self.future.cancelled():
            raise ConnectorError(_("The look's time was up before its turn came."))
        return self.future.result()


# The latest of each source, in this process.
_latest: dict[tuple[str, str], Reading[State]] = {}
_lock = threading.Lock()


class Readings:
    def __init__(self, fresh_after: float) -> None:
        self._fresh_after = fresh_after
        self._give_up_at = time.time() + BUDGET_SECONDS
        # Apart, so that hung targets cannot keep the metrics waiting.
        self._queries, self._states = ThreadPoolExecutor(4), ThreadPoolExecutor(_THREADS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # A hung reading is left behind, and ends by its connection's own time limit.
        for pool in (self._queries, self._states):
            pool.shutdown(wait=False, cancel_futures=True)

    def query(self, function: Callable[..., T], *args: Any) -> Reading[T]:
        return self._start(self._queries, partial(function, *args), READ_SECONDS)

    def aside(self, function: Callable[..., T], *args: Any) -> Reading[T]:
        """Of a target, and shared with no look."""
        return self._start(self._states, partial(function, *args), READ_SECONDS)

    def state(self, source: Source) -> Reading[State]:
        """A target gets one reading at a time from us, however many incidents ask."""
        key, now = (source.kind, source.name), time.time()
        with _lock:
            for other, reading in list(_latest.items()):
                if reading.future.done() and (reading.began or 0) < now - SHARED_SECONDS:
                    del _latest[other]
            earlier = _latest.get(key)
            began = earlier.began if earlier else None
            if earlier and began and (began > self._fresh_after or not earlier.future.done()):
                return earlier
            seconds = ANSWER_SECONDS if source.address else READ_SECONDS
            _latest[key] = self._start(self._states, source.read, seconds)
            return _latest[key]

    def _start(self, pool: ThreadPoolExecutor, read: Callable[[], T], seconds: float) -> Reading[T]:
        reading: Reading[T] = Reading(seconds, self._give_up_at)

        def run() -> T:
            reading.began = time.time()
            with in_language():
                return read()

        # The context holds the guard that keeps a reader from write connections.
        reading.future = pool.submit(copy_context().run, run)
        return reading
