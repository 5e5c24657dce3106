"""The site that tests/release/record_in_use.py ran on 0.1.0, and what it manages."""

import fcntl
import os
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from tests.support.installation import Installation
from tests.support.paths import ROOT
from tests.support.servers import wait_until
from tests.support.webserver import web_server

IN_USE = ROOT / "tests/release/0.1.0/in_use"
# Both are stored in the recorded databases, so they cannot be chosen afresh.
LOGS, PORT = Path("/tmp/aiops-released-site"), 18471
TOKENS = {"GATEWAY_READ_TOKEN": "reads-the-limit", "GATEWAY_WRITE_TOKEN": "sets-the-limit"}
PASSWORD = "the-password-of-a-test-fixture"


class Surroundings:
    """A gateway with a rate limit, a receiver of pages, and folders of logs."""

    def __init__(self):
        self.limit, self.pages = 5000, []

    def answer(self, request):
        if request.path == "/pages":
            self.pages.append(request.json)
            return 202, ""
        if request.path == "/health":
            return 503 if self.limit > 100 else 200, ""
        token = TOKENS["GATEWAY_WRITE_TOKEN" if request.body else "GATEWAY_READ_TOKEN"]
        if request.headers["Authorization"] != f"Bearer {token}":
            return 401, ""
        self.limit = int(request.body or self.limit)
        return 200, self.limit

    def old_log(self, service):
        return LOGS / service / "app.log.1"

    def fill(self, *services):
        for log in map(self.old_log, services):
            log.write_bytes(b"x" * 10_000)
            os.utime(log, (0, 0))


@contextmanager
def surroundings():
    with LOGS.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(LOGS, ignore_errors=True)
        for service in "cart", "search", "orders", "billing":
            (LOGS / service).mkdir(parents=True)
        found = Surroundings()
        try:
            with web_server(found.answer, port=PORT):
                yield found
        finally:
            shutil.rmtree(LOGS)


class ReleasedSite(Installation):
    """It is used only through the command and the API, which every release has."""

    def __init__(self, folder, code=ROOT, api_token="", source_token=""):
        paths = os.pathsep.join(map(str, [code, IN_USE / "package"]))
        super().__init__(folder, PYTHONPATH=paths, PYTHONSAFEPATH="1", **TOKENS)
        self.variables["AIOPS_EMBEDDING_MODEL"] = "none"
        self.api_token, self.source_token = api_token, source_token

    def api(self, path, body=None):
        method = "GET" if body is None else "POST"
        reply = self.request(method, f"/api/v1/{path}", self.api_token, json=body)
        assert reply.is_success, f"{path}: {reply.text}"
        return reply.json() if reply.content else None

    def send(self, name, service, starts_at, status="firing"):
        labels = {"alertname": name, "service": service, "severity": "critical"}
        ends_at = "0001-01-01T00:00:00Z" if status == "firing" else datetime.now(UTC).isoformat()
        alert = {"status": status, "labels": labels, "startsAt": starts_at, "endsAt": ends_at}
        body = {"receiver": "aiops", "groupKey": service, "alerts": [alert]}
        reply = self.request("POST", "/api/v1/ingest/alertmanager", self.source_token, json=body)
        assert reply.status_code == 202, reply.text

    def statuses(self):
        return {row["service"]: row["status"] for row in self.api("incidents")["results"]}

    def incident(self, service):
        (row,) = self.api(f"incidents?service={service}")["results"]
        return self.api(f"incidents/{row['id']}")

    def wait_for(self, **statuses):
        try:
            wait_until(lambda: statuses.items() <= self.statuses().items(), statuses, pause=0.3)
        except AssertionError as error:
            rows = self.api("incidents")["results"]
            raise AssertionError(*(f"{row}\n" for row in rows)) from error

    def request_for_approval(self, service, after=0):
        """The id of the request that waits, once there is a later one than `after`."""

        def waiting():
            request = service in self.statuses() and self.incident(service)["approval"]
            return request and request["id"] > after and request["id"]

        return wait_until(waiting, f"a request to fix {service}", pause=0.3)

    def approve(self, service, after=0):
        self.api(f"approvals/{self.request_for_approval(service, after)}/approve", {})
