"""Levels that name people and schedules, and each person's own order of channels."""

from datetime import timedelta

import pytest

from aiops.audit.models import AuditEntry
from aiops.core.roles import SYSTEM
from aiops.workflows.investigation.merging import merge_by_hand
from incidents import actions
from incidents.notify import status
from incidents.notify.announcing import NOBODY_ON_CALL, page_next_level
from incidents.notify.models import Channel
from incidents.states import Event
from tests.support.alerts import resolve
from tests.support.oncall import configure, make_people, own_channel, rota, route
from tests.support.paged_incidents import (
    TRIAGED,
    alerting,
    change,
    move,
    open_incident,
    settle,
    team,
)
from tests.support.people import make_user

PRIMARY, CY = {"schedules": ["primary"]}, {"users": ["cy"]}
DOWN = 503, ""


@pytest.fixture
def people(phones):
    """Ada is on call for another three minutes, then Bo. Cy is the second level."""
    team()
    ada, bo, cy = make_people(phones, "ada", "bo", "cy")
    configure(
        schedules=[rota("primary", "ada", "bo", began=timedelta(days=1, minutes=-3))],
        routes=[route("shop", PRIMARY, CY, team="shop")],
    )
    return ada, bo, cy


@pytest.fixture
def rung(phones):
    return lambda: {name: n for name in list(phones.taken) if (n := len(phones.rings(name)))}


def acknowledge(incident):
    actions.acknowledge(incident.pk, actor=SYSTEM)
    settle()


def test_the_route_repeats_with_whoever_is_on_call_by_then(people, source, wait, rung):
    alerting(source)
    assert rung() == {"ada": 1}
    wait(minutes=11)
    assert rung() == {"ada": 1, "cy": 1}
    wait(minutes=10)
    assert rung() == {"ada": 1, "cy": 1, "bo": 1}


def test_a_hand_over_rings_nobody_for_a_fault_that_has_rung(people, wait, rung):
    incident = open_incident()
    acknowledge(incident)
    wait(minutes=5)
    move(incident, Event.RCA_INSUFFICIENT)
    wait(minutes=15)

    assert rung() == {"ada": 1}


def test_a_rise_after_a_hand_over_rings_the_new_person_only(people, wait, rung):
    configure(routes=[{"name": "shop", "min_severity": "warning"}])
    incident = open_incident(severity="warning")
    move(incident, *TRIAGED)
    acknowledge(incident)
    wait(minutes=5)
    change(incident, severity="critical")

    assert rung() == {"ada": 1, "bo": 1}


def test_later_channels_ring_in_their_order_until_somebody_acknowledges(people, phones, wait, rung):
    own_channel(phones, people[0], "sms", 2)
    own_channel(phones, people[0], "call", 5)
    incident = open_incident()
    wait(seconds=110)
    assert rung() == {"ada": 1}
    wait(minutes=1)
    assert rung() == {"ada": 1, "sms": 1}
    acknowledge(incident)
    wait(minutes=15)
    assert rung() == {"ada": 1, "sms": 1}


def test_no_later_channel_rings_once_the_alert_has_recovered(people, phones, source, wait, rung):
    own_channel(phones, people[0], "call", 2)
    resolve(source, alerting(source))
    wait(minutes=4)

    assert rung() == {"ada": 1}


def test_a_short_wait_still_gets_to_the_last_channel(people, phones, source, wait, rung):
    own_channel(phones, people[2], "call", 5)
    configure(routes=[route("shop", CY | {"wait": "2m"})])
    alerting(source)
    wait(seconds=330)

    assert rung() == {"cy": 3, "call": 1}


def test_a_failing_channel_leads_to_the_persons_next_one_at_once(people, phones, rung):
    own_channel(phones, people[0], "call", 5)
    phones.refusing["ada"] = DOWN
    open_incident()

    assert rung() == {"call": 1}
    assert not status.unreached(SYSTEM)


def test_a_failed_page_is_not_sent_after_the_acknowledgement(people, phones, wait, rung):
    phones.refusing["ada"] = DOWN
    acknowledge(open_incident())
    phones.refusing.clear()
    wait(minutes=3)

    assert rung() == {"cy": 1}


@pytest.mark.parametrize("why", ["gap", "no channel", "deactivated", "failing", "other team"])
@pytest.mark.parametrize("room", [False, True])
def test_a_level_that_wakes_nobody_falls_to_the_next_at_once(people, phones, rung, why, room):
    ada = people[0]
    if room:
        configure(routes=[route("shop", PRIMARY | {"channels": [phones.channel("room").name]}, CY)])
    if why == "gap":
        configure(schedules=[rota("primary", "ada", began=timedelta(hours=-1))])
    elif why == "no channel":
        ada.channels.all().delete()
    elif why == "deactivated":
        ada.is_active = False
        ada.save()
    elif why == "failing":
        phones.refusing["ada"] = DOWN
    else:
        ada.profile.confined = True
        ada.profile.save()
    open_incident()

    assert rung() == {"cy": 1} | ({"room": 1} if room else {})
    assert AuditEntry.objects.filter(event__in=["level_vacant", "page_failed"]).count() == 1


