"""A real Alertmanager posts to the webhook, and is read back."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from threading import Thread
from types import SimpleNamespace
from wsgiref.simple_server import make_server

import httpx2
import pytest
import yaml
from django.db import connection

from aiops.audit.models import AuditEntry
from aiops.connectors.health import try_connection
from aiops.connectors.models import Connection
from aiops.jobs import queue
from incidents import stages
from incidents.alerts import forwarding
from incidents.alerts.ingest import inbox, readback
from incidents.alerts.models import Alert, InhibitRule, Silence
from incidents.models import Incident
from tests.support.alerts import fire, make_source, repeat, resolve, triage_settings
from tests.support.jobs import run_jobs
from tests.support.servers import free_port, running, system_program, wait_until
from tests.support.webserver import web_server

LABELS = {"alertname": "QueueBacklog", "service": "mailer", "severity": "critical"}


def from_now(**span):
    return (datetime.now(UTC) + timedelta(**span)).isoformat()


@pytest.fixture
def web(transactional_db):
    from aiops.wsgi import application

    def serve(environ, start_response):
        with closing(connection):
            return application(environ, start_response)

    with make_server("127.0.0.1", 0, serve) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def alertmanager(web, tmp_path):
    program = system_program(
        "prometheus-alertmanager", "alertmanager", package="prometheus-alertmanager"
    )
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    server = Connection.objects.create(name="am", kind="alertmanager", config={"url": url})
    source = make_source(alertmanager=server)
    # What the source's page tells an admin to paste, with only the pace changed.
    config = yaml.safe_load(
        source.sender.configuration_for(web + source.webhook_path, source.token)
    )
    pace = {"group_wait": "0s", "group_interval": "200ms", "repeat_interval": "300ms"}
    config["route"] |= pace
    config["route"]["routes"] = [route | pace for route in config["route"].get("routes", [])]
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    argv = [
        program,
        f"--config.file={tmp_path}/config.yml",
        f"--storage.path={tmp_path}",
        f"--web.listen-address=127.0.0.1:{port}",
        "--cluster.listen-address=",
    ]
    with running(argv, tmp_path / "log", port), httpx2.Client(base_url=url, trust_env=False) as api:
        yield SimpleNamespace(api=api, source=source, connection=server)


def raise_alert(alertmanager, **times):
    sent = [{"labels": LABELS, "endsAt": from_now(hours=1)} | times]
    alertmanager.api.post("/api/v2/alerts", json=sent).raise_for_status()


def wait_for_status(status, read_back=False):
    def reached():
        if read_back:
            queue.enqueue(readback.READ_ALL)
        run_jobs(inbox.DRAIN, stages.TRIAGE, readback.READ_ALL, readback.READ_ONE)
        return list(Alert.objects.values_list("status", flat=True)) == [status]

    wait_until(reached, f"the alert to be {status}")


def test_firing_repeat_and_resolved_are_one_episode_of_one_incident(alertmanager):
    triage_settings(settle_time=timedelta(0))
    started = from_now(minutes=-1)
    raise_alert(alertmanager, startsAt=started)
    wait_for_status("firing")
    wait_until(lambda: alertmanager.source.deliveries.count() >= 3, "repeats")
    wait_for_status("firing")

    raise_alert(alertmanager, startsAt=started, endsAt=from_now(seconds=-1))
    wait_for_status("resolved")
    incident = Incident.objects.get()
    assert (incident.title, incident.last_event) == ("QueueBacklog on mailer", "alerts_cleared")


def test_alert_silenced_in_alertmanager_is_not_taken_for_recovered(alertmanager):
    triage_settings(settle_time=timedelta(0))
    assert try_connection(alertmanager.connection).ok
    raise_alert(alertmanager, startsAt=from_now(minutes=-1))
    wait_for_status("firing", read_back=True)
    silence = {
        "matchers": [{"name": "service", "value": "mail.*", "isRegex": True}],
        "startsAt": from_now(minutes=-1),
        "endsAt": from_now(hours=1),
        "createdBy": "ada",
        "comment": "Draining the queue",
    }
    made = alertmanager.api.post("/api/v2/silences", json=silence).json()["silenceID"]

    wait_for_status("silenced", read_back=True)
    copy = Silence.objects.get()
    assert (copy.matchers, copy.created_by) == ('{service=~"mail.*"}', "ada in Alertmanager")
    assert Incident.objects.get().status != "resolved"

    alertmanager.api.delete(f"/api/v2/silence/{made}").raise_for_status()
    wait_for_status("firing", read_back=True)
    wait_until(
        lambda: readback.read_back(alertmanager.source.pk) or not Silence.objects.exists(),
        "the copy to go",
    )
    assert Incident.objects.open().count() == Incident.objects.count() == 1


def test_alert_silenced_in_alertmanager_inhibits_for_as_long_as_it_is_seen(alertmanager, wait):
    InhibitRule.objects.create(
        name="r", source_matchers='alertname="QueueBacklog"', target_matchers='service="cart"'
    )
    silence = {
        "matchers": [{"name": "service", "value": "mailer", "isRegex": False}],
        "startsAt": from_now(minutes=-1),
        "endsAt": from_now(hours=1),
        "createdBy": "ada",
        "comment": "Draining the queue",
    }
    alertmanager.api.post("/api/v2/silences", json=silence).raise_for_status()
    raise_alert(alertmanager)
    readback.read_back(alertmanager.source.pk)

    assert "Inhibited by QueueBacklog" in fire(alertmanager.source, service="cart").muted_reason
    wait(minutes=4)
    assert Alert.objects.get(service="cart").incident


def test_read_back_settles_that_a_firing_after_its_resolve_was_outdated(alertmanager, wait):
    alert = fire(alertmanager.source, **LABELS)
    resolve(alertmanager.source, alert)
    repeat(alertmanager.source, alert)
    wait(minutes=5, seconds=10)
    readback.read_back(alertmanager.source.pk)
    wait(minutes=2)
    assert Alert.objects.get().status == "resolved"


def test_alert_that_alertmanager_has_forgotten_expires_early(alertmanager, wait):
    fire(alertmanager.source, **LABELS)
    readback.read_back(alertmanager.source.pk)
    wait(minutes=14)
    assert Alert.objects.get().status == "firing"
    wait(minutes=2)
    assert Alert.objects.get().status == "expired"


def test_alert_that_alertmanager_has_again_under_its_old_start_fires_again(alertmanager, timeline):
    started = from_now(minutes=-1)
    raise_alert(alertmanager, startsAt=started)
    wait_for_status("firing")
    raise_alert(alertmanager, startsAt=started, endsAt=from_now(seconds=-1))
    wait_for_status("resolved")
    raise_alert(alertmanager, startsAt=started)
    readback.read_back(alertmanager.source.pk)
    assert Alert.objects.get().status == "resolved"

    timeline.jump(minutes=6)
    readback.read_back(alertmanager.source.pk)

    assert Alert.objects.get().status == "firing"
    assert Incident.objects.get().triage.firing_count == 1


def test_a_silence_is_made_extended_and_ended_in_alertmanager(alertmanager, api, timeline):
    def live():
        run_jobs(forwarding.FORWARD)
        readback.read_back(alertmanager.source.pk)
        listed = alertmanager.api.get("/api/v2/silences").json()
        return [each for each in listed if each["status"]["state"] != "expired"]

    def hours_left(silence):
        return round((datetime.fromisoformat(silence["endsAt"]) - datetime.now(UTC)).seconds / 3600)

    writer = Connection.objects.create(
        name="am-write", kind="alertmanager", access="write", config=alertmanager.connection.config
    )
    raise_alert(alertmanager)
    wait_for_status("firing")
    made = api.post("/api/v1/silences", {"matchers": 'service=~"mail.*"', "duration": "1h"}).json()
    (first,) = live()
    wait_for_status("silenced", read_back=True)

    # As after a crash between Alertmanager's answer and the note of it.
    forwarding.request(Silence.objects.get())
    assert [each["id"] for each in live()] == [first["id"]]
    api.post(f"/api/v1/silences/{made['id']}/extend", {"duration": "2h"})
    assert [(each["id"], hours_left(each)) for each in live()] == [(first["id"], 3)]

    with web_server(lambda request: (503, "Starting")) as down:
        Connection.objects.filter(pk=writer.pk).update(config={"url": down.url})
        api.post(f"/api/v1/silences/{made['id']}/end")
        assert len(live()) == 1
    assert "503" in Silence.objects.get().forwarding_error
    writer.save()
    timeline.jump(seconds=61)
    assert live() == []
    assert Silence.objects.get().forwarding_error == ""
    wait_for_status("firing", read_back=True)

    api.post(f"/api/v1/incidents/{Incident.objects.get().pk}/silence")
    assert {each["name"]: each["value"] for each in live()[0]["matchers"]} == LABELS
    api.post(f"/api/v1/silences/{Silence.objects.latest('pk').pk}/end")

    theirs = {"matchers": first["matchers"], "createdBy": "cy", "comment": "Made there"}
    theirs |= {"startsAt": from_now(), "endsAt": from_now(hours=1)}
    alertmanager.api.post("/api/v2/silences", json=theirs).raise_for_status()
    live()
    copy = Silence.objects.exclude(external_id="").get()
    api.post(f"/api/v1/silences/{copy.pk}/extend", {"duration": "1h"})
    readback.read_back(alertmanager.source.pk)
    assert [(each["id"], hours_left(each)) for each in live()] == [(copy.external_id, 2)]
    api.post(f"/api/v1/silences/{copy.pk}/end")
    assert live() == []


@pytest.fixture
def forwarded(alertmanager, api):
    """Makes a silence here, and gives what Alertmanager has made of it."""
    Connection.objects.create(
        name="am-write", kind="alertmanager", access="write", config=alertmanager.connection.config
    )

    def make(matchers):
        api.post("/api/v1/silences", {"matchers": matchers, "duration": "1h"})
        run_jobs(forwarding.FORWARD)
        return alertmanager.api.get("/api/v2/silences").json()[0]

    return make


def test_a_silence_that_is_expired_in_alertmanager_ends_here(alertmanager, forwarded):
    there = forwarded("service=mailer")
    edited = there | {"matchers": [there["matchers"][0] | {"value": "mail"}]}
    replacement = alertmanager.api.post("/api/v2/silences", json=edited).json()["silenceID"]
    readback.read_back(alertmanager.source.pk)
    assert Silence.objects.get().state == "active"

    alertmanager.api.delete(f"/api/v2/silence/{replacement}").raise_for_status()
    readback.read_back(alertmanager.source.pk)

    assert Silence.objects.get().state == "ended"
    assert AuditEntry.objects.get(event="silence_ended").actor == "Alertmanager"


def test_a_silence_spares_in_alertmanager_what_it_spares_here(alertmanager, forwarded):
    forwarded("alertname=QueueBacklog, severity!=critical")
    for severity in ("page", "warning"):
        raise_alert(alertmanager, labels=LABELS | {"severity": severity})

    alerts = alertmanager.api.get("/api/v2/alerts").json()

    silenced = {each["labels"]["severity"]: bool(each["status"]["silencedBy"]) for each in alerts}
    assert silenced == {"page": False, "warning": True}
