"""Watches an estate and sends its alerts, keeping its own record of what was acknowledged."""

import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from itertools import count, cycle

from aiops.local.ports import LOOPBACK
from bench import storm
from bench.estate import has_runbook

SOURCE = "bench"
TIMEOUT_SECONDS = 10


class Monitor:
    """It repeats a request until a web process acknowledges it, and never afterwards.

    So nothing that is lost can be made good by a repeat. An alert is known by its `instance`.
    """

    def __init__(self, estate, ports, token):
        self.estate, self._ports, self._token = estate, cycle(ports), token
        # Each alert's last acknowledged status.
        self.acknowledged = {}
        # By HTTP status; 0 is no answer.
        self.answers = Counter()
        self._calm, self._closed = threading.Event(), threading.Event()
        self._pool = ThreadPoolExecutor()
        self._trouble, self._started = [], {}

    def __enter__(self):
        self._resolving = self._pool.submit(self._resolve_what_is_mended)
        return self

    def __exit__(self, *_):
        self._calm.set()
        self._closed.set()
        self._pool.shutdown()
        for task in self._resolving, *self._trouble:
            task.result()

    def start_storm(self, per_request, pause, repeat_share=0):
        def send():
            for _, body in storm.bodies(10**9, per_request, repeat_share):
                self._deliver(body)
                if self._calm.wait(pause):
                    return

        self._trouble.append(self._pool.submit(send))

    def start_breaking(self, pause, most_at_once):
        def send():
            while True:
                room = len(self.estate.unattended()) < most_at_once
                if room and (service := self.estate.break_next()):
                    self._started[service] = datetime.now(UTC).isoformat()
                    self._report(service, "firing")
                if self._calm.wait(pause):
                    return

        self._trouble.append(self._pool.submit(send))

    def end_trouble(self):
        """What has been begun is still sent, and so are resolves."""
        self._calm.set()

    def is_quiet(self):
        resolved = all(self.acknowledged.get(s) == "resolved" for s in list(self.estate.mended))
        return resolved and all(task.done() for task in self._trouble)

    def _resolve_what_is_mended(self):
        while not self._closed.wait(0.1):
            for service in list(self.estate.mended):
                if self.acknowledged.get(service) == "firing":
                    self._report(service, "resolved")

    def _report(self, service, status):
        name = "Stuck" if has_runbook(service) else "Odd"
        labels = {"alertname": name, "service": service, "instance": service}
        alert = {
            "status": status,
            "labels": labels | {"severity": "critical"},
            "startsAt": self._started[service],
            "endsAt": datetime.now(UTC).isoformat() if status == "resolved" else None,
        }
        body = {"receiver": "aiops", "groupKey": service, "alerts": [alert]}
        self._deliver(json.dumps(body).encode())

    def _deliver(self, body):
        for attempt in count():
            status = self._post(body)
            self.answers[status] += 1
            if status == 202:
                for alert in json.loads(body)["alerts"]:
                    self.acknowledged[alert["labels"]["instance"]] = alert["status"]
                return
            if self._closed.wait(0.2 if attempt else 0):
                return

    def _post(self, body):
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {self._token}"}
        with closing(HTTPConnection(LOOPBACK, next(self._ports), timeout=TIMEOUT_SECONDS)) as web:
            try:
                web.request("POST", f"/api/v1/ingest/{SOURCE}", body, headers)
                return web.getresponse().status
            except (OSError, HTTPException):
                return 0
