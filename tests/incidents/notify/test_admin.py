import pytest

from aiops.audit.models import AuditEntry
from aiops.core.roles import Role
from incidents.notify.models import Channel, Route
from tests.support.paged_incidents import open_incident, team
from tests.support.paging import SIGNING_SECRET
from tests.support.people import make_user

CHANNELS = "/admin/notify/channel/"
TEST_BUTTON = {"notify_channel_save_and_test": ""}


@pytest.fixture(autouse=True)
def signed_in(db, client):
    client.force_login(make_user("root", Role.ADMIN))


def test_secrets_are_encrypted_never_shown_and_kept_when_left_empty(client, phones):
    url, form = f"{phones.url}/hook/private-path", {"name": "hook", "kind": "webhook"}
    client.post(f"{CHANNELS}add/", form | {"url": url, "signing_secret": SIGNING_SECRET})
    page = f"{CHANNELS}{Channel.objects.get().pk}/change/"

    client.post(page, form | {"signing_secret": "another-sixteen-characters"})

    channel = Channel.objects.get()
    assert channel.secrets() == {"url": url, "signing_secret": "another-sixteen-characters"}
    assert AuditEntry.objects.filter(event="secrets_changed").count() == 1
    visible = (
        f"{client.get(page).text} {channel.encrypted_secrets} {[*AuditEntry.objects.values()]}"
    )
    assert "private-path" not in visible
    assert "sixteen-characters" not in visible


@pytest.mark.django_db(transaction=True)
def test_the_test_button_sends_a_page_and_reports_a_failure(client, phones):
    page = f"{CHANNELS}{phones.channel('hook').pk}/change/"
    form = {"name": "hook", "kind": "webhook"} | TEST_BUTTON
    assert next(iter(TEST_BUTTON)) in client.get(page).text

    assert "hook took the test page" in client.post(page, form, follow=True).text
    assert phones.news("hook") == ["root is testing the channel hook."]
    assert phones.taken["hook"][0].json["page"]

    phones.refusing["hook"] = 404, {}
    assert "hook failed" in client.post(page, form, follow=True).text
    assert "HTTP 404" in Channel.objects.get().last_error


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"kind": "apprise", "url": "carrier-pigeon://typed-secret"}, "does not understand"),
        ({"kind": "pagerduty", "routing_key": "typed-secret"}, "routing_key"),
        ({"kind": "pagerduty", "routing_key": "k" * 32, "address": "nowhere"}, "valid URL"),
        ({"kind": "webhook", "url": "typed-secret"}, "signing_secret: Field required"),
        ({"kind": "chat", "address": "C1"}, "needs the app"),
        ({"kind": "heartbeat", "address": "https://example.com"}, "in the secret"),
        ({"kind": "smoke"}, "valid choice"),
    ],
)
def test_a_channel_that_could_not_work_is_refused_with_the_cause(client, form, cause):
    answer = client.post(f"{CHANNELS}add/", {"name": "bad"} | form).text

    assert cause in answer
    assert "typed-secret" not in answer
    assert not Channel.objects.exists()


def test_a_channel_that_has_sent_pages_can_be_deleted(client, phones):
    phones.route_to(team())
    open_incident()

    client.post(f"{CHANNELS}{Channel.objects.get().pk}/delete/", {"post": "yes"})

    assert not Channel.objects.exists()
    assert "no paging route" in client.get("/admin/notify/route/").text


def test_a_route_made_in_the_admin_pages(client, phones):
    form = {"name": "shop", "team": team().pk, "min_severity": "critical"}
    form |= {"levels-TOTAL_FORMS": 1, "levels-INITIAL_FORMS": 0, "levels-0-number": 1}
    form |= {"levels-0-wait": "00:05:00", "levels-0-channels": phones.channel("shop").pk}

    client.post("/admin/notify/route/add/", form)
    assert "already exists" in client.post("/admin/notify/route/add/", form).text
    open_incident()

    assert (Route.objects.count(), phones.pages_to("shop")) == (1, 1)
    assert "no fallback route" in client.get("/admin/notify/route/").text
    for model in ("channel", "page", "knownissue", "chatidentity", "pagingsettings"):
        assert client.get(f"/admin/notify/{model}/", follow=True).status_code == 200
