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
STALLED_SECONDS = 0.3
_WATCH_SECONDS, _POLL_SECONDS = 0.1, 0.25

# Of each call that has not ended: its job, whom it calls, and when it began.
_calls: dict[object, tuple[int, object, float]] = {}


@contextmanager
def waiting(peer: object) -> Iterator[None]:
    """Around a call to an outside system, from a job's thread or one that has its context."""
    call = object()
    if job := queue.running_job():
        _calls[call] = job.pk, peer, time.monotonic()
    try:
        yield
    finally:
        _calls.pop(call, None)


def stalled_jobs() -> int:
    """With those that have only just called a system which keeps another waiting."""
    before, calls = time.monotonic() - STALLED_SECONDS, _calls.copy().values()
    slow = {peer for _, peer, began in calls if began <= before}
    return len({job for job, peer, _ in calls if peer in slow})


class SpareThreads:
    def __init__(self, run_next: Callable[[], bool]) -> None:
        self._run_next = run_next
        self._threads: list[threading.Thread] = []

    def watch(self) -> None:
        used = time.process_time()
        while not queue.stopping.wait(_WATCH_SECONDS):
            before, used = used, time.process_time()
            # In a busy process, calls are slow for want of the core.
            if used - before < _WATCH_SECONDS / 2:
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
