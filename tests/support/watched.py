"""A small estate, watched by two real Prometheus servers: one with an Alertmanager, one alone."""

from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl

import httpx2
import pytest
import yaml

from tests.support.exporters import exported_redis, exposing
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import free_port, running, system_program, wait_until
from tests.support.webserver import web_server

RULES = [
    {"alert": "Watchdog", "expr": "vector(1)"},
    {
        "alert": "RedisFull",
        "expr": "redis_memory_used_bytes > (redis_memory_max_bytes > 0)",
        "labels": {"severity": "critical"},
    },
    {
        "alert": "LateReports",
        "expr": "reports_late > 0",
        "for": "400ms",
        "labels": {"severity": "critical"},
        "annotations": {"summary": "{{ $labels.report }} is late"},
    },
]
CLIENT_METRICS = (
    'http_client_request_duration_seconds_count{server_address="archive.example.com"} 4\n'
    'http_client_request_duration_seconds_count{server_address="redis"} 4\n'
    "lettuce_command_completion_seconds_count 9\n"
)
ALERTMANAGER = {
    "route": {"receiver": "mail", "routes": [{"matchers": ["report=draft"], "receiver": "null"}]},
    "receivers": [{"name": "null"}, {"name": "mail"}],
}


class Watched:
    def __init__(self):
        self.late = set()

    def metrics(self):
        return CLIENT_METRICS + "".join(f'reports_late{{report="{it}"}} 7\n' for it in self.late)

    def held(self):
        """What the Alertmanager has, without the heartbeat."""
        found = httpx2.get(f"{self.alertmanager}/api/v2/alerts").json()
        return [it for it in found if it["labels"]["alertname"] != "Watchdog"]

    def wait_for(self, *wanted):
        """Until just these fire everywhere: reports by their name, other alerts by theirs."""

        def names(alerts):
            return {it.get("report", it["alertname"]) for it in alerts} - {"Watchdog"}

        def agree():
            firing = (query(url, 'ALERTS{alertstate="firing"}') for url in (self.url, self.lone))
            views = [[it["metric"] for it in found] for found in firing]
            views.append([it["labels"] for it in self.held()])
            return all(names(view) == set(wanted) for view in views)

        wait_until(agree, f"the alerts {wanted}")

    def make_late(self, *reports):
        self.late = set(reports)
        self.wait_for(*reports)

    @contextmanager
    def silenced(self, report):
        now = datetime.now(UTC)
        silence = {
            "matchers": [{"name": "report", "value": report, "isRegex": False}],
            "startsAt": now.isoformat(),
            "endsAt": (now + timedelta(hours=1)).isoformat(),
            "createdBy": "ada",
            "comment": "Planned",
        }
        made = httpx2.post(f"{self.alertmanager}/api/v2/silences", json=silence).json()
        try:
            yield
        finally:
            httpx2.delete(f"{self.alertmanager}/api/v2/silence/{made['silenceID']}")


def naming(url, alertmanager):
    """The Prometheus at `url`, as if it had that address for its Alertmanager."""

    def answer(request):
        if request.path == "/api/v1/alertmanagers":
            return 200, {
                "data": {"activeAlertmanagers": [{"url": f"{alertmanager}/api/v2/alerts"}]}
            }
        asked = request.query | dict(parse_qsl(request.body.decode()))
        reply = httpx2.get(url + request.path, params=asked)
        return reply.status_code, reply.content

    return web_server(answer)


def _alertmanager(stack, folder):
    program = system_program("prometheus-alertmanager", package="prometheus-alertmanager")
    port, inbox = free_port(), stack.enter_context(exposing(""))
    null, mail = ALERTMANAGER["receivers"]
    receivers = [null, mail | {"webhook_configs": [{"url": inbox.url}]}]
    (folder / "am.yml").write_text(yaml.safe_dump(ALERTMANAGER | {"receivers": receivers}))
    argv = [program, f"--config.file={folder}/am.yml", f"--storage.path={folder}"]
    argv += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    stack.enter_context(running(argv, folder / "am.log", port))
    return f"127.0.0.1:{port}"


@pytest.fixture(scope="session")
def _watched(tmp_path_factory):
    folder, site = tmp_path_factory.mktemp("watched"), Watched()
    with ExitStack() as stack:
        kv = stack.enter_context(exported_redis(folder))
        app, other = (stack.enter_context(exposing(it)) for it in (site.metrics, "hits 7\n"))
        manager = _alertmanager(stack, folder)
        site.jobs = {
            "sessions": [(kv.target, {"instance": "kv3:9121"})],
            "reports": [(app.address, {"instance": "app1:8000"})],
            # Its name is all that it has of Redis.
            "redis": [(other.address, {"instance": "app2:8000"})],
        }
        settings = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        sending = {
            # What fires before Prometheus has found its Alertmanager comes only with a resend.
            "flags": ["--rules.alert.resend-delay=8s"],
            "global": settings | {"external_labels": {"region": "eu", "half": "a"}},
            "alerting": {
                "alertmanagers": [{"static_configs": [{"targets": [manager]}]}],
                "alert_relabel_configs": [{"action": "labeldrop", "regex": "half"}],
            },
        }
        site.url, site.lone = (
            stack.enter_context(running_prometheus(folder / name, site.jobs, RULES, "500ms", **it))
            for name, it in (("sending", sending), ("lone", {}))
        )
        site.redis, site.redis_target, site.alertmanager = kv.client, kv.target, f"http://{manager}"
        for url in (site.url, site.lone):
            wait_until(lambda: len(query(url, "count_over_time(up[1m]) > 3")) == 3, "scrapes")  # noqa: B023
        alerts = f"{site.alertmanager}/api/v2/alerts"
        wait_until(lambda: "Watchdog" in httpx2.get(alerts).text, "the heartbeat")
        yield site


@pytest.fixture
def watched(_watched):
    """Nothing fires but the heartbeat. Its tests belong in the xdist group "watched"."""
    _watched.make_late()
    return _watched
