"""Schedules in a file, in the API and as calendars."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest
from django.test import Client

from aiops.audit.models import AuditEntry
from aiops.config.apply import apply_document
from aiops.config.export import export_configuration
from aiops.connectors.icalendar import events_in
from aiops.core import clock, yamlfile
from aiops.core.roles import SYSTEM, Role
from aiops.workflows.paging import gaps
from incidents.catalog.models import Team
from incidents.notify.models import Channel
from incidents.oncall import feeds
from incidents.oncall.models import Override, Schedule
from learning import notices
from learning.models import Notice
from tests.support.console import ApiClient, logged_in
from tests.support.jobs import run_jobs
from tests.support.oncall import configure, make_people, rota, route
from tests.support.people import make_user
from tests.support.webserver import web_server

SITE = b"""
channels:
  - {name: ada-phone, kind: apprise, user: ada, secrets: {url: "${env:ADA_PUSH}"}}
schedules:
  - name: primary
    time_zone: Europe/Berlin
    rotations:
      - {users: [ada, bo], starts_at: "2031-01-06T09:00+01:00", shift: 7d}
      - {users: [cy], starts_at: 2031-03-24 00:00, restrictions: [sat 22:00-06:00]}
routes:
  - name: fallback
    levels:
      - {schedules: [primary], wait: 10m}
      - {users: [cy]}
"""
PRIMARY = "/api/v1/schedules/primary"


@pytest.fixture
def people(phones, monkeypatch, timeline):
    """It is Tuesday, 25 March 2031, in Bo's week. The clocks go forward on Sunday."""
    timeline.offset = datetime(2031, 3, 25, 12, tzinfo=UTC) - clock.now()
    people = make_people(phones, "ada", "bo", "cy")
    monkeypatch.setenv("ADA_PUSH", phones.url.replace("http", "json"))
    apply_document(yamlfile.load(SITE, "site.yaml"), actor=SYSTEM)
    return people


def shifts(api, days=7):
    found = api.get(f"{PRIMARY}/shifts", {"since": "2031-03-26T00:00Z", "days": days}).json()
    return [(shift["starts_at"][5:16], *shift["users"]) for shift in found]


def cover(user, start="2031-03-27T10:00Z", end="2031-03-27T12:00Z"):
    return {"user": user, "starts_at": start, "ends_at": end}


WEEK = [("03-26T00:00", "bo"), ("03-29T21:00", "cy"), ("03-30T04:00", "bo"), ("03-31T07:00", "ada")]


def test_a_file_sets_who_is_on_call_and_its_export_changes_nothing(people, api):
    assert shifts(api) == WEEK
    api.post(f"{PRIMARY}/overrides", cover("cy"))
    exported = export_configuration()

    assert configure(**exported).changes == []
    assert apply_document(yamlfile.load(SITE, "site.yaml"), actor=SYSTEM).changes == []
    before = shifts(api)
    configure(routes=[{"name": "fallback", "delete": True}])
    configure(schedules=[{"name": "primary", "delete": True}])
    configure(**exported)
    assert shifts(api) == before != WEEK


@pytest.mark.parametrize(
    ("rotation", "cause"),
    [
        ({"users": ["ada", "nobody"]}, r"rotations\[0\].users: there is no user called 'nobody'"),
        ({"users": []}, "needs at least one user"),
        ({"starts_at": None}, "starts_at: required"),
        ({"shift": "0s"}, "shift: "),
        ({"ends_at": "2001-01-01T00:00Z"}, "must end after it starts"),
        ({"time_zone": "Mars/Olympus"}, "not a time zone"),
        ({"restrictions": ["nights"]}, "mon-fri 18:00-09:00"),
        ({"shifts": "1d"}, "did you mean shift"),
    ],
)
def test_a_wrong_rotation_is_refused_with_its_cause(people, api, rotation, cause):
    wrong = rota("primary", "ada")
    wrong["rotations"][0] |= rotation

    with pytest.raises(yamlfile.FileError, match=cause):
        configure(schedules=[wrong])
    assert shifts(api) == WEEK


