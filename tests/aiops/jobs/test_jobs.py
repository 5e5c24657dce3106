import threading
from datetime import timedelta
from functools import partial

import pytest
from django.db import transaction

from aiops.audit import chain
from aiops.core import clock
from aiops.jobs import queue, scheduler
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, LeaseLostError, Queue
from aiops.jobs.registry import handlers
from aiops.jobs.runner import run_due, run_next
from incidents import lifecycle, stages
from incidents.states import Event, Status
from tests.support.incidents import incident_in
from tests.support.jobs import race

pytestmark = pytest.mark.django_db

CHORE = JobKind("chore", Queue.TRIAGE)


def claim():
    return queue.claim(CHORE.queue, [CHORE.name])


def test_a_job_waits_until_it_is_due(timeline):
    queue.enqueue(CHORE, 1, due_at=clock.now() + timedelta(minutes=5))

    assert claim() is None
    timeline.jump(minutes=5)
    assert claim().key == "1"


def test_due_twins_become_one_run_and_a_later_one_waits_for_it():
    for _ in range(3):
        queue.enqueue(CHORE, 1)
    running = claim()
    assert Job.objects.count() == 1

    queue.enqueue(CHORE, 1)
    assert claim() is None
    successor = queue.claim(CHORE.queue, [CHORE.name], after=(running, CHORE))
    assert list(Job.objects.all()) == [successor] != [running]


def test_a_process_that_is_stopping_finishes_its_job_and_claims_no_other(monkeypatch):
    monkeypatch.setattr(queue, "stopping", threading.Event())
    monkeypatch.setitem(handlers(), CHORE.name, (CHORE, lambda _: queue.stopping.set()))
    for key in "ab":
        queue.enqueue(CHORE, key)

    assert run_due(CHORE.queue) == 1
    assert list(Job.objects.values_list("key", "lease_token")) == [("b", None)]


@pytest.mark.django_db(transaction=True)
def test_racing_workers_never_share_a_subject():
    for key in [1, 2, 3] * 4:
        queue.enqueue(CHORE, key)

    claimed = [job.key for job in [*race(*[claim] * 8), claim(), claim(), claim()] if job]

    assert sorted(claimed) == ["1", "2", "3"]


def test_a_result_under_an_old_lease_cannot_move_the_incident(timeline):
    incident = incident_in(Status.INVESTIGATING)
    queue.enqueue(CHORE, incident.pk)
    paused = claim()
    timeline.jump(seconds=31)
    successor = claim()

    with queue.running(paused), pytest.raises(LeaseLostError):
        lifecycle.transition(incident.pk, Event.RCA_CONFIRMED)
    queue.finish(paused, CHORE)

    assert not queue.renew(paused)
    with queue.running(successor):
        assert lifecycle.transition(incident.pk, Event.RCA_CONFIRMED).status == Status.RCA_READY


@pytest.mark.django_db(transaction=True)
def test_a_lease_cannot_be_taken_while_its_holder_is_writing(timeline):
    queue.enqueue(CHORE, 1)
    holder = claim()
    timeline.jump(seconds=31)

    with queue.running(holder), transaction.atomic():
        queue.hold_lease()
        assert race(claim) == [None]


@pytest.mark.django_db(transaction=True)
def test_a_failing_job_keeps_its_error_and_is_retried_later(monkeypatch, timeline):
    calls = []

    def fail_once(key):
        calls.append(key)
        if len(calls) == 1:
            raise OSError("cannot reach postgresql://app:hunter2@db/shop")

    monkeypatch.setitem(handlers(), CHORE.name, (CHORE, fail_once))
    queue.enqueue(CHORE, "x")

    assert run_next(Queue.TRIAGE)
    assert Job.objects.get().last_error.endswith("app:[redacted]@db/shop")
    timeline.jump(seconds=2)
    assert run_next(Queue.TRIAGE)
    assert (calls, Job.objects.count()) == (["x", "x"], 0)


def test_a_periodic_job_has_one_successor(timeline):
    for _ in range(2):
        scheduler.keep_periodic_jobs()

    timeline.run_for(chain.SEAL, seconds=12)

    assert Job.objects.get(kind=chain.SEAL.name).due_at > clock.now()


def test_a_lost_wake_up_is_sent_again_but_not_at_every_poll(monkeypatch):
    sent = []
    waker = scheduler.Waker(sent.append)
    queue.enqueue(CHORE)
    queue.enqueue(stages.PLAN, 1, due_at=clock.now() + timedelta(hours=1))

    monkeypatch.setattr(scheduler, "REPEAT_SECONDS", 3600)
    waker.wake_due()
    waker.wake_due()
    assert sent == ["triage"]
    monkeypatch.setattr(scheduler, "REPEAT_SECONDS", -1)
    waker.wake_due()
    assert sent == ["triage", "triage"]


def test_the_scheduler_times_an_incident_out_when_no_worker_comes(timeline):
    incident = incident_in(Status.INVESTIGATING, deadline_at=clock.now())
    for kind in (stages.DEADLINE, stages.INVESTIGATE):
        queue.enqueue(kind, incident.pk)
    timeline.jump(seconds=4)

    for stand_in in (partial(scheduler.stand_in, each) for each in Queue):
        stand_in()

    incident.refresh_from_db()
    assert incident.last_event == Event.TIMED_OUT
    assert Job.objects.filter(kind=stages.INVESTIGATE.name).exists()
