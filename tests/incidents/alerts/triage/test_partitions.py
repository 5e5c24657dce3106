"""Several workers triage one source's storm as one would, and a death costs nothing."""

import random
import threading
from datetime import timedelta

import pytest
from django.db import OperationalError, connection

from aiops.core import clock
from aiops.jobs.models import Job
from incidents.alerts import sweeping
from incidents.alerts.ingest import draining, inbox, partitions
from incidents.alerts.models import Alert, Delivery, InboxPartition, InhibitRule
from incidents.alerts.triage import store
from incidents.alerts.triage.batch import Batch
from incidents.catalog.models import Host, Service
from incidents.models import Incident
from tests.support.alerts import make_source, member, send
from tests.support.jobs import race, run_jobs
from tests.support.own_database import delete_all_rows
from tests.support.triage import assert_counts_are_true, calls

pytestmark = pytest.mark.django_db(transaction=True)

SERVICES = [f"service-{n}" for n in range(14)]
NODES = [f"node-{n}" for n in range(5)]


@pytest.fixture(autouse=True)
def small_partitions(monkeypatch):
    monkeypatch.setattr(inbox, "BATCH_ALERTS", 10)
    monkeypatch.setattr(draining, "LINGER_SECONDS", 0)


def send_storm(seed, began):
    """New alerts, repeats, resolves and later episodes, on a catalogue with calls and hosts."""
    chance, source = random.Random(seed), make_source()
    calls(*(" ".join(chance.sample(SERVICES, 2)) for _ in range(5)))
    hosts = [Host.objects.create(name=name) for name in NODES]
    for name in SERVICES:
        Service.objects.get_or_create(name=name)[0].hosts.add(chance.choice(hosts))
    InhibitRule.objects.create(
        name="down", source_matchers="alertname=Down", target_matchers="alertname=Slow",
        equal=["service"],
    )  # fmt: skip
    sent = []
    for step in range(40):
        members, node = [], chance.choice(NODES)
        for _ in range(chance.randint(1, 4)):
            at, luck = began + timedelta(seconds=step), chance.random()
            if sent and luck < 0.45:
                labels, start = chance.choice(sent[-15:])
                status = "resolved" if luck < 0.15 else "firing"
                start = at if luck > 0.35 else start
                members.append(member(status, starts_at=start, ends_at=at, **labels))
                continue
            name = chance.choice(["Down", "Slow", "Slow", "Errors"])
            labels = {"alertname": name, "service": chance.choice(SERVICES), "node": node}
            if luck > 0.96:
                labels = {"alertname": "KubeNodeNotReady", "node": node}
            sent.append((labels, at))
            members.append(member(starts_at=at, **labels))
        send(source, *members, group="node" if chance.random() < 0.15 else "", triage=False)


def result():
    """Incidents are numbered as they were opened."""
    assert not inbox.inbox_pending() and not InboxPartition.objects.exists()
    assert_counts_are_true()
    incidents = list(Incident.objects.order_by("pk"))
    number = {None: None} | {incident.pk: n for n, incident in enumerate(incidents)}
    return {
        "incidents": [(it.status, it.severity, number[it.merged_into_id]) for it in incidents],
        "alerts": {
            (it.fingerprint, it.starts_at): (it.status, number[it.incident_id], it.muted_reason)
            for it in Alert.objects.all()
        },
    }


def work():
    while draining.triage_next():
        pass


def with_one_worker(seed, began):
    send_storm(seed, began)
    work()
    expected = result()
    delete_all_rows()
    return expected


def overlap(monkeypatch, workers):
    """No worker commits before all have got as far as they can."""
    real, together, arrived = partitions.Partition.wait_for_turn, threading.Barrier(workers), set()

    def wait_for_turn(partition):
        if threading.get_ident() not in arrived:
            arrived.add(threading.get_ident())
            together.wait(60)
        return real(partition)

    monkeypatch.setattr(partitions.Partition, "wait_for_turn", wait_for_turn)


