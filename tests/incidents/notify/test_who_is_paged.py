import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.audit.models import AuditEntry
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from aiops.workflows.paging.calls import REVIEW
from incidents import actions
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.notify import status
from incidents.notify.announcing import page_next_level
from incidents.notify.models import Route
from incidents.notify.routing import route_for, route_to_a_person
from incidents.states import Event, Severity
from tests.support.paged_incidents import (
    PAGING,
    TRIAGED,
    change,
    move,
    open_incident,
    reasons,
    settle,
    team,
)
from tests.support.paging import make_route


def acknowledge(incident, actor):
    actions.acknowledge(incident.pk, actor=actor)
    settle()


def test_a_critical_incident_pages_its_team_before_triage(phones):
    for owner in (team(), team("other"), None):
        phones.route_to(owner)

    incident = open_incident()

    assert incident.status == "detected"
    assert [phones.pages_to(name) for name in ("shop", "other", "fallback")] == [1, 0, 0]
    assert [page.state for page in status.pages_of(incident.pk)] == ["sent"]


def test_a_warning_waits_for_triage_and_takes_the_route_for_warnings(phones):
    make_route(team(), phones.channel("pager"))
    make_route(team(), phones.channel("mail"), severity="warning")

    incident = open_incident(severity="warning")
    assert not phones.taken
    move(incident, *TRIAGED)

    assert (phones.pages_to("mail"), phones.pages_to("pager")) == (1, 0)


@pytest.mark.parametrize("owner", ["unrouted", "hollow", None])
def test_the_fallback_takes_what_no_team_route_delivers(phones, owner):
    phones.route_to(None)
    make_route(team("hollow"), [])

    open_incident(team=owner and team(owner))

    assert phones.pages_to("fallback") == 1


def test_a_repeat_notifies_nobody(phones):
    phones.route_to(team())
    incident = open_incident()

    for count in range(2, 6):
        change(incident, context={"alert_count": count, "firing_count": count}, impact=count / 5)

    assert len(phones.taken["shop"]) == 1


def test_each_affected_team_is_paged_once_and_a_shared_channel_too(phones):
    everyone = phones.channel("everyone")
    for name in ("shop", "search", "billing"):
        make_route(team(name), [phones.channel(name), everyone])
    incident = open_incident()

    for name in ("search", "billing", "shop"):
        incident.affected_teams.add(team(name))
        change(incident)

    assert [phones.pages_to(name) for name in ("shop", "search", "billing", "everyone")] == [1] * 4


def test_an_unacknowledged_page_escalates_to_the_top_and_says_so(phones, two_levels, timeline):
    incident = open_incident()

    timeline.run_for(*PAGING, minutes=9)
    assert phones.news("second") == []
    timeline.run_for(*PAGING, hours=2)

    assert phones.news("first") == ["New incident"]
    assert reasons(phones, "second") == ["Passed on"]
    assert AuditEntry.objects.filter(incident_id=incident.pk, event="levels_exhausted").count() == 1


def test_acknowledging_stops_the_escalation(phones, two_levels, timeline, responder):
    acknowledge(open_incident(), responder)

    timeline.run_for(*PAGING, hours=2)

    assert phones.news("second") == []


@pytest.mark.parametrize(
    "events",
    [
        (Event.TIMED_OUT,),
        (Event.RCA_CONFIRMED, Event.AUTONOMY_AUTO, Event.EXECUTION_FAILED),
        (Event.RCA_CONFIRMED, Event.AUTONOMY_AUTO, Event.EXECUTION_DONE, Event.VERIFY_FAILED),
    ],
    ids=lambda events: events[-1],
)
def test_a_failed_fix_or_a_time_out_rings_and_escalates_after_an_acknowledgement(
    phones, two_levels, timeline, responder, events
):
    incident = open_incident()
    acknowledge(incident, responder)

    move(incident, *TRIAGED, *events)
    timeline.run_for(*PAGING, minutes=11)

    assert phones.rings("first") == ["New incident", f"Needs a person: {events[-1].label}."]
    assert reasons(phones, "second") == ["Passed on"]
    assert incident.acknowledged_at is None


def test_a_minor_escalation_takes_the_route_for_worse_ones_if_there_is_no_other(phones):
    phones.route_to(team())
    incident = open_incident(severity="info")

    move(incident, *TRIAGED)
    assert not phones.taken
    move(incident, Event.RCA_INSUFFICIENT)

    assert reasons(phones, "shop") == ["Needs a person"]


