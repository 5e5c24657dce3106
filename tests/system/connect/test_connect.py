"""`aiops connect` on real servers: what it finds, and what it leaves alone."""

import ssl
from base64 import b64encode
from urllib.parse import parse_qsl

import httpx2
import pytest
import yaml

from aiops.audit.models import AuditEntry
from aiops.connectors.models import Connection
from aiops.core.roles import Role
from bench.real.certificates import Authority
from incidents.alerts.models import Alert, Source
from incidents.catalog.discovery import discover_now
from incidents.catalog.models import Dependency, Host, Replica, Service
from incidents.catalog.topology import load_topology
from tests.support.console import ApiClient
from tests.support.exporters import exposing
from tests.support.probing import discovered
from tests.support.prometheus import query, running_victoria_metrics
from tests.support.servers import free_port, wait_until
from tests.support.sites import aiops, apply
from tests.support.watched import naming
from tests.support.webserver import web_server

pytestmark = [pytest.mark.xdist_group("watched"), pytest.mark.django_db]

FOUND = {"sessions": ("redis", ["kv3"]), "reports": ("", ["app1"]), "redis": ("", ["app2"])}
STORED = Connection, Source, Service, Host, Replica, Dependency, AuditEntry


def services():
    rows = ApiClient().get("/api/v1/services").json()["results"]
    assert len(rows) == len({row["name"] for row in rows})
    return {row["name"]: (row["technology"], row["hosts"]) for row in rows}


def passing_to(url, allows=lambda request: True, prefix="", refusal=(401, "no"), **options):
    """A proxy in front of the server, as sites have for TLS and logins."""

    def answer(request):
        if not allows(request):
            return refusal
        if not request.path.startswith(f"{prefix}/api"):
            return 404, "not found"
        asked = request.query | dict(parse_qsl(request.body.decode()))
        reply = httpx2.get(url + request.path.removeprefix(prefix), params=asked)
        return reply.status_code, reply.content

    return web_server(answer, **options)


def test_services_are_known_by_their_metrics_and_a_second_run_doubles_nothing(watched):
    printed = aiops("connect", f"{watched.lone}/graph?g0.expr=up")
    counts = [model.objects.count() for model in STORED]
    again = aiops("connect", watched.lone.replace("http://127.0.0.1", "localhost"))

    assert [model.objects.count() for model in STORED] == counts
    assert discovered() and services() == FOUND
    assert "Connected to Prometheus" in printed
    assert "Found 3 services, 3 hosts and 2 calls." in printed
    assert ["sessions", "redis", "kv3"] in [line.split() for line in again.splitlines()]
    assert "webhook_configs" in printed and "webhook_configs" not in again


def test_a_guessed_call_is_marked_and_joins_nothing(watched):
    printed = aiops("connect", watched.lone)

    assert "reports → redis\n" in printed
    assert "reports → sessions (a guess)" in printed
    topology = load_topology()
    assert topology.calls == topology.partial_calls == {("reports", "redis")}
    assert topology.guessed_calls == {("reports", "sessions")}


def test_a_declared_catalogue_is_neither_overwritten_nor_doubled(watched):
    declared = {
        "connections": [{"name": "metrics", "kind": "prometheus", "config": {"url": watched.lone}}],
        "sources": [{"name": "am", "kind": "alertmanager", "prometheus": "metrics"}],
        "hosts": [{"name": "store-3", "aliases": ["kv3"]}],
        "services": [
            {
                "name": "logins",
                "technology": "valkey",
                "replicas": [{"host": "store-3", "instance": "kv3:9121"}],
            },
            {"name": "reports", "criticality": "high", "depends_on": ["logins"]},
        ],
    }
    apply(yaml.safe_dump(declared))
    before = yaml.safe_load(aiops("export"))

    aiops("connect", watched.lone)

    after = yaml.safe_load(aiops("export"))
    assert [it["name"] for it in after["sources"]] == ["am", "metrics-alerts"]
    assert after | {"sources": after["sources"][:1]} == before
    others = {name: FOUND[name] for name in ("reports", "redis")}
    assert services() == others | {"logins": ("valkey", ["store-3"])}
    assert Replica.objects.filter(instance="kv3:9121").count() == 1
    assert not Host.objects.filter(name="kv3").exists()


