"""Reports, merges and splits."""

import pytest

from aiops.accounts.access import actor_for
from aiops.commands import INCIDENT_COMMANDS
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.roles import Role
from incidents import actions
from incidents.alerts.ingest.reports import report_incident
from incidents.alerts.models import Alert
from incidents.alerts.triage.regrouping import merge, split
from incidents.catalog.models import Service, Team
from incidents.models import Incident
from incidents.states import Event
from tests.support.alerts import fire
from tests.support.people import make_user
from tests.support.triage import A_FIX, assert_counts_are_true, calls, context, current, move


def test_report_opens_an_incident_that_alerts_then_join(source, wait, responder):
    team = Team.objects.create(name="shop")
    Service.objects.create(name="cart", team=team)
    incident = report_incident(
        "Carts empty themselves", actor=responder, service="cart", severity="critical"
    )
    assert (incident.origin, incident.severity, incident.team) == ("manual", "critical", team)

    alert = fire(source, service="cart")
    wait(seconds=30)
    assert alert.incident == incident
    assert (current(alert).title, current(alert).status) == (incident.title, "investigating")


def test_report_ends_with_its_incident_and_not_before(wait, responder):
    incident = report_incident("Mail is slow", actor=responder)
    wait(days=3)
    assert Alert.objects.get().firing

    actions.resolve(incident.pk, actor=responder)
    wait(minutes=7)
    wait(minutes=7)
    assert (Alert.objects.get().status, Incident.objects.get().status) == ("resolved", "resolved")


def test_a_reopened_report_stands_until_a_person_or_a_fix_ends_it(wait, responder):
    incident = report_incident("Mail is slow", actor=responder)
    actions.resolve(incident.pk, actor=responder)
    wait(minutes=7)

    INCIDENT_COMMANDS["reopen"].parse({}).run(incident.pk, responder)
    actions.retry(incident.pk, actor=responder)
    wait(minutes=6)
    wait(minutes=6)

    assert (Alert.objects.get().status, Incident.objects.get().status) == (
        "firing",
        "investigating",
    )
    assert_counts_are_true()


def test_reports_that_name_no_service_stay_apart(responder):
    assert report_incident("One", actor=responder) != report_incident("Two", actor=responder)


def test_report_is_refused_with_the_cause_and_stores_nothing(responder):
    ours, theirs = (Team.objects.create(name=name) for name in ("ours", "theirs"))
    Service.objects.create(name="ledger", team=theirs)
    confined = actor_for(make_user("confined", teams=[ours]))

    with pytest.raises(ForbiddenError, match="responder"):
        report_incident("Down", actor=actor_for(make_user("viewer", Role.VIEWER)))
    with pytest.raises(ForbiddenError, match="another team"):
        report_incident("Down", actor=confined, service="ledger")
    with pytest.raises(RefusedError, match="title is empty"):
        report_incident(" \n", actor=responder)
    assert not Alert.objects.exists()
    assert report_incident("Down", actor=confined).team == ours


def test_a_report_is_no_way_into_an_incident_that_a_label_gave_to_another_team(source):
    ours, theirs = (Team.objects.create(name=name) for name in ("ours", "theirs"))
    incident = fire(source, service="ledger", team="theirs").incident

    with pytest.raises(ForbiddenError, match="another team"):
        report_incident("Down", actor=actor_for(make_user("ola", teams=[ours])), service="ledger")
    member = actor_for(make_user("tim", teams=[theirs]))
    assert report_incident("Down", actor=member, service="ledger") == incident
    assert list(incident.affected_teams.all()) == [theirs]


def test_merge_moves_the_alerts_and_what_later_ones_would_join(source, responder):
    kept, gone = fire(source, service="cart"), fire(source, service="mail", severity="critical")
    survivor = merge(gone.incident_id, kept.incident_id, actor=responder)

    absorbed = Incident.objects.get(pk=gone.incident_id)
    assert (absorbed.last_event, absorbed.merged_into) == ("merged_away", survivor)
    assert (survivor.severity, context(survivor).services) == ("critical", ["cart", "mail"])
    assert fire(source, alertname="Other", service="mail").incident == survivor
    assert_counts_are_true()


def test_merge_cannot_hide_a_fix_that_is_under_way_or_has_failed(source, wait, responder):
    kept, fixed = fire(source, service="cart"), fire(source, service="mail")
    wait(seconds=30)
    move(fixed.incident, *A_FIX[:2])
    with pytest.raises(ConflictError, match="under way"):
        merge(fixed.incident_id, kept.incident_id, actor=responder)

    move(fixed.incident, Event.EXECUTION_FAILED)
    merge(fixed.incident_id, kept.incident_id, actor=responder)
    assert current(kept).needs_person


def test_merge_needs_access_to_both(source):
    team = Team.objects.create(name="shop")
    ours, theirs = fire(source, service="cart", team="shop"), fire(source, service="ledger")
    confined = actor_for(make_user("confined", teams=[team]))
    for pair in [(ours, theirs), (theirs, ours)]:
        with pytest.raises(ForbiddenError):
            merge(*(alert.incident_id for alert in pair), actor=confined)


def test_split_holds_for_later_episodes_and_alerts(source, responder):
    calls("cart db")
    cart = fire(source, service="cart")
    superseded, _ = fire(source, service="db"), fire(source, service="db")

    new = split(cart.incident_id, [superseded.pk], actor=responder)

    assert (new.service, new.alerts.count(), current(cart).service) == ("db", 2, "cart")
    assert fire(source, service="db").incident == new
    assert fire(source, alertname="SlowQueries", service="db").incident == new
    assert Incident.objects.open().count() == 2
    assert_counts_are_true()


def test_split_takes_some_but_not_all_of_the_incidents_own_alerts(source, responder):
    own, foreign = fire(source, service="cart"), fire(source, service="mail")
    for chosen in ([], [foreign.pk], [own.pk]):
        with pytest.raises(RefusedError):
            split(own.incident_id, chosen, actor=responder)
