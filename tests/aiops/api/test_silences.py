import pytest

from aiops.audit.models import AuditEntry
from aiops.core.roles import Role
from incidents.alerts import sweeping
from incidents.alerts.models import Silence
from incidents.catalog.models import Service
from tests.support.alerts import fire
from tests.support.console import ApiClient
from tests.support.jobs import run_jobs
from tests.support.paged_incidents import alerting, settle, team
from tests.support.people import make_user

URL = "/api/v1/silences"


def make(api, matchers="service=cart", duration="1h"):
    return api.post(URL, {"matchers": matchers, "duration": duration, "comment": "Upgrade"})


@pytest.mark.parametrize(
    "matchers",
    [
        'service="cart"',
        ["service=cart"],
        {"service": "cart"},
        [{"name": "service", "value": "cart"}],
        [{"name": "service", "value": "ca.t", "isRegex": True, "isEqual": True}],
    ],
)
def test_a_silence_mutes_until_it_is_ended(api, source, matchers):
    made = make(api, matchers).json()
    alert = fire(source, service="cart")
    assert alert.incident is None
    assert [row["id"] for row in api.get(URL).json()["results"]] == [made["id"]]

    for _ in range(2):
        assert api.post(f"{URL}/{made['id']}/end").status_code == 200
    sweeping.sweep()

    alert.refresh_from_db()
    assert alert.incident
    assert api.get(URL).json()["results"] == []
    assert api.get(f"{URL}?ended=true").json()["results"][0]["state"] == "ended"
    events = AuditEntry.objects.filter(object_type="alerts.silence").order_by("pk")
    assert [entry.event for entry in events] == ["silenced", "silence_ended"]


def test_ending_a_silence_lets_the_route_go_on(api, source, phones, timeline):
    phones.route_to(team())
    incident = alerting(source).incident
    api.post(f"/api/v1/incidents/{incident.pk}/silence")
    timeline.jump(minutes=11)
    settle()
    assert len(phones.rings("shop")) == 1

    api.post(f"{URL}/{Silence.objects.get().pk}/end")
    run_jobs(sweeping.SWEEP)
    settle()

    assert len(phones.rings("shop")) == 2


def test_extending_moves_the_end_and_keeps_to_the_limit(api, timeline):
    extend = f"{URL}/{make(api).json()['id']}/extend"

    assert api.post(extend, {"duration": "30d"}).status_code == 400
    assert api.post(extend, {"duration": "2h"}).status_code == 200

    timeline.jump(minutes=179)
    assert Silence.objects.get().state == "active"
    timeline.jump(minutes=2)
    assert api.post(extend).status_code == 409


@pytest.mark.parametrize(
    ("matchers", "duration", "said"),
    [
        ("{}", "1h", "nearly everything"),
        ('service=~".*"', "1h", "nearly everything"),
        ("service=~(", "1h", "RE2"),
        ("cart", "1h", "Expected"),
        ("a=b\0", "1h", "matchers"),
        (5, "1h", "matchers"),
        ([{"name": "a", "value": "b", "is_equal": False}], "1h", "matchers"),
        ("a=b", "31d", "30 days"),
        ("a=b", "soon", "duration"),
    ],
)
def test_bad_input_is_refused_with_its_cause(api, matchers, duration, said):
    reply = make(api, matchers, duration)

    assert (reply.status_code, Silence.objects.count()) == (400, 0)
    assert said in reply.text


def test_the_preview_lists_what_would_be_silenced(api, console, source):
    fire(source, service="cart")
    fire(source, service="cart", alertname="<b>Down", severity="critical")
    fire(source, service="search")

    found = api.post(f"{URL}/preview", {"matchers": "service=cart"}).json()
    page = console.post("/silences/preview/", {"matchers": "service=cart"})

    assert (found["count"], found["critical"], found["alerts"][0]["name"]) == (2, 1, "<b>Down")
    assert "It matches 2 firing alerts." in page.text
    assert "&lt;b&gt;Down" in page.text
    assert "RE2" in console.post("/silences/preview/", {"matchers": "a=~("}).text
    assert not Silence.objects.exists()


def test_a_confined_responder_silences_only_their_teams(api, source):
    Service.objects.create(name="cart", team=team())
    Service.objects.create(name="ledger", team=team("pay"))
    theirs = ApiClient(Role.RESPONDER, make_user("bo", teams=[team()]))
    fire(source, service="cart"), fire(source, service="ledger")
    hidden = make(api, "service=ledger").json()["id"]
    shared = make(api, "alertname=HighErrorRate").json()["id"]

    for wider in ("service=ledger", "alertname=Down", "service=~cart|ledger", "team=pay"):
        assert make(theirs, wider).status_code == 403
    own = make(theirs).json()["id"]

    assert [row["id"] for row in theirs.get(URL).json()["results"]] == [own, shared]
    ends = [theirs.post(f"{URL}/{pk}/end").status_code for pk in (hidden, shared, own)]
    assert ends == [404, 403, 200]
    assert theirs.post(f"{URL}/preview", {"matchers": "severity=warning"}).json()["count"] == 1


def test_a_copy_from_alertmanager_needs_a_write_connection_to_be_ended(api, source):
    pk = make(api).json()["id"]
    Silence.objects.update(source=source, external_id="abc")

    reply = api.post(f"{URL}/{pk}/end")

    assert reply.status_code == 409
    assert "write connection" in reply.text


def test_the_console_makes_lists_extends_and_ends_one(console):
    typed = {"matchers": "service=cart", "duration": "1h", "comment": "Upgrade"}
    page = console.post("/silences/new/", typed, follow=True)
    url = Silence.objects.get().get_absolute_url()
    assert "It matches no alert" in page.text

    assert "Upgrade" in console.post(f"{url}extend/", {"duration": "1h"}, follow=True).text
    assert "Nothing is silenced" in console.post(f"{url}end/", follow=True).text
