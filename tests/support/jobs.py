"""Runs jobs in the test's own thread, and moves the clock instead of sleeping."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection

from aiops.core import clock
from aiops.jobs import queue, runner
from aiops.jobs.models import Job
from aiops.jobs.registry import handlers
from aiops.workflows.paging.calls import REVIEW
from incidents import stages
from incidents.notify import heartbeat, outbox

PAGING = stages.ANNOUNCE, outbox.DELIVER, heartbeat.BEAT, REVIEW


def run_jobs(*kinds):
    """Run due jobs, of `kinds` or of any kind, until none is left. A handler's error is raised."""
    names = [kind.name for kind in kinds] or list(handlers())
    if stages.ANNOUNCE.name in names:
        names.append(stages.SHOW_PROGRESS.name)
    for _ in range(10_000):
        due = Job.objects.filter(kind__in=names, due_at__lte=clock.now())
        busy = set(due.values_list("queue", flat=True))
        job = next(filter(None, (queue.claim(q, names) for q in queue.Queue if q in busy)), None)
        if job:
            queue.finish(*runner.run(job))
        elif not (stages.SHOW_PROGRESS.name in names and _hasten_progress()):
            return
    raise AssertionError("jobs keep enqueuing each other")


def _hasten_progress():
    """A card shows progress a moment later, which few tests are about."""
    waiting = Job.objects.filter(kind=stages.SHOW_PROGRESS.name, lease_token=None)
    return waiting.update(due_at=clock.now())


class Timeline:
    def __init__(self):
        self.offset = timedelta(0)

    def jump(self, **span):
        """Move the clock, and run nothing."""
        self.offset += timedelta(**span)

    def run_for(self, *kinds, **span):
        """Move the clock from one due job to the next, running each."""
        end = clock.now() + timedelta(**span)
        names = [kind.name for kind in kinds] or list(handlers())
        waiting = Job.objects.filter(kind__in=names, lease_token=None, due_at__lte=end)
        while job := waiting.order_by("due_at").first():
            self.offset += max(job.due_at - clock.now(), timedelta(0))
            run_jobs(*kinds)
        self.offset += max(end - clock.now(), timedelta(0))


@pytest.fixture
def timeline(monkeypatch):
    moved, real_now = Timeline(), clock.now
    monkeypatch.setattr(clock, "now", lambda: real_now() + moved.offset)
    return moved


def race(*calls):
    """Start the calls at once, each on its own connection; return each result or exception."""
    start = Barrier(len(calls))

    def contend(call):
        try:
            connection.ensure_connection()
            start.wait()
            return call()
        finally:
            connection.close()

    with ThreadPoolExecutor(len(calls)) as pool:
        futures = [pool.submit(contend, call) for call in calls]
    return [future.exception() or future.result() for future in futures]
