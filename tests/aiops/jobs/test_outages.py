"""What a worker does when it is asked to stop, or loses the database in the middle of a job."""

import threading
from contextlib import suppress
from functools import partial

import pytest
from django.db import OperationalError, connection

from aiops.core import outages
from aiops.jobs import queue, scheduler
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.registry import handlers
from aiops.jobs.runner import run_next
from incidents import stages
from incidents.states import Status
from tests.support.fixes import FIXING, allow_unattended, diagnosed, fresh, turn
from tests.support.jobs import run_jobs
from tests.support.servers import free_port

pytestmark = pytest.mark.django_db(transaction=True)

CHORE = JobKind("chore", Queue.TRIAGE, urgent=True)


@pytest.fixture(autouse=True)
def stopping(monkeypatch):
    monkeypatch.setattr(queue, "stopping", threading.Event())
    return queue.stopping


@pytest.fixture
def lose_database(monkeypatch):
    """It is back once the code under test has waited for it."""
    port = connection.settings_dict["PORT"]

    def back(_):
        connection.settings_dict["PORT"] = port

    def lose():
        with suppress(OperationalError), connection.cursor() as cursor:
            cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
        monkeypatch.setitem(connection.settings_dict, "PORT", free_port())
        monkeypatch.setattr(outages.time, "sleep", back)

    yield lose
    back(0)


def test_a_result_waits_for_the_database_to_come_back(dials, lose_database):
    allow_unattended()
    dials.add("a")
    incident = diagnosed(turn("a", provable=False))
    dials.at("after", "turn a 1", lose_database)

    run_jobs(*FIXING)

    assert (fresh(incident).status, dials.record) == (Status.RESOLVED, ["turn a 1"])


def test_a_job_that_an_outage_broke_does_not_wait_out_its_lease(monkeypatch, lose_database):
    def broken(_):
        lose_database()
        Job.objects.count()

    monkeypatch.setitem(handlers(), CHORE.name, (CHORE, broken))
    queue.enqueue(CHORE)

    assert run_next(Queue.TRIAGE)
    assert Job.objects.get().lease_token is None


def test_a_stopping_worker_ends_its_step_and_hands_the_plan_on(dials, stopping):
    allow_unattended()
    dials.add("a"), dials.add("b")
    incident = diagnosed(turn("a"), turn("b"))
    dials.at("before", "turn a 1", stopping.set)

    while run_next(Queue.REMEDIATION):
        pass
    assert dials.record == ["turn a 1"]
    assert Job.objects.get(kind=stages.EXECUTE.name).lease_token is None

    stopping.clear()
    run_jobs(*FIXING)
    assert (fresh(incident).status, dials.record) == (Status.RESOLVED, ["turn a 1", "turn b 1"])


def test_a_scheduler_that_stands_in_for_endless_work_still_stops(monkeypatch, timeline):
    stop, runs = threading.Event(), []

    def endless(key):
        runs.append(key)
        stop.set()
        if queue.stopping.wait(5) or len(runs) < 2:
            queue.enqueue(CHORE)

    monkeypatch.setitem(handlers(), CHORE.name, (CHORE, endless))
    monkeypatch.setattr(scheduler, "Waker", partial(scheduler.Waker, lambda queue: None))
    monkeypatch.setattr(scheduler, "keep_periodic_jobs", lambda: None)
    queue.enqueue(CHORE)
    timeline.jump(seconds=4)

    scheduler.run_scheduler(stop)

    assert len(runs) == 1
