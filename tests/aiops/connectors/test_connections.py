import json

import pytest
from django.core.exceptions import ValidationError

from aiops.audit.models import AuditEntry
from aiops.connectors import health, prometheus_replies, sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.roles import Role
from aiops.integrations.http.probes import Http
from aiops.jobs.models import Job
from aiops.jobs.queue import Queue
from incidents.catalog.models import Target
from incidents.evidence.checks import Check, judge
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Reading, table
from tests.support.jobs import run_jobs
from tests.support.people import make_user
from tests.support.probing import make_connection, make_target, observe
from tests.support.webserver import web_server

pytestmark = pytest.mark.django_db

SECRET = "plum/tree+42"


@pytest.fixture
def echo():
    """Answers with the credentials that it was sent, in a form that no pattern would catch."""
    with web_server(
        lambda r: (500, f"saw {r.headers.get('Authorization', ' ').split(' ')[1]}")
    ) as s:
        yield s


@pytest.mark.parametrize(
    ("kind", "config", "secrets", "cause"),
    [
        ("graphite", {}, {}, "not a kind of connection"),
        ("prometheus", {"ur": "x"}, {}, "url: Field required"),
        ("prometheus", {"url": "metrics.example:9090"}, {}, "starts with http"),
        ("http", {"url": f"http://me:{SECRET}@a.example"}, {}, "credentials belong in the secrets"),
        ("http", {"url": "http://a.example"}, {"tokn": SECRET}, "tokn"),
        ("http", {"url": "http://a.example"}, {"token": f"{SECRET}\nX: y"}, "token"),
        ("ssh", {"host": "a.example", "username": "u"}, {"password": SECRET}, "host_key"),
        ("ssh", {"host": "a", "username": "u", "host_key": "ssh-ed25519 AAAA"}, {}, "public key"),
    ],
)
def test_a_bad_connection_is_refused_with_its_cause(kind, config, secrets, cause):
    with pytest.raises(ValidationError, match=cause) as refusal:
        make_connection("bad", kind, config, secrets)
    assert SECRET not in str(refusal.value)


@pytest.mark.parametrize(
    ("kind", "config", "cause"),
    [
        ("folder", {"path": "logs"}, "absolute path"),
        ("folder", {"path": "/var/log/../.."}, "absolute path"),
        ("folder", {"path": "//", "deletable": ["*"]}, "all of /"),
        ("process", {"manager": "systemd", "name": "--now"}, "name"),
        ("process", {"manager": "systemd", "name": "a*"}, "name"),
        ("process", {"manager": "docker", "name": "cart"}, "socket"),
        ("endpoint", {}, "connection of kind http"),
        ("workload", {"name": "cart"}, "needs its namespace"),
    ],
)
def test_a_bad_target_is_refused_with_its_cause(local_machine, kind, config, cause):
    with pytest.raises(ValidationError, match=cause):
        local_machine.target(kind, **config)


def test_write_credentials_open_only_where_the_private_key_is(monkeypatch, echo):
    keys = sealing.new_key_pair()
    monkeypatch.setenv(sealing.PUBLIC_KEY, keys[sealing.PUBLIC_KEY])
    make_connection("hook", "http", {"url": echo.url}, {"token": SECRET}, "write")
    stored = Connection.objects.get()

    stored.full_clean()
    assert SECRET not in str(Connection.objects.values().get())
    assert stored.has_secrets({"token": SECRET})
    assert not stored.has_secrets({"token": "other"})
    assert health.try_connection(stored).ok is None
    with pytest.raises(ConnectorError, match=sealing.PRIVATE_KEY):
        stored.secrets()

    monkeypatch.setenv(sealing.PRIVATE_KEY, keys[sealing.PRIVATE_KEY])
    assert stored.secrets() == {"token": SECRET}

    monkeypatch.setenv(sealing.PRIVATE_KEY, sealing.new_key_pair()[sealing.PRIVATE_KEY])
    assert not stored.has_secrets({"token": SECRET})
    assert "sealed to another key" in health.try_connection(stored).message


@pytest.mark.parametrize("secrets", [{"token": SECRET}, {"password": SECRET}])
def test_a_secret_that_a_server_echoes_reaches_neither_evidence_nor_errors(echo, secrets):
    config = {"url": echo.url, "username": "me"}
    make_target("cart", "endpoint", make_connection("web", "http", config, secrets))
    prometheus = make_connection("metrics", "prometheus", config, secrets)

    assert observe("http").values["body"] == "saw [redacted]"
    assert observe("promql", query="up").error.endswith("saw [redacted]")
    assert health.try_connection(prometheus).message.endswith("saw [redacted]")


