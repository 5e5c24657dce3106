"""Keeps work going when the database's clock is set back: each wait keeps the time it had left.

A periodic job is due one period after it last ran, so the table of jobs shows how late it has been.
A model names the columns that move with the clock. `wait_ends` are times that lie ahead, and
`last_times` are those that a wait is counted from. What only records history stays as it is.
"""

import logging
from datetime import datetime, timedelta

from django.apps import apps
from django.db import OperationalError, connection, transaction
from django.db.models import F, QuerySet, Value
from django.db.models.functions import Greatest
from psycopg.errors import LockNotAvailable

from aiops.core import clock
from aiops.core.durations import format_duration
from aiops.core.locks import lock_name
from aiops.jobs import queue
from aiops.jobs.models import Job
from aiops.jobs.registry import handlers

logger = logging.getLogger(__name__)

# A smaller step delays work by no more than this.
LEAST_STEP = timedelta(seconds=10)
# A wait that would have ended longer than this before the step must have been set after it.
_OVERDUE = timedelta(minutes=1)


def follow_clock() -> None:
    if _latest_run() - clock.now() < LEAST_STEP:
        return
    try:
        _shift_all()
    except OperationalError as error:
        if not isinstance(error.__cause__, LockNotAvailable):
            raise


def _shift_all() -> None:
    with transaction.atomic(), connection.cursor() as cursor:
        # Another scheduler may have seen the step too.
        lock_name("clock step")
        # It takes rows in no order. So it gives way to a job, and tries again at the next poll.
        cursor.execute("SET LOCAL lock_timeout = '100ms'")
        before, now = _latest_run(), clock.now()
        if (step := before - now) < LEAST_STEP:
            return
        for model in apps.get_models():
            rows = model._base_manager.all()
            for column in getattr(model, "wait_ends", ()):
                _shift(rows, column, step, now, later_than=max(before - _OVERDUE, now))
            for column in getattr(model, "last_times", ()):
                _shift(rows, column, step, now, later_than=now)
        _shift_jobs(step, now)
    told = format_duration(timedelta(seconds=round(step.total_seconds())))
    logger.warning("The database's clock went back by about %s. All waits have followed it.", told)


def _periods() -> dict[str, timedelta]:
    return {name: kind.every for name, (kind, _) in handlers().items() if kind.every}


def _latest_run() -> datetime:
    periods = _periods()
    resting = Job.objects.filter(kind__in=periods, key="", attempts=0)
    runs = (due_at - periods[kind] for kind, due_at in resting.values_list("kind", "due_at"))
    return max(runs, default=clock.now())


def _shift_jobs(step: timedelta, now: datetime) -> None:
    lease_end, before = now + queue.LEASE, now + step
    Job.objects.filter(lease_token__isnull=False, due_at__gt=lease_end).update(due_at=lease_end)
    waiting = Job.objects.filter(lease_token=None, due_at__gt=now)
    # One that waits for a time which has not moved would find nothing to do, and then be gone.
    timed = waiting.exclude(kind__in=_periods(), key="").exclude(
        due_at__range=(before - _OVERDUE, before + LEAST_STEP)
    )
    again = list(timed.filter(attempts=0))
    _shift(waiting, "due_at", step, now, later_than=now)
    queue.enqueue_all(again)


def _shift(
    rows: QuerySet, column: str, step: timedelta, now: datetime, *, later_than: datetime
) -> None:
    moved = Greatest(F(column) - step, Value(now))
    rows.filter(**{f"{column}__gt": later_than}).update(**{column: moved})
