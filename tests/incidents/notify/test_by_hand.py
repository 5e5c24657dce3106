"""Assigning, paging somebody, snoozing, the hand-over, and what all the pages add up to."""

from datetime import UTC, timedelta

import pytest

from aiops.accounts.access import actor_for
from aiops.accounts.models import Preferences
from aiops.core import clock
from aiops.core.roles import SYSTEM, Role
from aiops.queries.figures import figures
from aiops.queries.paging_load import Firings, PersonLoad, advice_on
from aiops.workflows.investigation.merging import merge_by_hand
from aiops.workflows.paging import handover
from incidents.notify.by_hand import awaits_answer
from incidents.states import Event
from learning import notices
from tests.support.alerts import fire, resolve
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs
from tests.support.oncall import configure, make_people, own_channel, rota, route
from tests.support.paged_incidents import (
    PAGING,
    TRIAGED,
    alerting,
    change,
    move,
    open_incident,
    settle,
    team,
)
from tests.support.paging import make_channel, make_route
from tests.support.people import make_user


@pytest.fixture
def ada(phones):
    """She is the only one on the route."""
    user, _bo = make_people(phones, "ada", "bo")
    configure(routes=[route("fallback", {"users": ["ada"]}, min_severity="warning")])
    return user


@pytest.fixture
def do(ada):
    client = ApiClient(Role.RESPONDER, ada)

    def command(incident, name, **body):
        reply = client.post(f"/api/v1/incidents/{incident.pk}/{name}", body)
        settle()
        return reply

    return command


def test_assigning_pages_the_assignee_once_and_never_oneself(do, phones):
    incident = open_incident()
    do(incident, "assign", user="ada")
    do(incident, "acknowledge")

    for _ in range(2):
        assert do(incident, "assign", user="bo", note="Your deploy").json()["assignee"] == "bo"

    assert [len(phones.rings(name)) for name in ("ada", "bo")] == [1, 1]
    assert "assigned it to you. Your deploy" in phones.rings("bo")[0]
    assert do(incident, "assign").json()["assignee"] is None


@pytest.mark.parametrize("first", ["acknowledge", "silence"])
def test_a_person_who_is_called_in_is_rung_on_each_channel(do, phones, source, timeline, first):
    cy = make_people(phones, "cy")[0]
    own_channel(phones, cy, "cy-call", minutes=5)
    incident = alerting(source).incident
    do(incident, first)

    do(incident, "page-somebody", user="cy", note="Is the ledger yours?")
    timeline.run_for(*PAGING, minutes=30)

    assert [len(phones.rings(name)) for name in ("ada", "cy", "cy-call")] == [1, 1, 1]
    assert "Is the ledger yours?" in phones.rings("cy-call")[0]


@pytest.mark.parametrize("answer", [None, "acknowledge", "snooze", "take-over"])
def test_only_their_own_answer_stops_the_pages_of_somebody_called_in(
    do, phones, source, timeline, answer
):
    cy = make_people(phones, "cy")[0]
    own_channel(phones, cy, "cy-call", minutes=5)
    incident = alerting(source).incident
    move(incident, *TRIAGED[incident.status == "triaging" :])
    do(incident, "page-somebody", user="cy")
    do(incident, "acknowledge")
    incident.refresh_from_db()
    assert awaits_answer(incident, actor_for(cy))
    assert not awaits_answer(incident, SYSTEM)

    if answer:
        reply = ApiClient(Role.RESPONDER, cy).post(f"/api/v1/incidents/{incident.pk}/{answer}")
        assert reply.status_code == 200
    timeline.run_for(*PAGING, minutes=30)

    assert [len(phones.rings(name)) for name in ("ada", "cy", "cy-call")] == [1, 1, not answer]


def test_an_acknowledgement_does_not_withdraw_the_page_of_somebody_called_in(ada, do, phones):
    incident = open_incident()
    ApiClient(Role.RESPONDER, ada).post(f"/api/v1/incidents/{incident.pk}/assign", {"user": "bo"})

    do(incident, "acknowledge")

    assert len(phones.rings("bo")) == 1


def test_a_team_that_is_paged_sees_the_incident_from_then_on(do, phones, source):
    dba = make_people(phones, "dba", teams=[team("data")])[0]
    configure(routes=[route("data", {"users": ["dba"]}, team="data")])
    incident = alerting(source).incident
    assert "Page their team" in do(incident, "page-somebody", user="dba").text

    do(incident, "page-somebody", team="data", note="Locks pile up")
    assert alerting(source, alertname="Slow").incident == incident

    assert ["Locks pile up" in news for news in phones.rings("dba")] == [True]
    assert ApiClient(user=dba).get(f"/api/v1/incidents/{incident.pk}").status_code == 200


