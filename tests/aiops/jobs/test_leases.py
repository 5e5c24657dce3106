import threading
import time
from datetime import timedelta

import pytest

from aiops.jobs import leases, queue
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue

SLOW = JobKind("test.slow", Queue.TRIAGE)


@pytest.mark.django_db(transaction=True)
def test_only_a_job_that_lasts_gets_a_thread_which_renews_its_lease(monkeypatch):
    queue.enqueue(SLOW)
    job = queue.claim(SLOW.queue, [SLOW.name])
    with leases.renewing(job):
        pass
    before = set(threading.enumerate())
    with leases.renewing(job):
        assert set(threading.enumerate()) <= before
        monkeypatch.setattr(queue, "LEASE", timedelta(seconds=1))
        ends, deadline = {job.due_at}, time.monotonic() + 60
        while len(ends) < 3 and time.monotonic() < deadline:
            ends.add(Job.objects.get(pk=job.pk).due_at)
            time.sleep(0.05)
        (renewing,) = set(threading.enumerate()) - before

    assert len(ends) == 3
    renewing.join(60)
    assert not renewing.is_alive()
