"""Logs in a real OpenSearch, as each of the usual shippers writes them."""

import json
import os
import shutil
from datetime import timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
import pytest

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import connection_kind
from aiops.core import clock
from aiops.local.ports import free_ports
from aiops.local.programs import install
from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Scope
from incidents.investigation.look import run
from incidents.investigation.look.question import Alarm
from incidents.investigation.questions import question_for
from tests.support.log_story import assert_tells_the_story, loki_with
from tests.support.probing import make_connection, observe
from tests.support.servers import running, wait_until

# One server serves them all, so they stay in one process.
pytestmark = [pytest.mark.django_db, pytest.mark.xdist_group("opensearch")]

SHIPPERS = {
    "ecs": lambda at, service, line: {
        "@timestamp": at,
        "service": {"name": service},
        "message": line,
    },
    "otel": lambda at, service, line: {
        "@timestamp": at,
        "resource": {"service.name": service},
        "body": line,
    },
    "elastic-otel": lambda at, service, line: {
        "@timestamp": at,
        "resource": {"attributes": {"service.name": service}},
        "body": {"text": line},
    },
    "data-prepper": lambda at, service, line: {"time": at, "serviceName": service, "body": line},
    "fluent-bit": lambda at, service, line: {
        "@timestamp": at,
        "kubernetes": {"container_name": "app", "labels": {"app": service}},
        "log": f"{line}\n",
    },
    "journal": lambda at, service, line: {
        "@timestamp": at,
        "_SYSTEMD_UNIT": f"{service}.service",
        "MESSAGE": line,
    },
}
REFUSED = "redis.exceptions.ResponseError: OOM command not allowed when used memory > 'maxmemory'."
SYSTEMCTL = """
print("LoadState=loaded\\nActiveState=active\\nSubState=running\\nMainPID=0\\nInvocationID=1")
print("Result=success\\nNRestarts=0\\nInactiveExitTimestampMonotonic=0")
"""
_prefixes = count()


@pytest.fixture(scope="module")
def folder():
    """Not among pytest's, which no other user can enter."""
    with TemporaryDirectory(prefix="opensearch-") as path:
        yield Path(path)