def test_an_admin_sets_schedules_and_routes_through_the_api(people):
    admin, rotation = ApiClient(), {"users": ["cy", "ada"], "starts_at": "2031-03-20T08:00"}
    saved = admin.put(PRIMARY, {"time_zone": "Asia/Tokyo", "rotations": [rotation]})
    assert saved.json()["rotations"][0]["starts_at"] == "2031-03-19T23:00:00Z"
    assert shifts(admin) == [("03-26T00:00", "cy"), ("03-26T23:00", "ada")]
    assert "still used by the level fallback, level 1" in admin.delete(PRIMARY).text

    levels = admin.put("/api/v1/routes/fallback", {"levels": [{"users": ["bo"]}]}).json()["levels"]
    assert levels == [{"schedules": [], "users": ["bo"], "channels": [], "wait": "10m"}]
    assert admin.delete(PRIMARY).status_code == 204
    entries = AuditEntry.objects.filter(object_type="oncall.schedule").order_by("pk")
    assert [entry.event for entry in entries] == ["created", "changed", "deleted"]


def test_a_responder_overrides_alone_and_can_take_it_back(people, timeline):
    api = ApiClient(Role.RESPONDER, people[2])
    made, again = (api.post(f"{PRIMARY}/overrides", cover("cy")) for _ in range(2))
    assert (made.status_code, made.json()) == (201, again.json())
    assert shifts(api, 2) == [WEEK[0], ("03-27T10:00", "cy"), ("03-27T12:00", "bo")]

    timeline.jump(hours=47)
    assert api.delete(f"{PRIMARY}/overrides/{made.json()['id']}").status_code == 204
    assert shifts(api, 2) == [WEEK[0], ("03-27T10:00", "cy"), ("03-27T11:00", "bo")]
    entries = AuditEntry.objects.filter(object_type="oncall.override")
    assert [entry.actor.split()[0] for entry in entries] == ["cy", "cy"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (cover("nobody"), "no user called"),
        (cover("gone"), "deactivated"),
        (cover("cy", end="2031-03-27T10:00Z"), "must end after it starts"),
        (cover("cy", "2031-01-01T00:00Z", "2031-01-02T00:00Z"), "is over"),
        (cover("cy", end="2041-01-01T00:00Z"), "at most a year"),
        (cover("cy", start="2031-03-27T10:00"), "timezone"),
    ],
)
def test_a_wrong_override_is_refused_with_its_cause(people, api, body, cause):
    type(people[0]).objects.create(username="gone", is_active=False)
    refused = api.post(f"{PRIMARY}/overrides", body)

    assert (refused.status_code, cause in refused.text) == (400, True), refused.text
    assert not Override.objects.exists()


def test_a_swap_exchanges_two_shifts_and_is_undone_as_a_whole(people, api):
    swap = {"user": "cy", "at": "2031-03-30T00:00Z", "other_user": "bo"}
    assert api.post(f"{PRIMARY}/swaps", swap | {"other_at": "2031-04-01T00:00Z"}).status_code == 409
    first, _second = api.post(f"{PRIMARY}/swaps", swap | {"other_at": "2031-03-27T00:00Z"}).json()

    assert shifts(api) == [("03-26T00:00", "cy"), ("03-29T21:00", "bo"), *WEEK[2:]]
    api.delete(f"{PRIMARY}/overrides/{first['id']}")
    assert shifts(api) == WEEK


