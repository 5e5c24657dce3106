from datetime import timedelta

import pytest
from django.db import connection, transaction

from aiops.core import configuration
from aiops.jobs import queue, runner
from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.registry import handlers
from incidents import stages
from incidents.alerts.ingest import inbox
from incidents.alerts.models import TriageSettings
from incidents.catalog.models import Host, Team
from incidents.models import Incident
from tests.support.alerts import member, send, triage_settings
from tests.support.jobs import race, run_jobs

pytestmark = pytest.mark.django_db

READ = JobKind("read", Queue.TRIAGE, shares_reads=True)


@pytest.fixture
def job_reads(db, monkeypatch):
    triage_settings(group_wait=timedelta(seconds=1))
    seen = []
    monkeypatch.setitem(handlers(), READ.name, (READ, lambda _: seen.append(TriageSettings.load())))

    def run():
        queue.enqueue(READ)
        run_jobs(READ)
        return seen[-1]

    return run


def change(seconds):
    with connection.cursor() as cursor:
        cursor.execute("UPDATE alerts_triagesettings SET group_wait = %s", [timedelta(0, seconds)])


def test_jobs_share_a_read_until_its_table_is_written_by_any_means(job_reads):
    assert job_reads() is job_reads()

    change(2)

    assert job_reads().group_wait.seconds == 2


@pytest.mark.django_db(transaction=True)
def test_writers_do_not_wait_for_each_other_and_a_late_commit_is_seen(job_reads):
    def write_and_read():
        with connection.cursor() as cursor:
            cursor.execute("SET lock_timeout = '5s'; DELETE FROM catalog_team")
        return job_reads().group_wait.seconds

    with transaction.atomic():
        change(2)
        assert race(write_and_read) == [1]

    assert job_reads().group_wait.seconds == 2


def test_a_long_job_sees_a_change_that_is_made_while_it_runs(job_reads, monkeypatch):
    job_reads()
    queue.enqueue(READ)
    with configuration.as_of(queue.claim(READ.queue, [READ.name]).stamp):
        change(2)
        assert TriageSettings.load().group_wait.seconds == 1

        monkeypatch.setattr(configuration, "TRUSTED_SECONDS", 0)
        assert TriageSettings.load().group_wait.seconds == 2


def test_no_alert_is_set_aside_because_the_catalogue_changed_during_its_job(source):
    triage_settings(group_wait=timedelta(seconds=1))
    send(source, member(service="cart"))
    send(source, member(host="db1"), triage=False)
    job = queue.claim(inbox.DRAIN.queue, [inbox.DRAIN.name])

    Host.objects.create(name="db1", team=Team.objects.create(name="storage"))
    runner.run(job)

    assert Incident.objects.get(host="db1").team.name == "storage"


def test_the_job_that_acts_reads_everything_anew():
    assert not stages.EXECUTE.shares_reads