def test_an_escalation_follows_the_incident_to_its_corrected_owner(phones, responder):
    phones.route_to(team())
    phones.route_to(team("search"))
    incident = open_incident(severity="warning")
    move(incident, Event.TIMED_OUT)

    corrections.correct(incident.pk, Field.OWNER, "search", actor=responder)
    settle()

    assert reasons(phones, "search") == ["Needs a person"]
    assert reasons(phones, "shop") == ["Needs a person", "Correction"]


def test_taking_over_pages_nobody(phones, two_levels, timeline, responder):
    incident = open_incident()

    actions.take_over(incident.pk, actor=responder)
    timeline.run_for(*PAGING, hours=1)

    assert (phones.news("first"), phones.news("second")) == (["New incident"], [])


def test_a_time_out_pages_the_next_level_and_then_the_top_again(phones, two_levels, responder):
    incident = open_incident()
    acknowledge(incident, responder)

    for _ in range(2):
        page_next_level(incident.pk, "The fix is still waiting.")
        settle()

    assert phones.news("second") == ["Passed on: The fix is still waiting."] * 2


def test_a_rise_in_severity_pages_again_once_and_one_in_impact_does_not(phones, responder):
    phones.route_to(team(), "warning")
    incident = open_incident(severity="warning", impact=0.2)
    move(incident, *TRIAGED)
    acknowledge(incident, responder)

    change(incident, impact=0.9)
    assert incident.acknowledged_at
    for severity in ("critical", "warning", "critical"):
        change(incident, severity=severity)

    assert reasons(phones, "shop") == ["New incident", "Got worse"]


def test_reaching_another_team_pages_only_that_team(phones, two_levels, timeline, responder):
    phones.route_to(team("search"))
    incident = open_incident()
    acknowledge(incident, responder)

    incident.affected_teams.add(team("search"))
    change(incident)
    timeline.run_for(*PAGING, hours=1)

    assert [len(phones.news(name)) for name in ("first", "second", "search")] == [1, 0, 1]


def test_a_correction_goes_out_only_for_what_was_announced(phones, responder):
    phones.route_to(team())
    incident = open_incident(service="checkout")
    acknowledge(incident, responder)

    corrections.correct(incident.pk, Field.SUSPECTED_CHANGE, "deploy 41", actor=responder)
    settle()
    corrections.correct(incident.pk, Field.SERVICE, "cart", actor=responder)
    settle()
    change(incident)

    assert phones.news("shop") == [
        "New incident",
        "Correction: Affected service was given as checkout; it is now cart.",
    ]
    assert incident.acknowledged_at


def test_resolving_closes_the_message_and_a_relapse_pages_anew(phones, two_levels, timeline):
    incident = open_incident()

    move(incident, *TRIAGED, Event.ALERTS_CLEARED)
    change(incident)
    timeline.run_for(*PAGING, minutes=30)
    assert phones.taken["first"][-1].json["incident"]["phase"] == "closed"
    move(incident, Event.NEW_ALERT_MERGED)

    assert reasons(phones, "first") == ["New incident", "Closed", "New incident"]
    assert phones.news("second") == []


def test_an_imported_incident_never_pages(phones):
    phones.route_to(team())
    incident = open_incident(origin="import")

    move(incident, Event.TIMED_OUT)
    page_next_level(incident.pk, "Late.")
    settle()

    assert not phones.taken


def test_with_no_route_an_escalation_is_loud_until_a_route_takes_it(phones):
    assert "no paging route" in status.nobody_would_be_paged()
    incident = open_incident(severity="warning")
    assert not status.unreached(SYSTEM)

    move(incident, Event.TIMED_OUT)
    change(incident)
    assert [row.unreached for row in status.unreached(SYSTEM)] == ["No paging route covers it."]
    assert AuditEntry.objects.filter(event="nobody_paged").count() == 1

    phones.route_to(None)
    queue.enqueue(REVIEW)
    settle()
    assert reasons(phones, "fallback") == ["Needs a person"]
    assert not status.unreached(SYSTEM)
    assert status.nobody_would_be_paged() == ""


def test_teams_that_no_route_covers_are_named(phones):
    phones.route_to(team())
    team("search")

    assert status.nobody_would_be_paged().endswith("incidents of: search, no team.")


@given(
    st.sets(st.tuples(st.sampled_from([None, 1, 2]), st.sampled_from(Severity))),
    st.sampled_from(Severity),
)
def test_a_person_is_found_whenever_the_team_or_the_fallback_has_any_route(defined, severity):
    routes = [Route(team_id=owner, min_severity=least) for owner, least in defined]

    usual, needed = route_for(routes, 1, severity), route_to_a_person(routes, 1, severity)

    assert (needed is not None) == any(owner != 2 for owner, _ in defined)
    assert needed is None or needed.team_id != 2
    assert usual is None or (usual is needed and Severity(usual.min_severity).rank <= severity.rank)