def test_somebody_confined_sees_and_changes_only_their_teams_schedules(people):
    shop, bank = (Team.objects.create(name=name) for name in ("shop", "bank"))
    api = ApiClient(Role.RESPONDER, make_user("di", teams=[shop]))
    make_user("ed", teams=[bank])
    configure(schedules=[rota(name, "ada", team=name) for name in ("shop", "bank")])

    def override(name, user="di"):
        return api.post(f"/api/v1/schedules/{name}/overrides", cover(user)).status_code

    assert [override(name) for name in ("shop", "primary", "bank")] == [201, 403, 404]
    assert override("shop", "ed") == 400
    assert "bank" not in api.get("/api/v1/on-call").text + api.get("/api/v1/schedules").text
    assert api.get("/api/v1/calendar?schedule=bank").status_code == 404
    configure(routes=[route("shop", {"schedules": ["primary", "bank"]}, team="shop")])
    assert [override(name) for name in ("primary", "bank")] == [201, 403]


def test_gaps_and_people_who_cannot_be_paged_are_flagged_beforehand(people, api):
    ada, _bo, cy = people
    assert api.get("/api/v1/on-call").json()["schedules"][0]["flags"] == []
    Channel.objects.filter(user=ada).update(failing_since=clock.now())
    cy.channels.all().delete()
    Schedule.objects.get().rotations.update(ends_at="2031-04-02T00:00Z")

    seen = api.get("/api/v1/on-call").json()
    [primary] = seen["schedules"]
    assert (primary["now"]["users"], primary["next"]["users"]) == (["bo"], ["cy"])
    assert [(flag["starts_at"][5:16], flag["text"]) for flag in primary["flags"]] == [
        ("03-29T21:00", "cy has no channel."),
        ("03-31T07:00", "Every channel of ada is failing."),
        ("04-02T00:00", "Nobody is on call."),
    ]
    assert [flag["where"] for flag in seen["route_flags"]] == ["fallback"]
    assert "aiops_oncall_warnings 4.0" in api.get("/metrics").text
    assert "cy has no channel." in logged_in(ada).get("/").text


def test_whoever_can_mend_it_is_told_by_day_and_again_when_near(people, phones, timeline):
    def told():
        phones.taken.clear()
        gaps.warn()
        run_jobs(notices.SEND)
        return {name: sent.body.decode() for name, [sent] in phones.taken.items()}

    Channel.objects.filter(name="ada-phone").delete()
    assert told() == {}
    Schedule.objects.get().rotations.update(ends_at="2031-03-28T00:00Z")
    # No admin has a channel, so it goes to those who can make an override.
    assert told().keys() == {"ada", "bo", "cy"}
    assert told() == {}

    make_people(phones, "root", role=Role.ADMIN)
    timeline.jump(days=2, hours=-10)
    assert told() == {}
    timeline.jump(hours=6)
    [(name, text)] = told().items()
    assert name == "root" and "primary: Nobody is on call. (2031-03-28 00:00 UTC)" in text

    Channel.objects.filter(name="cy").update(failing_since=clock.now())
    assert "fallback: Every channel of cy is failing." in told()["root"]


def test_a_notice_that_waits_is_not_sent_to_somebody_deactivated(people, phones):
    [root] = make_people(phones, "root", role=Role.ADMIN)
    Schedule.objects.get().rotations.all().delete()
    gaps.warn()
    assert root.channels.filter(pk__in=Notice.objects.values("channel")).exists()
    root.is_active = False
    root.save()
    run_jobs(notices.SEND)
    assert not phones.taken


def test_a_failure_does_not_tell_a_persons_secret_topic(people, phones, monkeypatch):
    phones.refusing[""] = 500, "no"
    monkeypatch.setenv("ADA_PUSH", phones.url.replace("http", "ntfy") + "/Ada-9f3k?mode=private")
    apply_document(yamlfile.load(SITE, "site.yaml"), actor=SYSTEM)
    channel = Channel.objects.get(name="ada-phone")

    answer = ApiClient(user=people[0]).post(f"/api/v1/my/channels/{channel.pk}/test", {})

    channel.refresh_from_db()
    assert b"Ada-9f3k" in phones.refused[0].body and "500" in channel.last_error
    assert "9f3k" not in channel.last_error + answer.text


