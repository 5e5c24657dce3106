"""The world outside AIOps, as one HTTP server that keeps its own records.

It has services that break and take a two-step fix, and a pager. It knows nothing of idempotency:
whatever it is asked for, it does and writes down.
"""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiops.local.ports import LOOPBACK

STEPS = ["drain", "restart"]
STEP_SECONDS = 0.3
# Well within the time-out of the call.
LONGEST_HOLD_SECONDS = 30
ESCALATED = "Needs a person"
# In seconds. The first two outlast a lease, but not a long pause. The last outlasts the gates.
DEADLINES = {"diagnosis": 45, "remediation": 45, "verification": 300}


@dataclass(frozen=True)
class Act:
    service: str
    operation: str


@dataclass(frozen=True)
class Page:
    incident: int
    news: str


def has_runbook(service):
    return _number(service) % 5 != 2


def refuses(act):
    return _number(act.service) % 7 == 6 and act.operation == STEPS[-1]


def incident_of(page):
    return int(re.match(r"#(\d+)", page["incident"]["title"])[1])


def _number(service):
    return int(service.rpartition("-")[2])


class Estate(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, services):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.services = [f"app-{number}" for number in range(services)]
        self.broken, self.mended, self.handed_over = [], set(), set()
        self.acts, self.pages = [], []
        # By the caller's port.
        self.calls_under_way = {}
        self._answering = threading.Event()
        self._answering.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._answering.set()
        self.shutdown()
        self.server_close()

    def break_next(self):
        """None once every service has had its turn."""
        if len(self.broken) == len(self.services):
            return None
        self.broken.append(self.services[len(self.broken)])
        return self.broken[-1]

    def unattended(self):
        """Broken, and nobody has been asked to come."""
        return set(self.broken) - self.mended - self.handed_over

    @contextmanager
    def holding_calls(self):
        """Steps that begin meanwhile do not end."""
        self._answering.clear()
        try:
            yield
        finally:
            self._answering.set()

    def get(self, path):
        """The status, the body and its type."""
        service = path.lstrip("/")
        stuck = service in self.broken and service not in self.mended
        return 503 if stuck else 200, b"", "application/json"

    def post(self, path, body, caller):
        if path == "/pages":
            return self._take_page(body), {}
        act = Act(body["target"], body["operation"])
        self.acts.append(act)
        self.calls_under_way[caller] = act
        time.sleep(STEP_SECONDS)
        self._answering.wait(LONGEST_HOLD_SECONDS)
        del self.calls_under_way[caller]
        if refuses(act):
            return 422, {}
        if act.operation == STEPS[-1]:
            self.mended.add(act.service)
        return 200, {}

    def _take_page(self, body):
        # A hand-over updates the page that has rung, and does not ring itself.
        if body["page"] or ESCALATED in body["news"]:
            self.pages.append(Page(incident_of(body), body["news"]))
            if ESCALATED in body["news"]:
                self.handed_over.update(re.findall(r"app-\d+", body["incident"]["title"]))
        return 200

    def configuration(self):
        """For `aiops apply`."""
        reach = {"kind": "http", "config": {"url": self.url, "timeout": "1m"}}
        pager = {"url": f"{self.url}/pages", "signing_secret": "not-checked-by-this-pager"}
        return {
            "connections": [reach | {"name": "read"}, reach | {"name": "write", "access": "write"}],
            "targets": [
                {
                    "name": name,
                    "kind": "endpoint",
                    "service": name,
                    "connection": "read",
                    "write_connection": "write",
                    "config": {"path": f"/{name}", "webhook_path": "/acts", "operations": STEPS},
                }
                for name in self.services
            ],
            "channels": [{"name": "pager", "kind": "webhook", "secrets": pager}],
            "routes": [
                {"name": "all", "min_severity": "info", "levels": [{"channels": ["pager"]}]}
            ],
            "runbooks": [_RUNBOOK],
            "allowed_runbooks": [{"name": _RUNBOOK["name"]}],
            "settings": {
                "triage": {"group_wait": "0s", "settle_time": "1d", "storm_incidents": 10_000},
                "lifecycle": {f"{phase}_deadline": f"{s}s" for phase, s in DEADLINES.items()},
                "policy": {
                    "medium_auto_from": 0.8,
                    "max_actions_per_hour": 10_000,
                    "gate_time_limit": "3m",
                    "longest_watch": "0s",
                },
            },
        }


_RUNBOOK = {
    "name": "service-stuck",
    "title": "A service is stuck",
    "detect": {"alerts": ["Stuck"]},
    "diagnose": {
        "cause": "${service} is stuck.",
        "failure_mode": "stuck",
        "checks": [{"name": "It answers 503", "probe": "http", "field": "status", "value": 503}],
    },
    "action": [{"action": "call_webhook", "args": {"operation": step}} for step in STEPS],
    "verify": [{"probe": "http", "field": "ok", "value": True}],
    "cooldown": "1d",
}


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(200, b"")

    def do_GET(self):
        self._answer(*self.server.get(self.path))

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        # A caller that is killed between its headers and its body has asked for nothing.
        if len(body := self.rfile.read(length)) == length:
            status, reply = self.server.post(self.path, json.loads(body), self.client_address[1])
            self._answer(status, json.dumps(reply).encode())

    def _answer(self, status, body, kind="application/json"):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
