"""Renews the leases of running jobs, so that leases can be short and a crash is soon seen.

Most jobs end long before that is needed, so only one that lasts gets a thread for it.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache

from django.db import Error, connection

from aiops.jobs import queue, waiting
from aiops.jobs.models import Job

logger = logging.getLogger(__name__)

# The jobs that have no such thread yet: what it would run, and since when.
_young: dict[Callable[[], None], float] = {}


@contextmanager
def renewing(job: Job) -> Iterator[None]:
    done = threading.Event()
    # Many that hang together would otherwise each open a connection at the same moment.
    connected = waiting.shared_connection if waiting.is_sharing() else lambda: closing(connection)

    def renew() -> None:
        while not done.is_set():
            try:
                with connected():
                    queue.renew(job)
            except Error:
                logger.warning("Could not renew the lease of job %s.", job)
            done.wait(queue.LEASE.total_seconds() / 4)

    _watch_in(os.getpid())
    _young[renew] = time.monotonic()
    try:
        yield
    finally:
        done.set()
        _young.pop(renew, None)


@cache
def _watch_in(_process: int) -> None:
    """A thread does not survive a fork."""
    threading.Thread(target=_watch, name="leases", daemon=True).start()


def _watch() -> None:
    while True:
        pause = queue.LEASE.total_seconds() / 8
        time.sleep(pause)
        for renew, since in _young.copy().items():
            if time.monotonic() - since >= pause:
                # With no room for a thread, it is tried again next time.
                with suppress(RuntimeError):
                    threading.Thread(target=renew, daemon=True).start()
                    _young.pop(renew, None)