@pytest.mark.parametrize("seed", range(3))
def test_four_workers_make_the_same_incidents_as_one(seed, monkeypatch):
    began = clock.now() - timedelta(minutes=1)
    expected = with_one_worker(seed, began)
    assert len(expected["incidents"]) > 3 and any(it[2] is not None for it in expected["incidents"])

    send_storm(seed, began)
    overlap(monkeypatch, 4)
    assert race(work, work, work, work) == [None] * 4
    assert result() == expected


def test_the_partition_of_a_worker_that_dies_is_applied_once_and_in_its_place(monkeypatch):
    began = clock.now() - timedelta(minutes=1)
    expected = with_one_worker(7, began)
    send_storm(7, began)
    overlap(monkeypatch, 4)
    real, commits = inbox.mark_stored, iter(range(1000))

    def mark_stored(deliveries):
        real(deliveries)
        if next(commits) in (0, 3):
            connection.cursor().execute("SELECT pg_terminate_backend(pg_backend_pid())")

    monkeypatch.setattr(inbox, "mark_stored", mark_stored)
    ends = race(work, work, work, work)

    assert sum(isinstance(end, OperationalError) for end in ends) == 2
    assert result() == expected


def test_a_partition_that_is_left_with_no_job_is_triaged_after_the_next_sweep():
    send(make_source(), member(service="cart"), triage=False)
    partitions.cut()
    # As a worker that died left them, but for its lane's job, which now finds its process busy.
    Job.objects.update(key="1")
    with draining._this_process:
        run_jobs(inbox.DRAIN)
    assert inbox.inbox_pending() and not Job.objects.exists()

    sweeping.sweep()
    run_jobs(inbox.DRAIN)

    assert Incident.objects.get().service == "cart"


@pytest.mark.parametrize(("hashed", "ahead"), [(True, ["new"]), (False, [])])
def test_a_worker_folds_ahead_of_its_turn_what_no_earlier_partition_has(monkeypatch, hashed, ahead):
    """The deliveries that 0.1.0 left have no hashes."""
    monkeypatch.setattr(inbox, "BATCH_ALERTS", 1)
    source, shared = make_source(), member(service="shared")
    send(source, shared, triage=False)
    send(source, shared, member(service="new"), triage=False)
    if not hashed:
        Delivery.objects.update(fingerprints=None)
    real, folded = Batch.fold, []

    def fold(batch, received, **options):
        if InboxPartition.objects.count() == 1 and not Alert.objects.exists():
            folded.append([it.resource.service for _, _, sent in received for it in sent])
        return real(batch, received, **options)

    monkeypatch.setattr(Batch, "fold", fold)
    overlap(monkeypatch, 2)
    assert race(work, work) == [None] * 2

    assert folded == [*filter(None, [ahead]), ["shared"]]
    assert sorted(Alert.objects.values_list("service", flat=True)) == ["new", "shared"]


def test_a_poisonous_delivery_in_a_later_partition_is_set_aside_alone(monkeypatch):
    monkeypatch.setattr(inbox, "BATCH_ALERTS", 2)
    source, real = make_source(), store._row
    for name in "a", "b", "poison", "c":
        send(source, member(service=name), triage=False)
    monkeypatch.setattr(
        store, "_row", lambda it: real(it.envelope.resource.service != "poison" and it)
    )
    overlap(monkeypatch, 2)

    assert race(work, work) == [None] * 2
    assert set(Alert.objects.values_list("service", flat=True)) == {"a", "b", "c", ""}
    assert Delivery.objects.filter(outcome="set_aside").count() == 1


def test_a_backlog_calls_in_another_worker():
    source = make_source()
    for first in 0, 10, 20:
        send(source, *(member(service="cart", n=str(first + n)) for n in range(10)), triage=False)
    Job.objects.all().delete()

    draining.drain()
    assert set(Job.objects.filter(kind=inbox.DRAIN.name).values_list("key", flat=True)) == {"", "1"}
    run_jobs(inbox.DRAIN)
    assert Alert.objects.count() == 30