def test_a_broken_probe_ends_as_evidence_without_its_secret(echo, monkeypatch, caplog):
    reader = make_connection("web", "http", {"url": echo.url}, {"token": SECRET})
    make_target("cart", "endpoint", reader)
    monkeypatch.setattr(Http, "read", lambda _, t, __: {}[t.connection.secrets()["token"]])

    evidence = observe("http")

    assert evidence.error == "The probe failed: KeyError('[redacted]')"
    assert judge(Check(probe="http", value=200), evidence)[0] == "unknown"
    assert "KeyError" in caplog.text
    assert SECRET not in caplog.text


def test_a_dropped_connection_ends_as_evidence():
    with web_server(lambda _: None) as server:
        make_connection("metrics", "prometheus", {"url": server.url})

        assert "no complete answer" in observe("promql", query="up").error


def test_a_reply_past_its_stated_size_is_no_reading():
    with web_server(
        lambda _: (200, "[" + " " * prometheus_replies.MAX_REPLY_BYTES + "]")
    ) as server:
        make_connection("metrics", "prometheus", {"url": server.url})

        assert "too large" in observe("promql", query="up").error


def test_evidence_is_cut_to_its_stated_size(monkeypatch):
    huge = Reading("", {}, data=table(["text"], [["x" * 1000]] * 1000))
    monkeypatch.setattr(Http, "run", lambda *_: huge)

    data = observe("http").data

    assert len(json.dumps(data)) < 260 * 1024
    assert len(data["rows"]) + data["left_out"] == 1000


@pytest.mark.parametrize(("field", "value"), [("Status", "200"), ("ok", "True"), ("body", 42)])
def test_a_check_holds_however_its_value_was_quoted(field, value):
    check = Check(probe="HTTP", field=field, op="contains" if value == 42 else "==", value=value)

    assert judge(check, Evidence(values={"status": 200, "ok": True, "body": "v42"}))[0] == "holds"


def test_each_connection_is_checked_periodically_and_write_ones_on_their_own_queue(echo):
    broken = make_connection("metrics", "prometheus", {"url": echo.url})
    writer = make_connection("machine", "local", access="write")

    health.enqueue_checks()
    jobs = dict(Job.objects.values_list("queue", "key"))
    for key in jobs.values():
        health.check(int(key))

    assert jobs == {Queue.INVESTIGATION: str(broken.pk), Queue.REMEDIATION: str(writer.pk)}
    errors = dict(Connection.objects.exclude(checked_at=None).values_list("name", "last_error"))
    assert errors["machine"] == ""
    assert "HTTP 500" in errors["metrics"]


def test_the_admin_takes_secrets_tests_them_and_never_shows_them(client, echo):
    client.force_login(make_user("admin", Role.ADMIN))
    form = {"name": "web", "kind": "http", "access": "write", "new_secrets": f"token: {SECRET}"}
    refused = client.post("/admin/connectors/connection/add/", form | {"config": "{}"})
    assert "url: Field required" in refused.text

    form["config"] = json.dumps({"url": echo.url})
    client.post("/admin/connectors/connection/add/", form)
    page = f"/admin/connectors/connection/{Connection.objects.get().pk}/change/"
    shown = client.get(page)
    button = "connectors_connection_save_and_test"
    assert button in shown.text
    results = client.post(page, form | {"new_secrets": "", button: ""}).url
    run_jobs(health.CHECK_WRITE)

    assert "It answers with HTTP" in client.get(results).text
    assert echo.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert Connection.objects.get().checked_at
    assert SECRET not in refused.text + shown.text + str(list(AuditEntry.objects.values()))
    assert AuditEntry.objects.filter(event="secrets_changed").count() == 1


def test_the_admin_checks_a_target(client, local_machine):
    client.force_login(make_user("admin", Role.ADMIN))
    form = {"name": "logs", "kind": "folder", "environment": "production", "service": "cart"}
    form |= {"connection": local_machine.reader.pk}

    refused = client.post("/admin/catalog/target/add/", form | {"config": '{"path": "logs"}'})
    client.post("/admin/catalog/target/add/", form | {"config": '{"path": "/srv/logs"}'})

    assert "absolute path" in refused.text
    assert Target.objects.get().config == {"path": "/srv/logs"}
