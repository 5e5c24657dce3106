from datetime import timedelta

import pytest

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.workflows.paging.calls import review
from incidents import actions, stages
from incidents.alerts.ingest import draining
from incidents.alerts.models import Alert
from incidents.catalog.models import Service
from incidents.models import Incident
from incidents.notify import known_issues
from incidents.notify.models import KnownIssue
from incidents.notify.outbox import DELIVER
from tests.support.alerts import fire, make_source, post, resolve
from tests.support.paged_incidents import open_incident, reasons, settle, team

FAULT = {"alertname": "QueueBacklog", "service": "checkout"}


@pytest.fixture(autouse=True)
def shop(phones):
    Service.objects.create(name="checkout", team=team())
    phones.route_to(team(), "warning")


@pytest.fixture
def wait(timeline):
    def wait(**span):
        timeline.run_for(stages.TRIAGE, stages.ANNOUNCE, DELIVER, **span)
        review()
        settle()

    return wait


def declare(alert, actor, **span):
    until = clock.now() + timedelta(**span)
    issue = known_issues.declare(alert.incident_id, actor=actor, owner="Dana", until=until)
    settle()
    return issue


def cycle(source, wait, times):
    """It fires for two minutes in every seventy."""
    for _ in range(times):
        alert = fire(source, **FAULT)
        wait(minutes=2)
        resolve(source, alert)
        wait(minutes=68)


def test_a_known_issue_is_quiet_until_its_date_and_then_calls_its_team(
    source, phones, responder, wait
):
    first = fire(source, **FAULT)
    wait(minutes=1)
    declare(first, responder, hours=3)

    resolve(source, first)
    wait(hours=2, minutes=30)
    again = fire(source, **FAULT)
    wait(minutes=20)
    assert again.incident == first.incident
    assert reasons(phones, "shop") == ["New incident", "Closed"]

    wait(minutes=11)
    assert Incident.objects.get().status == "escalated"
    assert "The known issue of Dana has woken. Its date has passed." in phones.news("shop")[-1]


def test_a_known_issue_that_is_not_firing_just_ends_on_its_date(source, phones, responder, wait):
    alert = fire(source, **FAULT)
    declare(alert, responder, hours=1)
    resolve(source, alert)

    wait(hours=2)

    assert not KnownIssue.objects.active()
    assert (Incident.objects.get().status, phones.news("shop")) == ("resolved", [])


def test_reopening_its_incident_ends_a_known_issue(source, responder, wait):
    issue = declare(fire(source, **FAULT), responder, days=7)

    actions.reopen(issue.incident_id, actor=responder)
    wait(minutes=1)

    assert not KnownIssue.objects.active()


@pytest.mark.parametrize("name", ["QueueBacklog", "CheckoutDown"])
def test_something_worse_pages_at_once(source, phones, responder, name):
    declare(fire(source, **FAULT), responder, days=7)

    fire(source, **FAULT | {"alertname": name, "severity": "critical"})
    settle()

    assert phones.pages_to("shop") == 1


def test_an_alert_that_gets_worse_without_starting_anew_wakes_it(phones, responder):
    source = make_source("script", "generic")

    def say(severity):
        post(source, {"name": "QueueBacklog", "service": "checkout", "severity": severity})
        draining.drain()
        settle()
        return Alert.objects.get()

    declare(say("warning"), responder, days=7)
    say("critical")

    assert phones.pages_to("shop") == 1
    assert not KnownIssue.objects.active()


def test_a_fault_that_cycles_every_70_minutes_becomes_one_chronic_item(source, phones, wait):
    cycle(source, wait, 5)

    issue = KnownIssue.objects.active().get()
    assert (issue.chronic, issue.owner, issue.occurrences) == (True, "shop", 5)
    assert phones.pages_to("shop") == Incident.objects.count() == 3


def test_one_alert_with_different_causes_is_never_muted(source, phones, wait):
    for cause in ("cache/read-only", "db/deadlocks"):
        cycle(source, wait, 1)
        Incident.objects.filter(cause_key="").update(cause_key=cause)

    cycle(source, wait, 2)

    assert phones.pages_to("shop") == 4
    assert not KnownIssue.objects.exists()


def test_a_chronic_fault_wakes_when_it_stops_clearing(source, phones, wait):
    cycle(source, wait, 3)

    fire(source, **FAULT)
    wait(minutes=61)

    assert not KnownIssue.objects.active()
    assert "no longer clears by itself" in phones.news("shop")[-1]


def test_a_fault_that_somebody_fixes_each_time_is_never_muted(source, phones, responder, wait):
    for _ in range(4):
        alert = fire(source, **FAULT)
        wait(minutes=2)
        actions.resolve(alert.incident_id, actor=responder)
        resolve(source, alert)
        wait(minutes=68)

    assert phones.pages_to("shop") == 4
    assert not KnownIssue.objects.exists()


@pytest.mark.parametrize(
    ("owner", "days", "cause"),
    [(" ", 1, "needs an owner"), ("Dana", -1, "in the future"), ("Dana", 999, "at most a year")],
)
def test_a_known_issue_needs_an_owner_and_a_near_date(responder, owner, days, cause):
    incident, until = open_incident(), clock.now() + timedelta(days)

    with pytest.raises(RefusedError, match=cause):
        known_issues.declare(incident.pk, actor=responder, owner=owner, until=until)
