import base64
import hmac
import json
import zlib

import pytest
from click.testing import CliRunner
from django.db import OperationalError, connection

from aiops.audit.models import AuditEntry
from aiops.cli import main
from aiops.core import clock
from aiops.core.roles import SYSTEM
from aiops.jobs.queue import Queue
from aiops.jobs.runner import run_due
from incidents.alerts.ingest import draining, inbox, webhook
from incidents.alerts.ingest.sources import rotate_token
from incidents.alerts.models import Alert, Delivery, Source
from incidents.alerts.triage import store
from incidents.models import Incident
from tests.support.alerts import fire, make_source, member, post, send, triage_settings
from tests.support.jobs import run_jobs
from tests.support.paths import WIRE
from tests.support.servers import free_port

PAYLOADS = WIRE / "payloads"
BODY = (PAYLOADS / "alertmanager/firing.json").read_bytes()


def cause(response):
    return json.loads(response.content)["error"]


def test_source_add_prints_a_token_that_works(db):
    result = CliRunner().invoke(main, ["source", "add", "main", "--kind", "alertmanager"])
    source = Source.objects.get()
    source.token = result.output.splitlines()[-1]

    assert post(source, BODY).status_code == 202
    again = CliRunner().invoke(main, ["source", "add", "main", "--kind", "grafana"])
    assert again.exit_code == 1
    assert "already exists" in again.output


@pytest.mark.parametrize("suffix", ["", "/"])
def test_acknowledged_alerts_are_pending_until_triaged(source, suffix):
    assert post(source, BODY, suffix).status_code == 202
    assert (inbox.inbox_pending(), Alert.objects.count()) == (1, 0)

    # All that the scheduler runs while the broker is down.
    run_due(Queue.TRIAGE, urgent_only=True)

    assert inbox.inbox_pending() == 0
    assert Alert.objects.get().incident.status == "triaging"
    assert source.deliveries.get().outcome == "stored"


def test_token_is_taken_as_a_basic_password(source):
    login = base64.b64encode(f"anyone:{source.token}".encode()).decode()
    assert post(source, BODY, Authorization=f"Basic {login}").status_code == 202


@pytest.mark.parametrize("header", ["", "Bearer", "Bearer wrong", "Basic !!!", "Bearer é"])
def test_wrong_token_is_challenged_and_stores_nothing(source, header):
    response = post(source, BODY, Authorization=header)

    assert response.status_code == 401
    assert response["WWW-Authenticate"].startswith("Basic")
    assert inbox.inbox_pending() == 0
    assert "token" in source.deliveries.get(outcome="refused").note


def test_token_in_the_url_needs_the_source_to_allow_it(source):
    def attempt():
        return post(source, BODY, f"?token={source.token}", Authorization="")

    assert "does not allow" in cause(attempt())
    Source.objects.update(allow_url_token=True)
    assert attempt().status_code == 202


def test_old_token_and_disabled_source_stop_working_at_once(source):
    assert post(source, BODY).status_code == 202
    new_token = rotate_token(source, actor=SYSTEM)
    assert post(source, BODY).status_code == 401

    source.token = new_token
    assert post(source, BODY).status_code == 202
    Source.objects.update(enabled=False)
    assert post(source, BODY).status_code == 403


def test_signing_source_takes_only_signed_bodies(db):
    source = make_source("grafana", "grafana")
    source.set_secrets({"signing_secret": "shared"})
    source.save()
    body = (PAYLOADS / "grafana/firing.json").read_bytes()
    signed = {"X-Grafana-Alerting-Signature": hmac.digest(b"shared", body, "sha256").hex()}

    assert post(source, body).status_code == 401
    assert post(source, body + b" ", **signed).status_code == 401
    assert post(source, body, **signed).status_code == 202


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        (b"", 400, "JSON"),
        (b'{"alerts": [', 400, "JSON"),
        (b"[" * 100_000, 400, "recursion"),
        (b'{"alerts": [{"status": "firing"}]}', 400, "alerts.0.labels"),
        (b" " * (webhook.LARGEST_BODY + 1), 413, "16 MB"),
    ],
    ids=["empty", "cut", "deep", "no labels", "huge"],
)
def test_bad_body_is_refused_with_its_cause(source, body, status, named):
    response = post(source, body)

    assert response.status_code == status
    assert named in cause(response)
    assert list(source.deliveries.values_list("outcome", "note")) == [("refused", cause(response))]


