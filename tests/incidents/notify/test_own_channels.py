"""The channels that people add themselves, and the link that their pages carry."""

import re

import pytest
from django.test import Client

from aiops.audit.models import AuditEntry
from aiops.commands.own_channels import MOST_TESTS
from aiops.core.errors import RefusedError
from aiops.core.roles import SYSTEM, Role
from aiops.workflows.investigation.merging import merge_by_hand
from incidents.notify.models import Channel, Message
from incidents.notify.own_addresses import check_own_address
from tests.support.console import ApiClient, logged_in
from tests.support.oncall import configure, route
from tests.support.paged_incidents import open_incident, settle
from tests.support.people import make_user

MINE = "/api/v1/my/channels"
HOSTS = "ntfy.sh push.example.org:8443"


@pytest.mark.parametrize(
    "url",
    [
        "ntfy://my-topic?priority=max",
        "pover://user@token?priority=2&sound=siren",
        "tgram://123456789:abcdefg_hijklmnop/12345",
        "gotifys://push.example.org:8443/token",
    ],
)
def test_the_usual_push_services_need_no_admin(url):
    assert check_own_address(url, HOSTS) == url.partition(":")[0]


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("json://inside.example.org/admin", "must first add inside.example.org"),
        ("gotifys://push.example.org:9000/token", "must first add push.example.org:9000"),
        ("ntfy://inside.example.org/topic", "must first add inside.example.org"),
        ("ntfy://ntfy.sh:pw@inside.example.org/topic", "must first add inside.example.org"),
        ("syslog://", "one Apprise address"),
        ("dbus://x", "of this kind"),
        ("https://inside.example.org/", "of this kind"),
        ("mailto://user:pw@gmail.com?smtp=inside.example.org", "of this kind"),
        ("ntfy://topic?mode=private", "other parameters"),
        ("discord://1/token?template=notes.json", "other parameters"),
        ("ntfy://topic?priority=1;mode=private", "one Apprise address"),
        ("ntfy://topic?%6dode=private", "one Apprise address"),
        ("ntfy://topic, json://inside.example.org", "one Apprise address"),
        ("ntfy://topic/json://inside.example.org", "one Apprise address"),
    ],
)
def test_an_address_that_could_reach_the_server_or_its_network_needs_an_admin(url, cause):
    """Nothing is sent here: the address is only read."""
    with pytest.raises(RefusedError, match=cause):
        check_own_address(url, HOSTS)


@pytest.fixture
def ada(phones):
    """She has added a push channel, on a server that an admin allows."""
    user, host = make_user("ada"), phones.url.removeprefix("http://")
    user.api, push = ApiClient(Role.RESPONDER, user), {"kind": "apprise"}
    push["address"] = f"json://{host}/secret-topic"
    assert user.api.post(MINE, push).status_code == 400
    configure(
        settings={"paging": {"personal_hosts": host}}, routes=[route("all", {"users": ["ada"]})]
    )
    user.push = f"{MINE}/{user.api.post(MINE, push).json()['id']}"
    return user


def test_a_person_orders_and_tests_their_channels(ada, phones, twilio):
    call = ada.api.post(MINE, {"kind": "voice", "address": "+49 30 123456", "after": "5m"}).json()
    ada.api.patch(ada.push, {"after": "1m"}, "application/json")
    for url in (ada.push, f"{MINE}/{call['id']}"):
        assert ada.api.post(f"{url}/test").json()["last_sent_at"]

    assert "Test page" in phones.taken["secret-topic"][0].json["title"]
    assert [number for number, _ in twilio.calls] == ["+4930123456"]
    listed, profile = ada.api.get(MINE), logged_in(ada).get("/profile/").text
    assert [(it["name"], it["after"]) for it in listed.json()["results"]] == [
        ("ada-voice", "5m"),
        ("ada-json", "1m"),
    ]
    assert profile.index("ada-json") < profile.index("ada-voice")
    trail = AuditEntry.objects.filter(object_type="notify.channel").order_by("pk")
    assert [it.event for it in trail] == ["created", "created", "changed", "tested", "tested"]
    assert "secret-topic" not in listed.text + profile + str(list(trail.values()))


def test_nobody_else_touches_them_and_tests_are_limited(ada):
    other = ApiClient(Role.APPROVER, make_user("bo", Role.APPROVER))
    tries = [other.post(f"{ada.push}/test"), other.delete(ada.push)]
    assert [each.status_code for each in tries] == [404, 404]

    tests = [ada.api.post(f"{ada.push}/test").status_code for _ in range(MOST_TESTS + 1)]
    assert tests == [200] * MOST_TESTS + [409]
    assert ada.api.delete(ada.push).status_code == 204
    assert not Channel.objects.exists()


def link_in(phones):
    return re.match(r"http://[^/]*(\S+)", phones.taken["secret-topic"][0].json["message"])[1]


def test_the_link_acknowledges_with_one_tap_and_a_preview_changes_nothing(ada, phones):
    incident, phone = open_incident(), Client(enforce_csrf_checks=True)
    link, entries = link_in(phones), AuditEntry.objects.count()
    phone.head(link)
    shown = phone.get(link).text
    assert phone.post(link).status_code == 403
    incident.refresh_from_db()
    assert (incident.acknowledged_at, AuditEntry.objects.count()) == (None, entries)
    assert incident.title in shown

    form = {"csrfmiddlewaretoken": re.search(r'token" value="(\w+)', shown)[1]}
    assert "Acknowledged by ada" in phone.post(link, form, follow=True).text
    assert "/login/" in phone.get(incident.get_absolute_url()).url
    assert logged_in(ada).get(link).url == incident.get_absolute_url()
    assert link.partition("-")[2] not in str(list(Message.objects.values()))


@pytest.mark.parametrize("why", ["altered", "a day old", "deactivated", "new password", "confined"])
def test_a_link_that_is_no_longer_good_leads_to_the_login(ada, phones, timeline, client, why):
    incident = open_incident()
    link = link_in(phones) + ("0" if why == "altered" else "")
    timeline.jump(hours=25 if why == "a day old" else 23)
    ada.is_active, ada.profile.confined = why != "deactivated", why == "confined"
    if why == "new password":
        ada.set_password("another")
    ada.save()
    ada.profile.save()

    assert client.post(link, follow=True).request["PATH_INFO"] == "/login/"
    incident.refresh_from_db()
    assert incident.acknowledged_at is None


def test_the_link_follows_a_merge(ada, phones, client):
    survivor = open_incident("The cause", severity="warning")
    merge_by_hand(open_incident().pk, survivor.pk, actor=SYSTEM)
    settle()
    client.post(link_in(phones))

    survivor.refresh_from_db()
    assert survivor.acknowledged_at