@pytest.mark.parametrize("answer", [None, "member", "for all"])
def test_a_team_that_is_paged_is_not_acknowledged_by_others(do, phones, timeline, answer):
    dba, _lead = make_people(phones, "dba", "lead", teams=[team("data")])
    configure(routes=[route("data", {"users": ["dba"]}, {"users": ["lead"]}, team="data")])
    incident = open_incident()
    do(incident, "page-somebody", team="data")

    do(incident, "acknowledge")
    if answer == "member":
        ApiClient(Role.RESPONDER, dba).post(f"/api/v1/incidents/{incident.pk}/acknowledge", {})
    elif answer:
        assert do(incident, "acknowledge-for-all").status_code == 200
    timeline.run_for(*PAGING, minutes=11)

    assert [len(phones.rings(name)) for name in ("ada", "dba", "lead")] == [1, 1, not answer]


def test_pagerduty_is_acknowledged_while_another_team_has_yet_to_answer(do, phones):
    make_people(phones, "dba", teams=[team("data")])
    configure(routes=[route("data", {"users": ["dba"]}, team="data")])
    address = f"{phones.url}/pd"
    make_route(team(), make_channel("pd", "pagerduty", address=address, routing_key="R0" * 16))
    incident = open_incident()
    do(incident, "page-somebody", team="data")

    do(incident, "acknowledge")

    assert [it.json["event_action"] for it in phones.taken["pd"]] == ["trigger", "acknowledge"]


def test_a_page_that_could_reach_nobody_is_refused(do):
    incident = open_incident()
    make_user("mute"), make_user("reader", Role.VIEWER)

    for body, said in [
        ({}, "either"),
        ({"user": "mute"}, "no channel"),
        ({"user": "reader"}, "not an active responder"),
        ({"user": "ghost"}, "no user"),
        ({"team": "shop"}, "no paging route"),
        ({"team": "ghosts"}, "no team"),
    ]:
        reply = do(incident, "page-somebody", **body)
        assert (reply.status_code, said in reply.text) == (400, True), reply.text


def test_a_snooze_is_quiet_and_then_rings_again(do, phones, source, timeline):
    incident = alerting(source).incident
    do(incident, "snooze", duration="30m")
    do(incident, "snooze", duration="1h")

    move(incident, Event.TIMED_OUT)
    timeline.run_for(*PAGING, minutes=59)
    assert len(phones.rings("ada")) == 1
    timeline.run_for(*PAGING, minutes=2)

    assert phones.rings("ada")[1:] == ["Still open: The snooze is over."]
    incident.refresh_from_db()
    assert incident.awaits_acknowledgement


@pytest.mark.parametrize("ending", ["worse", "resolve", "take-over", "recovered"])
def test_a_snooze_that_was_overtaken_does_not_ring(do, phones, source, timeline, ending):
    alert = alerting(source, severity="warning")
    move(incident := alert.incident, *TRIAGED[alert.incident.status == "triaging" :])
    do(incident, "snooze", duration="1h")
    if ending == "worse":
        change(incident, severity="critical")
        do(incident, "acknowledge")
    elif ending == "recovered":
        resolve(source, alert)
    else:
        do(incident, ending)

    timeline.run_for(*PAGING, hours=2)

    assert len(phones.rings("ada")) == 1 + (ending == "worse")


def test_a_merge_does_not_turn_a_snooze_into_silence_for_good(do, phones, timeline):
    absorbed, survivor = open_incident(), open_incident("Cart is failing")
    for incident in (absorbed, survivor):
        move(incident, *TRIAGED)
    do(absorbed, "snooze", duration="1h")
    merge_by_hand(absorbed.pk, survivor.pk, actor=SYSTEM)

    timeline.run_for(*PAGING, minutes=61)

    assert "Still open: The snooze is over." in phones.rings("ada")


