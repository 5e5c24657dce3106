import re

import pytest

from aiops.audit.models import AuditEntry
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Alert, Source
from tests.support.jobs import run_jobs
from tests.support.payloads import sample
from tests.support.people import make_user

SOURCES = "/admin/alerts/source/"


def token_on(response):
    assert "no-store" in response["Cache-Control"]
    return re.search(r'id="token"[^>]*>(\w+)<', response.text)[1]


def add(root, kind):
    form = {"name": "prod", "kind": kind, "environment": "production"}
    token = token_on(root.post(f"{SOURCES}add/", form))
    return f"{SOURCES}{Source.objects.get().pk}/", token


def deliver(client, body, token):
    headers = {"Authorization": f"Bearer {token}"}
    return client.post("/api/v1/ingest/prod", body, "application/json", headers=headers).status_code


def save(root, page, **changes):
    form = root.get(f"{page}change/").context["adminform"].form
    values = {field.name: field.value() for field in form if field.value() is not None}
    return root.post(f"{page}change/", values | changes)


def test_a_token_is_shown_once_and_a_new_one_ends_it(root):
    page, old = add(root, "alertmanager")
    body = sample("alertmanager/firing.json")
    assert deliver(root, body, old) == 202
    assert old not in root.get(f"{page}change/").text
    assert root.get(f"{page}rotate/").status_code == 405

    new = token_on(root.post(f"{page}rotate/"))

    assert (deliver(root, body, old), deliver(root, body, new)) == (401, 202)
    assert "prod" in root.get(SOURCES).text


def test_a_signing_secret_is_kept_until_removed_and_never_shown(root):
    page, token = add(root, "grafana")
    body = sample("grafana/firing.json")

    save(root, page, signing_secret="hunter2")
    save(root, page, environment="staging")

    assert deliver(root, body, token) == 401
    assert "hunter2" not in root.get(f"{page}change/").text + str([*AuditEntry.objects.values()])
    save(root, page, remove_signing_secret="on")
    assert deliver(root, body, token) == 202


def test_a_misspelt_mapping_is_not_saved(root):
    page, _ = add(root, "alertmanager")
    assert "servise" in str(save(root, page, label_mapping='{"servise": "a"}').context["errors"])
    assert Source.objects.get().label_mapping == {}


def test_deliveries_show_a_refusals_reason_and_the_subscription_link(root):
    page, token = add(root, "cloudwatch")
    link = "https://sns.eu-west-1.amazonaws.com/?Action=ConfirmSubscription"
    deliver(root, {"Type": "Notification", "Message": "Hello"}, token)
    deliver(root, {"Type": "SubscriptionConfirmation", "SubscribeURL": link}, token)

    shown = root.get(f"{page}change/").text

    assert "not a CloudWatch alarm" in shown
    assert f'href="{link}"' in shown


def test_the_test_button_opens_an_incident_that_is_never_remediated(root):
    page, _ = add(root, "datadog")
    root.post(f"{page}test/")
    run_jobs(inbox.DRAIN)
    alert = Alert.objects.get()
    assert alert.incident
    assert alert.about_monitoring


@pytest.mark.parametrize("button", ["rotate", "test", "preview"])
def test_the_buttons_are_for_admins(root, button):
    page, _ = add(root, "generic")
    root.force_login(make_user("rita"))
    assert "login" in root.post(f"{page}{button}/").url