def test_wrong_address_or_method_is_never_a_success_or_a_redirect(source):
    assert post(source, b"", method="GET").status_code == 405
    assert post(source, BODY, "/api/v2/alerts").status_code == 404
    assert post(source, BODY, "-other").status_code == 404
    assert post(source, BODY, "%00").status_code == 404


def test_only_the_latest_deliveries_are_kept(source):
    for _ in range(inbox.KEPT_DELIVERIES + 3):
        post(source, b"{")
        post(source, BODY)
    run_jobs(inbox.DRAIN)

    for outcome in ("refused", "stored"):
        assert source.deliveries.filter(outcome=outcome).count() == inbox.KEPT_DELIVERIES


def test_full_inbox_answers_503_until_it_is_drained(source, monkeypatch):
    monkeypatch.setattr(webhook, "RECOUNT_SECONDS", 0)
    triage_settings(inbox_limit=2)
    send(source, member(service="a"), member(service="b"), triage=False)

    assert post(source, BODY).status_code == 503
    run_jobs(inbox.DRAIN)
    assert post(source, BODY).status_code == 202


@pytest.mark.django_db(transaction=True)
def test_database_trouble_is_503_and_a_restart_loses_nothing(source, monkeypatch):
    with pytest.raises(OperationalError), connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pg_backend_pid())")
    assert post(source, BODY).status_code == 202

    connection.close()
    with monkeypatch.context() as patch:
        patch.setitem(connection.settings_dict, "PORT", free_port())
        response = post(source, BODY)
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert inbox.inbox_pending() == 1


def test_secrets_in_alert_text_are_stored_nowhere(source):
    text = "cannot reach postgres://app:hunter2@db/shop"
    alert = fire(source, service="cart", dsn=text, db_pass="hunter2", annotations={"summary": text})

    stored = [list(model.objects.values()) for model in (Alert, Incident, AuditEntry)]
    assert "hunter2" not in str(stored)
    assert "postgres://app" in alert.incident.description


def test_odd_text_survives_storage(source):
    text = 'tab\t "quote" back\\slash \\N new\nline 磁盘 %s'
    alert = fire(source, service=text, annotations={"summary": text})

    assert (alert.service, alert.labels["service"], alert.summary) == (text, text, text)


def test_poisonous_delivery_is_set_aside_shown_and_can_be_retried(source, monkeypatch):
    real_row = store._row

    def choke(episode):
        if episode.envelope.name == "Poison":
            raise ValueError("cannot digest this")
        return real_row(episode)

    for name in ("Before", "Poison", "After"):
        send(source, member(alertname=name, service=name), triage=False)
    with monkeypatch.context() as patch:
        patch.setattr(store, "_row", choke)
        run_jobs(inbox.DRAIN)

    def firing():
        return set(Alert.objects.filter(status="firing").values_list("name", flat=True))

    assert firing() == {"Before", "After", draining.SET_ASIDE}
    assert Incident.objects.get(title=draining.SET_ASIDE).severity == "critical"
    delivery = Delivery.objects.get(outcome="set_aside")
    assert "cannot digest this" in delivery.note

    draining.retry(delivery, actor=SYSTEM)
    run_jobs(inbox.DRAIN)
    assert firing() == {"Before", "After", "Poison"}


def test_one_sources_storm_does_not_hold_up_another(source, monkeypatch):
    monkeypatch.setattr(inbox, "BATCH_ALERTS", 20)
    now = clock.now()
    for first in range(0, 100, 10):
        storm = [member(starts_at=now, service="noisy", n=n) for n in range(first, first + 10)]
        send(source, *storm, triage=False)
    send(make_source("quiet"), member(service="payments"), triage=False)

    draining.drain()

    assert Alert.objects.get(service="payments").incident
    assert Alert.objects.count() < 100
    run_jobs(inbox.DRAIN)
    assert Alert.objects.count() == 101


def test_a_delivery_that_the_first_release_left_in_the_inbox_is_applied(source):
    envelope = {"fingerprint": "f", "firing": True, "name": "Old", "severity": "critical"}
    envelope |= {"starts_at": "2026-01-01T00:00:00.5Z", "ends_at": None, "lease_until": None}
    envelope |= {"labels": {"service": "cart"}, "resource": {"service": "cart", "host": ""}}
    payload = zlib.compress(json.dumps([envelope]).encode())
    source.deliveries.create(
        received_at=clock.now(), outcome="pending", alert_count=1, payload=payload
    )
    draining.drain()

    alert = Alert.objects.get()
    assert (alert.incident.title, alert.environment) == ("Old on cart", "production")
    assert alert.starts_at.isoformat() == "2026-01-01T00:00:00.500000+00:00"