def test_a_calendar_app_follows_ones_shifts_at_an_address_that_opens_nothing_else(people):
    console, now = logged_in(people[2]), clock.now()

    def address():
        shown = console.post("/on-call/subscribe/").text
        return unescape(re.search(r"<code>http://[^/]*(.*?)</code>", shown)[1])

    old, own = address(), address()
    body = Client().get(own, headers={"Accept": "text/calendar"}).content
    events = events_in(body, now, now + timedelta(days=14), UTC)

    assert [(f"{it.start:%d %H}", f"{it.end:%d %H}", it.summary) for it in events] == [
        ("29 21", "30 04", "On call: cy (primary)"),
        ("05 20", "06 04", "On call: cy (primary)"),
    ]
    assert Client().get(old).status_code == 401
    holder = Client(headers={"Authorization": f"Bearer {own.partition('=')[2]}"})
    assert holder.get("/api/v1/incidents").status_code == 403
    full_token = ApiClient(user=people[2]).defaults["HTTP_AUTHORIZATION"].split()[1]
    assert Client().get(f"/api/v1/calendar?token={full_token}").status_code == 401


def event(uid, *lines):
    return ["BEGIN:VEVENT", f"UID:{uid}", *lines, "END:VEVENT"]


BERLIN = "TZID=Europe/Berlin"
OUTSIDE = [
    # As PagerDuty writes it.
    *event(
        *(1, "DTSTART:20310326T000000Z", "DTEND:20310327T000000Z"),
        *("SUMMARY:On Call - A. Lovelace - Primary", "ATTENDEE:Ada@example.org"),
    ),
    # As Google Calendar does: daily at nine, one day left out and one given to somebody else.
    *event(
        *(2, f"DTSTART;{BERLIN}:20310328T090000", f"DTEND;{BERLIN}:20310328T170000", "SUMMARY:bo"),
        *("RRULE:FREQ=DAILY;COUNT=3", f"EXDATE;{BERLIN}:20310329T090000"),
    ),
    *event(
        *(2, f"RECURRENCE-ID;{BERLIN}:20310328T090000", "SUMMARY:On-call: @cy"),
        *(f"DTSTART;{BERLIN}:20310328T090000", f"DTEND;{BERLIN}:20310328T170000"),
    ),
    *event(3, "DTSTART;VALUE=DATE:20310401", r"SUMMARY:ada\, Bo"),
    *event(4, "DTSTART;VALUE=DATE:20310331", "SUMMARY:cy", "STATUS:CANCELLED"),
    *event(5, "DTSTART;VALUE=DATE:20310331", "SUMMARY:Zed"),
]


def test_a_schedule_follows_an_outside_calendar_and_outlives_its_failure(people, api):
    people[0].email = "ada@example.org"
    people[0].save()
    answers = [(200, "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *OUTSIDE, "END:VCALENDAR"]))]
    expected = [
        *[("03-26T00:00", "ada"), ("03-27T00:00",), ("03-28T08:00", "cy"), ("03-28T16:00",)],
        *[("03-30T07:00", "bo"), ("03-30T15:00",), ("03-31T22:00", "ada", "bo"), ("04-01T22:00",)],
    ]
    with web_server(lambda _: answers[-1]) as server:
        secrets = {"url": f"{server.url}/private-key.ics"}
        configure(
            connections=[{"name": "google", "kind": "icalendar", "secrets": secrets}],
            schedules=[{"name": "primary", "feed": "google", "rotations": []}],
        )
        run_jobs(feeds.READ)
        assert shifts(api) == expected
        assert api.get(PRIMARY).json()["feed_problem"].endswith("events of its feed: Zed")

        for broken in [(500, ""), (200, "<html>Log in</html>"), (200, answers[0][1][:200])]:
            answers.append(broken)
            feeds.read_all()
            run_jobs(feeds.READ)
            seen = api.get("/api/v1/on-call").text
            assert shifts(api) == expected
            assert ("cannot be read" in seen, "private-key" in seen) == (True, False)
