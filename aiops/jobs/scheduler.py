"""Polls PostgreSQL and wakes the workers of each queue that has due jobs. Several may run."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import Error, connection
from kombu.exceptions import OperationalError

from aiops.core import rows
from aiops.jobs import queue
from aiops.jobs.clock_steps import follow_clock
from aiops.jobs.models import Job
from aiops.jobs.queue import Queue
from aiops.jobs.registry import handlers
from aiops.jobs.runner import run_due
from aiops.jobs.worker import work

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05
# A wake-up may be lost, so it is repeated while its jobs stay due.
REPEAT_SECONDS = 2
MOST_WAKE_UPS = 4
# How long an urgent job waits for a worker before the scheduler runs it itself.
STAND_IN_AFTER = timedelta(seconds=3)
# A broker that takes longer over a wake-up counts as down, and no worker is waited for.
BROKER_SECONDS = 0.25
# Twenty times a second, the ORM would be most of what an idle site costs.
_DUE = """
SELECT queue, count(DISTINCT key), max(due_at) FROM core_job
WHERE due_at <= statement_timestamp() GROUP BY queue
"""


def _publish(name: str) -> None:
    work.apply_async((name,), queue=name, expires=30)


@dataclass
class Waker:
    publish: Callable[[str], None] = _publish
    _last: dict[str, tuple[object, float]] = field(default_factory=dict)
    # Since when the broker has owed an answer.
    _asked_at: float | None = None

    def broker_is_down(self) -> bool:
        asked_at = self._asked_at
        return asked_at is not None and time.monotonic() - asked_at > BROKER_SECONDS

    def wake_due(self) -> None:
        with rows.preparing() as cursor:
            cursor.execute(_DUE)
            due = cursor.fetchall()
        for name, subjects, newest in due:
            announced, at = self._last.get(name, (None, 0.0))
            if newest != announced or time.monotonic() - at > REPEAT_SECONDS:
                self._last[name] = newest, time.monotonic()
                for _ in range(min(subjects, MOST_WAKE_UPS)):
                    self._asked_at = self._asked_at or time.monotonic()
                    self.publish(name)
                    self._asked_at = None


def keep_periodic_jobs() -> None:
    periodic = {name: kind for name, (kind, _) in handlers().items() if kind.every}
    present = Job.objects.filter(kind__in=periodic, key="").values_list("kind", flat=True)
    for name in periodic.keys() - set(present):
        queue.enqueue(periodic[name])


def stand_in(source: Queue, overdue: timedelta = STAND_IN_AFTER) -> None:
    """Pages and time-outs go on while the broker or the workers are down."""
    # Once no worker has come for one job, what follows from it need not wait for one either.
    run_due(source, urgent_only=True, overdue=overdue, detach=True)


@dataclass
class StandIn:
    """Looks for overdue jobs once a second, and for any at each poll while the broker is down."""

    source: Queue
    waker: Waker
    _next_at: float = 0

    def poll(self) -> None:
        if self.waker.broker_is_down():
            stand_in(self.source, timedelta(0))
        elif time.monotonic() >= self._next_at:
            stand_in(self.source)
            self._next_at = time.monotonic() + 1


def run_scheduler(stop: threading.Event) -> None:
    waker = Waker()
    steps: list[tuple[Callable[[], None], float]] = [
        (waker.wake_due, POLL_SECONDS),
        (keep_periodic_jobs, 10),
        (follow_clock, 1),
        (StandIn(Queue.TRIAGE, waker).poll, POLL_SECONDS),
        (StandIn(Queue.NOTIFICATION, waker).poll, POLL_SECONDS),
    ]
    # A thread each, so that a broker that hangs holds up nothing else.
    threads = [threading.Thread(target=_repeat, args=(*step, stop)) for step in steps]
    for thread in threads:
        thread.start()
    stop.wait()
    # In a storm, standing in would otherwise never end.
    queue.stopping.set()
    for thread in threads:
        thread.join()


def _repeat(step: Callable[[], None], pause: float, stop: threading.Event) -> None:
    try:
        while not stop.is_set():
            try:
                step()
            except (Error, OperationalError) as error:
                logger.warning("The scheduler cannot reach a server, and will retry: %s", error)
                connection.close()
                stop.wait(REPEAT_SECONDS)
            stop.wait(pause)
    finally:
        # Half a scheduler is worse than none, which its supervisor would restart.
        stop.set()
        connection.close()
