import time
from datetime import timedelta

import pytest
from django.db import connection, transaction

from aiops.audit import chain, trail
from aiops.core import clock
from aiops.core.roles import SYSTEM
from aiops.jobs import queue, scheduler
from aiops.jobs.clock_steps import follow_clock
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.registry import handlers
from incidents import lifecycle, stages
from incidents.notify.models import Escalation
from incidents.states import Event, Status
from tests.support.alerts import fire
from tests.support.jobs import PAGING, race, run_jobs
from tests.support.paging import make_channel, make_route
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

CHORE = JobKind("chore", Queue.TRIAGE)


@pytest.fixture
def set_back(timeline):
    def step(**span):
        scheduler.keep_periodic_jobs()
        run_jobs(chain.SEAL)
        timeline.offset -= timedelta(**span)
        # As two schedulers would.
        follow_clock()
        follow_clock()

    return step


def database_time():
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        return cursor.fetchone()[0]


def test_the_clock_is_never_ahead_of_the_database_and_follows_it_when_it_is_set(monkeypatch):
    assert clock.now() <= clock.now() <= database_time()

    clock.note_reading(database_time() + timedelta(hours=1), asked=time.monotonic())
    assert clock.now() > database_time()
    queue.claim(CHORE.queue, [CHORE.name])

    assert clock.now() <= database_time()


@pytest.mark.parametrize("ahead_first", [False, True])
def test_periodic_jobs_go_on(timeline, set_back, ahead_first):
    if ahead_first:
        scheduler.keep_periodic_jobs()
        timeline.jump(days=400)
    set_back(days=400)
    entry = trail.record(trail.Kind.RESPONSE, "commented", SYSTEM)

    timeline.run_for(chain.SEAL, seconds=6)

    assert chain.head().entry_id == entry.pk
    for job in Job.objects.all():
        assert job.due_at <= clock.now() + handlers()[job.kind][0].every


def test_a_due_job_stays_due_and_a_lost_lease_still_ends(timeline, set_back):
    for key in ("lost", "due"):
        queue.enqueue(CHORE, key)
    assert queue.claim(CHORE.queue, [CHORE.name]).key == "lost"

    set_back(hours=1)

    queue.finish(queue.claim(CHORE.queue, [CHORE.name]), CHORE)
    assert queue.claim(CHORE.queue, [CHORE.name]) is None
    timeline.offset += queue.LEASE
    assert queue.claim(CHORE.queue, [CHORE.name]).key == "lost"


def test_a_deadline_keeps_the_time_that_it_had_left(timeline, set_back):
    incident = lifecycle.open_incident("Slow")
    left = incident.deadline_at - clock.now()

    set_back(hours=3)

    timeline.run_for(stages.DEADLINE, seconds=left.total_seconds() - 20)
    incident.refresh_from_db()
    assert incident.status == Status.DETECTED
    timeline.run_for(stages.DEADLINE, seconds=40)
    incident.refresh_from_db()
    assert incident.last_event == Event.TIMED_OUT


def test_the_group_wait_ends_and_the_next_level_is_paged_in_time(timeline, set_back, source):
    with web_server(lambda request: (200, {})) as pager:
        secrets = {"url": pager.url, "signing_secret": "sixteen-characters"}
        make_route(None, *([make_channel(name, "webhook", **secrets)] for name in "ab"))
        incident = fire(source, service="cart", severity="critical").incident
        run_jobs(*PAGING)
        left = Escalation.objects.get().next_at - clock.now()

        set_back(hours=3)
        timeline.run_for(*PAGING, stages.TRIAGE, seconds=left.total_seconds() + 10)

    incident.refresh_from_db()
    assert incident.status == Status.INVESTIGATING
    assert incident.messages.filter(channel__name="b").exclude(shown=None).exists()


def test_nothing_moves_while_the_clock_keeps_time():
    scheduler.keep_periodic_jobs()
    run_jobs(chain.SEAL)
    lifecycle.open_incident("Slow")
    before = set(Job.objects.values_list("pk", "due_at"))

    follow_clock()

    assert set(Job.objects.values_list("pk", "due_at")) == before


@pytest.mark.django_db(transaction=True)
def test_it_gives_way_to_a_job_that_holds_a_row_and_follows_the_clock_later(timeline):
    scheduler.keep_periodic_jobs()
    run_jobs(chain.SEAL)
    timeline.offset -= timedelta(hours=1)
    ahead = Job.objects.filter(kind=chain.SEAL.name, due_at__gt=clock.now() + timedelta(minutes=30))

    with transaction.atomic():
        assert ahead.select_for_update()
        assert race(follow_clock) == [None]
    assert ahead.exists()

    follow_clock()
    assert not ahead.exists()
