"""While jobs wait for an outside system, spare threads go on with their queue.

More threads from the start would share one core, and make every job slower and the worker larger.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from django.db import connection

from aiops.core.outages import UNREACHABLE
from aiops.jobs import queue

logger = logging.getLogger(__name__)

# Each holds a connection to the database while it runs.
MOST = 16
STALLED_SECONDS = 0.5
_POLL_SECONDS = 0.25

# Of each call that has not ended: its job, and when it began.
_calls: dict[object, tuple[int, float]] = {}


@contextmanager
def waiting() -> Iterator[None]:
    """Around a call to an outside system, from a job's thread or one that has its context."""
    call = object()
    if job := queue.running_job():
        _calls[call] = job.pk, time.monotonic()
    try:
        yield
    finally:
        _calls.pop(call, None)


def stalled_jobs() -> int:
    before = time.monotonic() - STALLED_SECONDS
    return len({job for job, began in _calls.copy().values() if began <= before})


class SpareThreads:
    def __init__(self, run_next: Callable[[], bool]) -> None:
        self._run_next = run_next
        self._threads: list[threading.Thread] = []

    def watch(self) -> None:
        used = time.process_time()
        while not queue.stopping.wait(_POLL_SECONDS):
            before, used = used, time.process_time()
            # In a busy process, calls are slow for want of the core.
            if used - before < _POLL_SECONDS / 2:
                self.top_up()

    def top_up(self) -> list[threading.Thread]:
        """One thread for each stalled job."""
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        while len(self._threads) < min(stalled_jobs(), MOST):
            self._threads.append(threading.Thread(target=self._work, args=[len(self._threads)]))
            self._threads[-1].start()
        return self._threads

    def _work(self, place: int) -> None:
        try:
            while place < stalled_jobs() and not queue.stopping.is_set():
                if not self._run_next():
                    time.sleep(_POLL_SECONDS)
        except UNREACHABLE as error:
            logger.warning("A spare thread cannot reach the database: %s", error)
        finally:
            connection.close()