def test_somebody_deactivated_after_the_page_hears_no_more(people, phones, wait, rung):
    own_channel(phones, people[0], "call", 2)
    incident = open_incident()
    people[0].is_active = False
    people[0].save()
    wait(minutes=3)
    actions.resolve(incident.pk, actor=SYSTEM)
    settle()

    assert rung() == {"ada": 1, "cy": 1}
    assert len(phones.taken["ada"]) == 1


@pytest.fixture
def gap(people):
    """The team's only level has nobody for five minutes."""
    configure(
        schedules=[rota("primary", "ada", began=timedelta(minutes=-5))],
        routes=[route("shop", PRIMARY)],
    )


def test_a_route_with_nobody_falls_back_and_an_acknowledgement_stands(gap, wait, rung):
    configure(routes=[route("fallback", CY, {"users": ["bo"]})])
    incident = open_incident()
    assert rung() == {"cy": 1}
    page_next_level(incident.pk, "Nobody has decided.")
    settle()
    acknowledge(incident)
    wait(minutes=7)
    change(incident, title="Another title")

    assert rung() == {"cy": 1, "bo": 1}


def test_a_gap_does_not_wake_the_fallback_for_a_warning(gap, wait, rung):
    configure(routes=[{"name": "shop", "min_severity": "warning"}, route("fallback", CY)])
    move(open_incident(severity="warning"), *TRIAGED)
    assert rung() == {}
    wait(minutes=7)
    assert rung() == {"ada": 1}


def test_with_nobody_at_all_it_is_shown_and_the_next_shift_is_paged(gap, wait, rung):
    open_incident()
    assert [told.unreached for told in status.unreached(SYSTEM)] == [NOBODY_ON_CALL]
    wait(minutes=7)

    assert rung() == {"ada": 1}
    assert not status.unreached(SYSTEM)


def test_a_person_on_two_routes_rings_as_if_on_one(people, phones, source, wait, rung):
    own_channel(phones, people[2], "call", 5)
    team("bank")
    configure(routes=[route("shop", CY), route("bank", CY, team="bank")])
    incident = alerting(source).incident
    wait(minutes=3)
    incident.affected_teams.add(team("bank"))
    change(incident, title="Both teams")
    wait(minutes=6)
    assert rung() == {"cy": 1, "call": 1}
    wait(minutes=10)
    assert rung() == {"cy": 2, "call": 2}


def test_a_merge_does_not_begin_a_persons_channels_again(people, phones, wait, rung):
    own_channel(phones, people[0], "call", 2)
    survivor = open_incident("Slow", severity="warning")
    merge_by_hand(open_incident().pk, survivor.pk, actor=SYSTEM)
    settle()
    assert rung() == {"ada": 1}
    wait(minutes=3)
    assert rung() == {"ada": 1, "call": 1}


def by_phone(kind, number, **more):
    through = {"connection": "twilio", "user": "di", "address": number}
    return {"name": kind, "kind": kind} | through | more


def test_a_text_and_then_a_call_go_through_twilio(twilio, wait):
    make_user("di")
    configure(
        channels=[
            by_phone("sms", "+49 151 1234-5678"),
            by_phone("voice", "+4930123456", after="5m"),
        ],
        routes=[route("fallback", {"users": ["di"]})],
    )
    title = "Down</Say><Dial>+1900555</Dial>\x01" + "&" * 200
    incident = open_incident(title)
    assert twilio.calls == []
    wait(minutes=6)
    actions.resolve(incident.pk, actor=SYSTEM)
    settle()

    [(number, twiml)] = twilio.calls
    assert number == "+4930123456"
    assert [verb.tag for verb in twiml.iter()] == ["Response", "Say"]
    assert "Down</Say><Dial>" in twiml[0].text
    assert [(to, body.split()[0]) for to, body in twilio.texts] == [
        ("+4915112345678", "[critical]"),
        ("+4915112345678", "[resolved]"),
    ]


def test_a_call_that_twilio_refuses_says_why_and_falls_to_the_next_level(twilio, people, rung):
    make_user("di")
    configure(
        channels=[by_phone("voice", twilio.INVALID)], routes=[route("shop", {"users": ["di"]}, CY)]
    )
    open_incident()

    assert rung() == {"cy": 1}
    assert "Invalid 'To' Phone Number (error 21211)" in Channel.objects.get(name="voice").last_error
