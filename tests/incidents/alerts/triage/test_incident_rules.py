"""What alerts do to the state of their incident."""

from datetime import timedelta

import pytest

from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.jobs.models import Job
from incidents import actions, stages
from incidents.alerts.ingest import draining
from incidents.alerts.models import Alert
from incidents.alerts.silences import silence_incident
from incidents.alerts.triage import incident_updates
from incidents.alerts.triage.regrouping import merge
from incidents.catalog.models import Service, Team
from incidents.facts import store as facts
from incidents.models import Incident
from incidents.notify import known_issues
from incidents.states import Event
from tests.support.alerts import fire, member, repeat, resolve, send
from tests.support.jobs import PAGING, run_jobs
from tests.support.triage import A_FIX, assert_counts_are_true, context, current, move


@pytest.fixture
def alert(source, wait):
    """Firing, in an incident that is being investigated."""
    alert = fire(source, service="cart")
    wait(seconds=30)
    return alert


def test_investigation_starts_after_the_group_wait(source, wait):
    alert = fire(source, service="cart")
    wait(seconds=20)
    assert current(alert).status == "triaging"
    wait(seconds=10)
    assert current(alert).status == "investigating"


def test_repeat_changes_nothing_and_tells_nobody(source, alert, wait):
    wait(minutes=10)
    Job.objects.filter(kind=stages.ANNOUNCE.name).delete()
    before = current(alert).version, AuditEntry.objects.count()

    repeat(source, alert)
    wait(minutes=10)

    assert (current(alert).version, AuditEntry.objects.count()) == before
    assert not Job.objects.filter(kind=stages.ANNOUNCE.name).exists()


def test_new_episode_of_a_known_alert_is_not_news(source, alert, wait):
    version = current(alert).version
    later = fire(source, service="cart")
    wait(minutes=10)

    assert later.incident == alert.incident
    assert current(alert).version == version


def test_news_is_batched_and_does_not_move_the_deadline(source, alert, wait):
    before = current(alert)
    move(before, Event.RCA_CONFIRMED)
    for name in ("HighLatency", "QueueFull"):
        fire(source, alertname=name, service="cart")
        wait(minutes=2)
    assert current(alert).status == "rca_ready"

    wait(minutes=8)

    after = current(alert)
    assert (after.status, after.version) == ("investigating", before.version + 2)
    assert after.deadline_at == before.deadline_at


@pytest.mark.parametrize("steps", [2, 3], ids=["remediating", "verifying"])
def test_news_during_a_fix_is_only_attached(source, alert, wait, steps):
    move(alert.incident, *A_FIX[:steps])
    before = current(alert).status
    news = fire(source, alertname="HighLatency", service="cart")
    wait(minutes=10)

    assert (news.incident, current(alert).status) == (alert.incident, before)


def test_escalated_incident_pages_when_it_gets_worse_or_reaches_another_team(source, wait, phones):
    cart, search = (Team.objects.create(name=name) for name in ("cart", "search"))
    for team in (cart, search):
        Service.objects.create(name=team.name, team=team)
        phones.route_to(team, severity="warning")

    def told(team):
        run_jobs(*PAGING)
        return len(phones.news(team))

    alert = fire(source, service="cart", node="n1", group="node")
    wait(seconds=30)
    move(alert.incident, Event.RCA_INSUFFICIENT)
    before = told(cart)

    fire(source, alertname="HighLatency", service="cart")
    assert (told(cart), told(search)) == (before, 0)
    fire(source, alertname="Down", service="cart", severity="critical")
    assert told(cart) > before
    fire(source, service="search", node="n1", group="node")
    assert told(search) == 1
    assert current(alert).status == "escalated"


def test_incident_clears_once_every_alert_has_stayed_resolved(source, alert, wait):
    other = fire(source, alertname="HighLatency", service="cart")
    resolve(source, alert)
    wait(minutes=10)
    resolve(source, other)
    wait(minutes=4)
    assert current(alert).status == "investigating"

    wait(minutes=1)
    assert current(alert).last_event == "alerts_cleared"


def test_clearing_leaves_a_failed_fix_and_a_held_incident_to_people(source, alert, wait, responder):
    held = fire(source, service="search")
    move(alert.incident, *A_FIX[:2], Event.EXECUTION_FAILED)
    actions.take_over(held.incident_id, actor=responder)
    resolve(source, alert, held)
    wait(hours=1)
    assert current(alert).status == current(held).status == "escalated"

    actions.retry(held.incident_id, actor=responder)
    wait(seconds=15)
    assert current(held).last_event == "alerts_cleared"


