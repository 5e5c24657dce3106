"""Claims jobs and runs them. This is the one place that catches whatever a handler raises."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import Error, connection

from aiops.core import language, logs
from aiops.core.models import Job
from aiops.core.outages import despite_outage
from aiops.jobs import queue as jobs
from aiops.jobs.queue import Queue
from aiops.jobs.registry import handlers

logger = logging.getLogger(__name__)


def run_next(queue: Queue, *, urgent_only: bool = False, overdue: timedelta = timedelta(0)) -> bool:
    """Run one due job; False if there was none, or if this process is stopping."""
    if jobs.stopping.is_set():
        return False
    kinds = [name for name, (kind, _) in handlers().items() if kind.urgent or not urgent_only]
    job = jobs.claim(queue, kinds, overdue)
    if job is None:
        return False
    of_incident = re.match(Job.OF_INCIDENTS, job.kind) and job.key.isdecimal()
    with logs.about(job=job.kind, incident=int(job.key) if of_incident else None):
        _attempt(job)
    return True


def _attempt(job: Job) -> None:
    try:
        with _heartbeat(job):
            run(job)
    except jobs.LeaseLostError:
        logger.warning("Job %s was taken over by another worker.", job)
    except jobs.StoppingError:
        jobs.hand_back(job)
    except Exception as error:
        logger.exception("Job %s failed on attempt %d.", job, job.attempts)
        connection.close_if_unusable_or_obsolete()
        # Otherwise a database's restart would hold up each job that it broke for a whole lease.
        cause, patience = f"{type(error).__name__}: {error}", jobs.LEASE.total_seconds()
        despite_outage(lambda: jobs.retry_later(job, cause), patience)


def run(job: Job) -> None:
    kind, handler = handlers()[job.kind]
    language.refresh()
    with jobs.running(job), language.in_language():
        handler(job.key)
    jobs.finish(job, kind)


@contextmanager
def _heartbeat(job: Job) -> Iterator[None]:
    """Renew the lease while the job runs, so that leases can be short and a crash is soon seen."""
    done = threading.Event()

    def beat() -> None:
        while not done.wait(jobs.LEASE.total_seconds() / 4):
            try:
                jobs.renew(job)
            except Error:
                logger.warning("Could not renew the lease of job %s.", job)
            finally:
                connection.close()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
