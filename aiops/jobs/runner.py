"""Claims jobs and runs them. This is the one place that catches whatever a handler raises."""

import logging
import re
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import TypeVar

from django.db import connection

from aiops.core import configuration, language, logs
from aiops.core.outages import UNREACHABLE, despite_outage
from aiops.jobs import leases, queue, waiting
from aiops.jobs.models import Job
from aiops.jobs.queue import Finished, Queue
from aiops.jobs.registry import handlers

logger = logging.getLogger(__name__)

T = TypeVar("T")


def run_next(source: Queue) -> bool:
    """Run one due job; False if there was none, or if this process is stopping."""
    job = _claim(source, list(handlers()))
    if job and (finished := _run_logged(job)):
        _despite_outage(lambda: queue.finish(*finished))
    return job is not None


def run_due(
    source: Queue,
    *,
    urgent_only: bool = False,
    overdue: timedelta = timedelta(0),
    detach: bool = False,
) -> int:
    """Run jobs until none is due, and count them. Only the first has to be `overdue`.

    With `detach`, a job that waits for an outside party is only started.
    """
    kinds = [name for name, (kind, _) in handlers().items() if kind.urgent or not urgent_only]
    job, count = _claim(source, kinds, overdue), 0
    while job:
        finished, count = None, count + 1
        if detach and handlers()[job.kind][0].waits:
            waiting.start(partial(_run_with_successors, job))
        else:
            finished = _run_logged(job)
        job = _claim(source, kinds, after=finished)
    return count


def _claim(
    source: Queue,
    kinds: list[str],
    overdue: timedelta = timedelta(0),
    after: Finished | None = None,
) -> Job | None:
    if queue.stopping.is_set():
        return after and _despite_outage(lambda: queue.finish(*after))
    claim = partial(queue.claim, source, kinds, overdue, after)
    return _despite_outage(claim) if after else claim()


def _despite_outage(write: Callable[[], T]) -> T:
    """Otherwise a database's restart would hold up each job that it broke for a whole lease."""
    return despite_outage(write, queue.LEASE.total_seconds())


def _run_with_successors(first: Job) -> None:
    """No worker may be awake for a job that had to wait for this one's lease."""
    job: Job | None = first
    try:
        while job:
            job = _claim(Queue(job.queue), [job.kind], after=_run_logged(job))
    except UNREACHABLE as error:
        logger.warning("Job %s cannot reach the database: %s", job, error)


def _run_logged(job: Job) -> Finished | None:
    """What is left to `finish`, if the handler came to its end."""
    of_incident = re.match(Job.OF_INCIDENTS, job.kind) and job.key.isdecimal()
    with logs.about(job=job.kind, incident=int(job.key) if of_incident else None):
        return _attempt(job)


def _attempt(job: Job) -> Finished | None:
    try:
        with leases.renewing(job):
            return run(job)
    except queue.LeaseLostError:
        logger.warning("Job %s was taken over by another worker.", job)
    except queue.StoppingError:
        queue.hand_back(job)
    except Exception as error:
        logger.exception("Job %s failed on attempt %d.", job, job.attempts)
        connection.close_if_unusable_or_obsolete()
        _despite_outage(partial(queue.retry_later, job, f"{type(error).__name__}: {error}"))
    return None


def run(job: Job) -> Finished:
    kind, handler = handlers()[job.kind]
    with queue.running(job), configuration.as_of(job.stamp if kind.shares_reads else None):
        language.refresh()
        with language.in_language():
            handler(job.key)
    return job, kind