def test_the_hand_over_is_shown_and_is_sent_once_as_a_shift_starts(do, api, phones, root, timeline):
    configure(schedules=[rota("primary", "ada", "bo", began=timedelta(hours=23))])
    waiting, later = open_incident("Checkout is failing"), open_incident("Disk fills")
    do(later, "snooze", duration="5h")
    for title, days in (("Add a limit", 1), ("Rewrite it", 60)):
        due_on = str((clock.now() + timedelta(days)).date())
        do(waiting, "add-follow-up", title=title, owner="bo", due_on=due_on)
    api.post("/api/v1/silences", {"matchers": "service=cart", "duration": "5h"})

    for _ in range(8):
        handover.send_due()
        run_jobs(notices.SEND)
        timeline.jump(minutes=25)

    (sent,) = [request.json for request in phones.taken["bo"]]
    assert not sent["page"]
    assert sent["incident"]["status"] == "Open: 1. Snoozed: 1. Silences: 1. Due: 1."
    assert "Disk fills" in sent["incident"]["sections"]["Snoozed"]
    assert not any("shift" in request.json["incident"]["title"] for request in phones.taken["ada"])
    page = root.get("/on-call/hand-over/").text
    assert all(text in page for text in ("Checkout is", "Disk fills", "cart", "Add a limit"))
    assert "Rewrite it" not in page
    outsider = ApiClient(user=make_user("eve", teams=[team("pay")]))
    assert not any(outsider.get("/api/v1/hand-over").json().values())
    assert api.get("/api/v1/hand-over").json()["snoozed"][0]["id"] == later.pk


@pytest.mark.parametrize("kinds", [["voice", "sms"], ["voice"]])
def test_somebody_with_only_a_phone_gets_the_hand_over_as_a_text_if_they_can(twilio, kinds):
    make_user("cy")
    own = {"user": "cy", "connection": "twilio", "address": "+4915112345678"}
    channels = [own | {"name": kind, "kind": kind} for kind in kinds]
    configure(channels=channels, schedules=[rota("primary", "cy", began=timedelta(minutes=1))])

    handover.send_due()
    run_jobs(notices.SEND)

    (said,) = [text for _, text in twilio.texts] + [call[0].text for _, call in twilio.calls]
    assert "Your shift in primary has started" in said
    assert "Open: 0." in said
    assert bool(twilio.texts) == ("sms" in kinds)


def test_time_to_acknowledge_is_from_the_first_page_to_the_first_answer(do, timeline):
    incident = open_incident(severity="warning")
    timeline.jump(minutes=5)
    move(incident, *TRIAGED)
    timeline.jump(minutes=2)
    do(incident, "acknowledge")
    timeline.jump(minutes=30)
    change(incident, severity="critical")
    do(incident, "acknowledge")
    do(open_incident("Seen before it paged", severity="warning"), "acknowledge")

    found = figures(SYSTEM, 7).to_acknowledge

    assert (found.median.seconds // 60, found.incidents) == (2, 1)


def test_pages_are_counted_once_a_person_and_at_night_on_their_clock(do, ada, phones, timeline):
    Preferences.objects.create(user=ada, time_zone="Asia/Tokyo")
    own_channel(phones, ada, "ada-call", minutes=1)
    # 03:00 in Tokyo, and then 11:00 and 19:00.
    timeline.jump(hours=(18 - clock.now().astimezone(UTC).hour) % 24)
    for _ in range(3):
        incident = open_incident()
        timeline.run_for(*PAGING, minutes=2)
        do(incident, "resolve")
        timeline.jump(hours=8)

    assert len(phones.rings("ada-call")) == 3
    assert figures(SYSTEM, 7).people == [PersonLoad("ada", pages=3, at_night=1, incidents=3)]


def test_a_noisy_rule_comes_with_what_would_quieten_it(ada, api, root, source, timeline):
    for service in ("cart", "search", "mail"):
        alert = alerting(source, service, alertname="Blip")
        timeline.jump(seconds=200)
        resolve(source, alert)
        move(alert.incident, Event.ALERTS_CLEARED)
        timeline.jump(hours=1)
    fire(source, alertname="Once", service="db")

    (rule,) = api.get("/api/v1/insights").json()["noisy_rules"]

    assert (rule["name"], rule["incidents"], rule["pages"]) == ("Blip", 3, 3)
    assert "In 3 of 3 incidents it recovered by itself within 4 min" in rule["advice"]
    assert "<code>for</code>" in root.get("/insights/").text


@pytest.mark.parametrize(
    ("firings", "said"),
    [
        ([Firings(5, 4, None, False)], "keep_firing_for"),
        ([Firings(1, 0, timedelta(hours=2), True)] * 3, "threshold"),
        ([Firings(40, 0, None, False)], "40 alerts an incident"),
        ([Firings(1, 0, timedelta(minutes=2), False)] * 3, "runbook"),
    ],
)
def test_the_advice_fits_the_pattern(firings, said):
    assert said in advice_on(firings)
