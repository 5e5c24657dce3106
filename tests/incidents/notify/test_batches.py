"""What paging costs, alone and in a storm."""

import pytest
from django.db import OperationalError, connection, transaction
from django.test.utils import CaptureQueriesContext

from aiops.core import clock, outages
from aiops.jobs import queue, runner
from aiops.jobs.models import Job
from aiops.workflows.paging import calls
from incidents import lifecycle, stages
from incidents.alerts.ingest import inbox
from incidents.models import Incident
from incidents.notify import delivery, holding
from incidents.notify.models import Channel, Page
from incidents.notify.outbox import DELIVER
from incidents.states import Event
from tests.support.alerts import member, send
from tests.support.jobs import race, run_jobs
from tests.support.paged_incidents import TRIAGED, open_incident, settle, team


def statements(work, *arguments):
    with CaptureQueriesContext(connection) as made:
        work(*arguments)
    return sum(not any(word in it["sql"] for word in ("SAVEPOINT", "clock_time")) for it in made)


def due(kind):
    return Job.objects.filter(kind=kind.name, due_at__lte=clock.now())


def storm(source, count, **labels):
    alerts = (member(service=f"app-{n}", severity="critical", **labels) for n in range(count))
    send(source, *alerts, triage=False)


@pytest.mark.parametrize("count", [1, 20])
def test_first_pages_take_the_same_statements_for_one_incident_or_many(phones, count, monkeypatch):
    monkeypatch.setattr(delivery, "BATCH_SECONDS", 60)
    phones.route_to(team())
    first, *_ = (
        lifecycle.open_incident("Down", severity="critical", team=team()) for _ in range(count)
    )

    assert statements(calls.announce, first.pk) == 5 + (count > 1)
    assert statements(delivery.deliver_next, Channel.objects.get().pk) == 4
    assert phones.pages_to("shop") == count
    assert not due(stages.ANNOUNCE)


def test_a_storm_is_opened_in_few_statements_and_no_page_of_it_is_held(source, phones):
    phones.route_to(None)
    count = holding.MOST_UNSEEN + 1
    storm(source, count)

    assert statements(run_jobs, inbox.DRAIN) < count
    assert not due(stages.TRIAGE)
    settle()

    assert phones.pages_to("fallback") == count


def test_a_large_incident_is_announced_without_reading_its_alerts(source, phones):
    phones.route_to(None)
    link = {"runbook_url": "https://wiki.example.com/down"}
    hosts = (f"host-{n}" for n in range(150))
    send(source, *(member(service="a", severity="critical", host=it, **link) for it in hosts))
    settle()

    assert statements(calls.announce, Incident.objects.get().pk) == 3
    assert phones.taken["fallback"][0].json["incident"]["links"] == {"Runbook": link["runbook_url"]}


def test_steps_that_ring_nobody_are_one_update_and_an_announcement_overtakes_it(phones, timeline):
    def work():
        while runner.run_next(queue.Queue.NOTIFICATION):
            pass
        return [it.json["incident"]["status"].split(".")[0] for it in phones.taken["shop"]]

    phones.route_to(team())
    incident = open_incident()
    for event in TRIAGED:
        lifecycle.transition(incident.pk, event)
    assert work() == ["Detected"]
    timeline.jump(seconds=stages.PROGRESS_DELAY.seconds)
    assert work() == ["Detected", "Investigating"]

    for event in Event.RCA_CONFIRMED, Event.AUTONOMY_HANDOFF:
        lifecycle.transition(incident.pk, event)

    assert work()[2:] == ["Escalated"]
    assert not Job.objects.filter(kind=stages.SHOW_PROGRESS.name)


@pytest.mark.django_db(transaction=True)
def test_an_incident_that_cannot_be_announced_fails_alone(phones):
    phones.route_to(team())
    for context in {}, {"alert_count": "broken"}, {}:
        lifecycle.open_incident("Down", severity="critical", team=team(), context=context)

    while runner.run_next(queue.Queue.NOTIFICATION):
        pass

    assert phones.pages_to("shop") == 2
    assert "alert_count" in Job.objects.exclude(last_error="").get().last_error


@pytest.mark.django_db(transaction=True)
def test_an_incident_that_is_locked_keeps_no_other_waiting(phones):
    phones.route_to(team())
    free, busy = (lifecycle.open_incident("x", severity="critical", team=team()) for _ in "ab")

    with transaction.atomic():
        lifecycle.lock_one(busy.pk)
        assert race(lambda: calls.announce(free.pk)) == [None]

    assert Page.objects.get().message.incident == free
    settle()
    assert phones.pages_to("shop") == 2


def test_a_message_that_breaks_fails_alone_and_is_tried_again(phones):
    phones.route_to(team())
    _, broken, _ = (lifecycle.open_incident("x", severity="critical", team=team()) for _ in "abc")
    run_jobs(stages.ANNOUNCE)
    broken.messages.update(card={"phase": "open"})

    run_jobs(DELIVER)

    assert [page.state for page in Page.objects.order_by("pk")] == ["sent", "failing", "sent"]
    message = broken.messages.get()
    assert message.failures == 1 and message.due_at and "ValidationError" in message.last_error


@pytest.mark.django_db(transaction=True)
def test_a_batch_is_not_sent_again_because_the_database_was_away(phones, monkeypatch):
    monkeypatch.setattr(delivery, "BATCH_SECONDS", 60)
    monkeypatch.setattr(outages, "RETRY_SECONDS", 0)
    phones.route_to(team())
    for _ in "ab":
        lifecycle.open_incident("x", severity="critical", team=team())
    run_jobs(stages.ANNOUNCE)
    Channel.objects.update(failing_since=clock.now())
    troubles = [OperationalError("the connection is lost")]

    def fail_once(execute, sql, *rest):
        if "UPDATE notify_page" in sql and troubles:
            raise troubles.pop()
        return execute(sql, *rest)

    with connection.execute_wrapper(fail_once):
        run_jobs(DELIVER)

    assert not troubles and len(phones.taken["shop"]) == 2
    assert [page.state for page in Page.objects.all()] == ["sent", "sent"]
    assert not Channel.objects.get().failing_since
