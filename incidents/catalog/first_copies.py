"""Has a new target's settings read at once, so that there is a copy before its first fault."""

from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue

KEEP_NEW = JobKind("keep_new_settings", Queue.INVESTIGATION)


def request() -> None:
    queue.enqueue(KEEP_NEW)