def test_relapse_reopens_three_times_and_then_escalates(source, alert, wait):
    for relapse in range(1, 5):
        move(alert.incident, *A_FIX)
        resolve(source, alert)
        wait(minutes=50)
        alert = fire(source, service="cart")

        incident = Incident.objects.get()
        assert incident.relapses == relapse
        assert incident.status == ("investigating" if relapse < 4 else "escalated")
    assert len(facts.current(incident.pk).state.scopes) == 5


def test_later_relapse_is_a_new_incident_linked_to_the_old(source, alert, wait):
    move(alert.incident, *A_FIX)
    resolve(source, alert)
    wait(minutes=61)

    assert fire(source, service="cart").incident.previous == alert.incident
    assert current(alert).status == "resolved"


def test_fault_that_returns_in_a_new_pod_is_a_relapse(source, wait):
    alert = fire(source, alertname="KubePodCrashLooping", pod="cart-7d9f8b6c5d-x2x7k")
    wait(seconds=30)
    move(alert.incident, *A_FIX)
    resolve(source, alert)
    wait(minutes=30)

    again = fire(source, alertname="KubePodCrashLooping", pod="cart-5b8c7d6f4g-q9z4m")
    assert (again.incident, again.incident.relapses) == (alert.incident, 1)


def test_relapse_of_a_merged_incident_goes_to_the_survivor(source, alert, wait, responder):
    other = fire(source, service="search")
    merge(other.incident_id, alert.incident_id, actor=responder)
    resolve(source, alert, other)
    wait(minutes=10)
    assert current(alert).status == "resolved"

    assert fire(source, service="search").incident == alert.incident
    assert Incident.objects.open().get() == alert.incident
    assert_counts_are_true()


def test_resolve_that_lags_behind_a_verified_fix_reopens_nothing(source, alert, wait):
    move(alert.incident, *A_FIX)
    wait(minutes=1)
    repeat(source, alert)
    wait(minutes=4)
    resolve(source, alert)
    wait(minutes=30)

    assert current(alert).last_event == "verify_passed"


@pytest.mark.parametrize("minutes", [7, 120], ids=["soon", "after an outage of the workers"])
def test_firing_alert_is_never_left_without_an_open_incident(alert, wait, responder, minutes):
    actions.resolve(alert.incident_id, actor=responder)
    wait(minutes=minutes)

    assert current(alert).status != "resolved"
    assert Incident.objects.open().count() == 1
    assert_counts_are_true()


def test_person_who_resolves_twice_ends_an_alert_until_it_is_sent_again(
    source, alert, wait, responder
):
    for _ in range(2):
        actions.resolve(alert.incident_id, actor=responder)
        wait(minutes=7)
    assert (Alert.objects.get().status, current(alert).status) == ("expired", "resolved")

    repeat(source, alert)
    assert (alert.status, current(alert).status) == ("firing", "investigating")


def test_silenced_alert_reopens_its_incident_only_when_the_silence_ends(alert, wait, responder):
    silence_incident(alert.incident_id, actor=responder, duration=timedelta(minutes=30), comment="")
    actions.resolve(alert.incident_id, actor=responder)
    wait(minutes=20)
    assert current(alert).status == "resolved"

    wait(minutes=11)
    assert current(alert).status == "investigating"


def test_known_issue_takes_its_alerts_without_reopening(source, alert, wait, responder):
    until = clock.now() + timedelta(days=7)
    known_issues.declare(alert.incident_id, actor=responder, owner="Ada", until=until)
    wait(minutes=30)
    resolve(source, alert)
    wait(hours=5)

    assert fire(source, service="cart").incident == alert.incident
    assert not Incident.objects.open().exists()


def test_flapping_alert_is_marked_and_holds_its_incident_open(source, alert, wait):
    for _ in range(3):
        resolve(source, alert)
        wait(minutes=2)
        alert = fire(source, service="cart")
    resolve(source, alert)
    assert alert.flapping
    assert context(alert.incident).flapping

    wait(minutes=15)
    assert current(alert).status == "investigating"
    wait(minutes=6)
    assert Incident.objects.get().last_event == "alerts_cleared"


def test_storm_does_not_delay_the_news_that_an_incident_got_worse(source):
    services = [f"service-{number}" for number in range(incident_updates.WIDE_STORM)]
    send(source, *(member(service=name) for name in services))
    more = [member(alertname="HighLatency", service=name) for name in services]
    send(source, *more, member(service=services[0], severity="critical"), triage=False)
    draining.drain()

    assert Incident.objects.get(severity="critical").service == services[0]