def test_a_password_and_a_private_ca_get_through_and_the_password_is_never_shown(watched, tmp_path):
    authority, tls = Authority(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (tmp_path / "ca.pem").write_text(authority.pem)
    (tmp_path / "server.pem").write_text(authority.issue("metrics.test", "127.0.0.1"))
    tls.load_cert_chain(tmp_path / "server.pem")
    login, ca = f"Basic {b64encode(b'ada:p@ss/w0rd').decode()}", ["--ca-file", tmp_path / "ca.pem"]

    with passing_to(
        watched.lone, lambda it: it.headers["Authorization"] == login, tls=tls
    ) as proxy:
        said = [
            aiops("connect", proxy.url, fails=True),
            aiops("connect", proxy.url, *ca, fails=True),
            aiops("connect", f"https://ada:wrong-w0rd@{proxy.address}", *ca, fails=True),
        ]
        assert not Connection.objects.exists()
        said.append(aiops("connect", f"https://ada:p%40ss/w0rd@{proxy.address}", *ca))

    expected = ["private CA", "asks for a user", "refused the credentials", "Found 3 services"]
    assert [words in text for words, text in zip(expected, said, strict=True)] == [True] * 4, said
    kept = [*said, aiops("export"), *map(str, AuditEntry.objects.values())]
    assert not [text for text in kept if "w0rd" in text]


def test_a_token_and_a_tenant_reach_a_server_under_mimirs_path(watched, monkeypatch):
    def allows(request):
        given = request.headers["Authorization"], request.headers["X-Scope-OrgID"]
        return given == ("Bearer t0ken-1", "shop")

    monkeypatch.setenv("AIOPS_PROMETHEUS_TOKEN", "t0ken-1")
    with passing_to(watched.lone, allows, "/prometheus", (401, "no org id\n")) as mimir:
        assert "needs a tenant" in aiops("connect", mimir.url, fails=True)
        aiops("connect", mimir.url, "--tenant", "shop")

    assert Connection.objects.get().config["url"] == f"{mimir.url}/prometheus"
    assert services() == FOUND


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ((200, '<form><input type="password"></form>'), "login page"),
        ((302, "", {"Location": "/oauth2/start?rd=%2F"}), "login page"),
        ((301, "", {"Location": "https://metrics.example/"}), "redirects to https://metrics.exa"),
        ((200, {"database": "ok", "version": "11.2.0"}), "is Grafana"),
        ((200, [1]), "is not Prometheus"),
        ((404, "no"), "HTTP 404"),
    ],
)
def test_what_else_answers_is_named(answer, words):
    with web_server(lambda _: answer) as server:
        assert words in aiops("connect", server.url, fails=True)


def test_a_wrong_address_gets_a_message_that_says_so(watched):
    for address, words in (
        (watched.redis_target, "Prometheus that scrapes it"),
        (f"127.0.0.1:{free_port()}", "Check the host and the port"),
        (watched.lone.replace("http", "https"), "Start the address with http://"),
        ("ftp://127.0.0.1", "starts with http://"),
    ):
        assert words in aiops("connect", address, fails=True)
    assert not Connection.objects.exists()


def test_through_the_api_only_an_admin_connects(watched):
    with passing_to(watched.lone) as proxy:
        refused = ApiClient(Role.APPROVER).post("/api/v1/connections", {"url": proxy.url})
        assert (refused.status_code, proxy.requests) == (403, [])

    report = ApiClient().post("/api/v1/connections", {"url": watched.url}).json()

    assert {it["name"] for it in report["found"]["services"]} == FOUND.keys()
    assert f"Alerts and silences are read from {watched.alertmanager}." in report["alerts"]


def test_an_alertmanager_on_another_host_is_suggested_and_not_asked(watched):
    with (
        web_server(lambda _: (200, {"versionInfo": {}}), host="127.0.0.2") as elsewhere,
        naming(watched.url, elsewhere.url) as prometheus,
    ):
        printed = aiops("connect", prometheus.url)

    assert f"aiops connect {elsewhere.url}" in printed
    assert "even one that is silenced there" in " ".join(printed.split())
    assert elsewhere.requests == []


@pytest.mark.parametrize("status", [200, 401])
def test_an_alertmanager_that_lacks_its_alerts_or_wants_a_login_is_only_suggested(watched, status):
    def answer(request):
        return status, [] if request.path.endswith("alerts") else {"versionInfo": {}}

    with web_server(answer) as other, naming(watched.url, other.url) as prometheus:
        printed = aiops("connect", f"http://ada:s3cret@{prometheus.address}")

    assert f"aiops connect {other.url}" in printed
    assert {it.headers["Authorization"] for it in other.requests} == {None}
    assert not Connection.objects.filter(kind="alertmanager").exists()


def test_a_site_whose_source_names_no_prometheus_gets_no_second_service_or_host(watched):
    mapping = {"service": ["instance"]}
    replicas = [{"host": "store-3", "instance": "kv3:9121"}]
    declared = {
        "connections": [{"name": "metrics", "kind": "prometheus", "config": {"url": watched.lone}}],
        "sources": [{"name": "am", "kind": "alertmanager", "label_mapping": mapping}],
        "hosts": [{"name": "store-3"}],
        "services": [{"name": "logins", "replicas": replicas}, {"name": "app1:8000"}],
    }
    apply(yaml.safe_dump(declared))

    discover_now(Connection.objects.get())
    assert services().keys() == {"logins", "app1:8000", "app2:8000"}
    assert not Host.objects.filter(name="kv3").exists()
    assert not Source.objects.get().reads

    aiops("connect", watched.lone)
    assert Source.objects.get(reads_alerts=True).label_mapping == mapping
    assert services().keys() == {"logins", "app1:8000", "app2:8000"}


def test_victoria_metrics_is_recognised_and_its_alerts_are_read(watched, tmp_path):
    rules = [{"alert": "Deep", "expr": "depth > 5"}]
    with exposing("depth 9\n") as app:
        jobs = {
            "sessions": watched.jobs["sessions"],
            "mail": [(app.address, {"instance": "w1:80"})],
        }
        with running_victoria_metrics(tmp_path, jobs, rules) as url:
            wait_until(lambda: query(url, "redis_connected_clients"), "a scrape")
            wait_until(lambda: "Deep" in httpx2.get(f"{url}/api/v1/alerts").text, "the alert")
            printed = aiops("connect", f"{url}/vmui/#/")

    assert "Connected to VictoriaMetrics" in printed
    assert services() == {"sessions": ("redis", ["kv3"]), "mail": ("", ["w1"])}
    assert Alert.objects.values_list("name", "service").get() == ("Deep", "mail")