@pytest.fixture(scope="module")
def server(folder):
    prefix = install("opensearch", ["opensearch=2.19", "openjdk=21"])
    installed, (port, transport) = prefix / "libexec/opensearch", free_ports(2)
    # It starts sooner without its other modules.
    shutil.copytree(installed / "config", folder / "config")
    (folder / "plugins").mkdir()
    (folder / "lib").symlink_to(installed / "lib")
    shutil.copytree(installed / "modules/transport-netty4", folder / "modules/transport-netty4")
    settings = {
        "network.host": "127.0.0.1",
        "http.port": port,
        "transport.port": transport,
        "discovery.type": "single-node",
        "cluster.routing.allocation.disk.threshold_enabled": "false",
    }
    argv = [
        *(prefix / "lib/jvm/bin/java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
        *("-Djava.security.manager=allow", "-Dlog4j2.disable.jmx=true", "-Djava.io.tmpdir=."),
        *(f"-Dopensearch.path.home={folder}", f"-Dopensearch.path.conf={folder}/config"),
        *("-Dopensearch.distribution.type=tar", "-cp", f"{installed}/lib/*"),
        "org.opensearch.bootstrap.OpenSearch",
        *(f"-E{key}={value}" for key, value in settings.items()),
    ]
    with (
        running(argv, folder / "log", cwd=folder, env={}, **_not_as_root(folder)) as process,
        httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):

        def started():
            assert process.poll() is None, (folder / "log").read_text()[-3000:]
            return "indices into cluster_state" in (folder / "log").read_text()

        wait_until(started, "OpenSearch", seconds=300, pause=0.2)
        yield client
        # Nothing of it is kept, and it takes long to stop in good order.
        process.kill()


def _not_as_root(folder):
    """OpenSearch refuses to run as root."""
    if os.geteuid():
        return {}
    for path in (folder, *folder.rglob("*")):
        os.chown(path, 65534, 65534, follow_symlinks=False)
    return {"user": 65534, "group": 65534, "extra_groups": []}


class Store:
    """A test's own indices."""

    def __init__(self, client):
        self.client, self.prefix = client, f"logs-{next(_prefixes)}-"
        self.config = {"url": str(client.base_url), "index": f"{self.prefix}*"}

    def connect(self, name="search", kind="opensearch", **config):
        return make_connection(name, kind, self.config | config)

    def add(self, records, index="a", mappings=None):
        if mappings:
            body = {"mappings": {"properties": mappings}}
            self.client.put(f"/{self.prefix}{index}", json=body).raise_for_status()
        lines = "".join(f'{{"index":{{}}}}\n{json.dumps(it)}\n' for it in records)
        reply = self.client.post(
            f"/{self.prefix}{index}/_bulk?refresh=true",
            content=lines,
            headers={"Content-Type": "application/x-ndjson"},
        )
        assert not reply.json()["errors"], reply.text[:1000]

    def ship(self, entries, shipper="ecs", service="cart", **options):
        records = [SHIPPERS[shipper](at.isoformat(), service, line) for at, line in entries]
        self.add(records, **{"index": shipper} | options)


@pytest.fixture
def store(server):
    return Store(server)


def ago(seconds):
    return clock.now() - timedelta(seconds=seconds)


def findings(**resource):
    scope = Scope(Resource(service="cart", **resource), clock.now(), ago(60))
    sight = run.look(
        question_for(scope, [Alarm("HighErrorRate", scope.resource, ago(60).timestamp())])
    )
    assert not [text for _, text in sight.unread if "could not be read" in text]
    return {(it.component, it.failure_mode): it for it in sight.findings}


def test_each_shippers_fields_are_found_although_all_lie_side_by_side(store, story):
    connection = store.connect(kind="elasticsearch")
    for shipper in SHIPPERS:
        others = [(ago(5), "ERROR not ours")]
        store.ship(others, shipper, f"{shipper}-db")
        store.ship(story, shipper, shipper)

    for shipper in SHIPPERS:
        evidence = observe("opensearch_logs", service=shipper)
        assert evidence.component == shipper
        evidence.component = "cart"
        assert_tells_the_story(evidence)
    assert "Time: @timestamp, time." in connection_kind("elasticsearch").test(connection)


def test_a_sign_holds_alike_wherever_its_lines_are(store, local_machine, tmp_path):
    entries = [(ago(1800), "GET /cart 200"), *((ago(n), REFUSED) for n in range(40, 30, -1))]
    (tmp_path / "cart.log").write_text("".join(f"{at.isoformat()} {it}\n" for at, it in entries))
    journal = [
        {"__REALTIME_TIMESTAMP": str(round(at.timestamp() * 1e6)), "MESSAGE": it}
        for at, it in reversed(entries)
    ]
    local_machine.install("systemctl", SYSTEMCTL)
    unit, told = {"manager": "systemd", "name": "cart.service"}, {}

    def read(name, source):
        found = findings()["redis", "memory limit reached"]
        told[name] = found.sentence, [(it.count, it.line, round(it.first)) for it in found.logged]
        source.delete()

    local_machine.install("journalctl", "")
    read("file", local_machine.target("process", log_files=[f"{tmp_path}/cart.log"], **unit))
    local_machine.install("journalctl", f"for it in {journal!r}: print(json.dumps(it))")
    read("journal", local_machine.target("process", **unit))
    with loki_with(entries) as loki:
        read("loki", make_connection("loki", "loki", {"url": loki.url}))
    for shipper in ("ecs", "otel", "fluent-bit"):
        store.ship(entries, shipper)
        read(shipper, store.connect(shipper, index=store.prefix + shipper))

    assert told == dict.fromkeys(told, told["file"])


def test_a_level_or_an_exception_in_a_field_of_its_own_counts(store):
    store.connect()
    record = SHIPPERS["ecs"](ago(20).isoformat(), "cart", "Could not save the cart")
    kind, _, text = REFUSED.partition(": ")
    store.add([record | {"error": {"type": kind, "message": text}}])
    store.add([record | {"message": "Card was declined", "log.level": "error"}])

    found = findings()

    assert ("redis", "memory limit reached") in found
    assert "Card was declined" in found["cart", "new error"].logged[0].line


def test_every_store_is_read_and_a_busy_service_hides_no_error(store):
    now = clock.now()
    noise = [(now - timedelta(milliseconds=5 * n), f"tick {n}") for n in range(1, 4300)]
    store.ship([(ago(50), REFUSED), *noise, (now, "FATAL giving up")])

    with loki_with([]) as loki:
        make_connection("a-loki", "loki", {"url": loki.url})
        store.connect()
        assert ("redis", "memory limit reached") in findings()
        assert loki.requests

    text = observe("opensearch_logs").values["text"]
    assert "OOM command" in text
    assert "giving up" in text


def test_the_server_filters_and_text_stays_text(store):
    store.connect()
    odd = ['a" OR *:* (x', "Read.*Time[out", "订单超时", "\\", "{{x}}"]
    now = clock.now()
    noise = [(now - timedelta(milliseconds=10 * n), "tick") for n in range(1, 6000)]
    wanted = [(ago(30), f"got {it} here") for it in [*odd, "ReadTimeoutError"]]
    store.ship([*noise, *wanted])
    store.ship([(ago(3), f"got {odd[3]} {odd[4]}")], service='cart" OR *')

    def lines(**args):
        evidence = observe("opensearch_logs", **args)
        assert evidence.error == ""
        return evidence.values["lines"]

    for text in [*odd[:3], odd[4], "单超", "adTIMEOUTerr"]:
        assert lines(contains=text) == 1, text
    assert lines(contains="no such line") == 0
    assert lines(service='cart" OR *', contains="\\") == 1
    assert lines(service="*") is None


def test_namesakes_in_another_environment_or_namespace_are_left_out(store):
    store.connect()
    record = SHIPPERS["ecs"](ago(20).isoformat(), "cart", "ERROR one")
    store.add(
        [
            record,
            record | {"service.environment": "Prod", "kubernetes": {"namespace": "shop"}},
            record | {"service.environment": "staging"},
            record | {"kubernetes": {"namespace": "shop-test"}},
        ]
    )
    resource = Resource(namespace="shop", service="cart", environment="production")

    evidence = observe("opensearch_logs", {"resource": resource, "labels": {"env": "production"}})

    assert evidence.values["lines"] == 2


def test_indices_may_map_one_field_in_different_ways(store, story):
    store.connect()
    as_keyword = {"service.name": {"type": "keyword"}, "@timestamp": {"type": "date_nanos"}}
    store.ship(story[:3], mappings=as_keyword | {"level": {"type": "long"}}, index="keyword")
    store.ship(story[3:], mappings={"service.name": {"type": "text"}}, index="text")
    store.ship([(ago(5), "ERROR not ours")], service="cart-db", index="text")
    store.add([{"level": "info", "service": "other", "log": "x"}], index="plain")

    assert_tells_the_story(observe("opensearch_logs"))
    assert observe("opensearch_logs", contains="pool").values["lines"] == 2


def test_an_address_is_enough_to_read_a_data_stream(server):
    make_connection("search", "opensearch", {"url": str(server.base_url)})
    template = {"index_patterns": ["stream-*"], "data_stream": {}}
    server.put("/_index_template/streams", json=template).raise_for_status()
    record = SHIPPERS["ecs"](ago(5).isoformat(), "streamed", "ERROR one")
    server.post("/stream-a/_doc?refresh=true", json=record).raise_for_status()

    evidence = observe("opensearch_logs", service="streamed")

    assert (evidence.error, evidence.values["errors"]) == ("", 1)


def test_unusual_fields_are_asked_for_and_then_used(store):
    store.add([{"when": ago(5).isoformat(), "who": "cart", "what": "ERROR odd"}])
    store.add([{"@timestamp": ago(5).isoformat()}])
    test = connection_kind("opensearch").test

    with pytest.raises(ConnectorError, match="set service_field, message_field"):
        test(store.connect("bare"))
    store.connect("told", time_field="when", service_field="who", message_field="what")

    assert observe("opensearch_logs", store="told").values["errors"] == 1
