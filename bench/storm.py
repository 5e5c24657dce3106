"""Makes storms of Alertmanager webhooks, and posts them over kept connections."""

import json
import random
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException

CONNECTIONS = 8
SERVICES = 50
NAMES = ["HighErrorRate", "HighLatency", "DiskFull", "PodCrashLooping", "OutOfMemory"]


def bodies(alerts, per_request, repeat_share=0.5, prefix="service"):
    """Yield (alert count, body). All are of one host's group, each with an instance of its own.

    A repeat is an alert of an earlier request, sent again unchanged.
    """
    run, started = secrets.token_hex(4), datetime.now(UTC).isoformat()
    chance, made = random.Random(0), 0
    for _ in range(alerts // per_request):
        repeats = min(made, sum(chance.random() < repeat_share for _ in range(per_request)))
        fresh = range(made, made + per_request - repeats)
        numbers = [*chance.sample(range(made), repeats), *fresh]
        made = fresh.stop
        body = {
            "version": "4",
            "receiver": "aiops",
            "status": "firing",
            "groupKey": f'{{}}:{{host="{prefix}"}}',
            "groupLabels": {"host": prefix},
            "externalURL": "http://alertmanager.example",
            "alerts": [_alert(number, run, started, prefix) for number in numbers],
        }
        yield per_request, json.dumps(body).encode()


def _alert(number, run, started, prefix):
    name, service = NAMES[number // SERVICES % len(NAMES)], f"{prefix}-{number % SERVICES}"
    host = f"host-{run}-{number}"
    return {
        "status": "firing",
        "labels": {
            "alertname": name,
            "job": prefix,
            "host": prefix,
            "service": service,
            "instance": host,
            "severity": "warning" if number % 3 else "critical",
        },
        "annotations": {
            "summary": f"{name} on {service}",
            "description": f"The value on {host} has stayed above its limit for five minutes.",
        },
        "startsAt": started,
        "endsAt": "0001-01-01T00:00:00Z",
        "generatorURL": "http://prometheus.example/graph",
    }


def post_all(port, path, requests, token=""):
    """Each connection waits for its answer. Returns (alerts taken, requests that failed)."""
    requests, turn = iter(requests), threading.Lock()
    headers = {"Content-Type": "application/json"}
    if token:
        headers["Authorization"] = f"Bearer {token}"

    def keep_posting(_):
        connection, taken, failures = HTTPConnection("127.0.0.1", port, timeout=120), 0, 0
        while True:
            with turn:
                count, body = next(requests, (0, None))
            if body is None:
                return taken, failures
            try:
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                response.read()
                accepted = response.status < 300
            except (OSError, HTTPException):
                connection.close()
                accepted = False
            taken, failures = taken + count * accepted, failures + (not accepted)

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return tuple(map(sum, zip(*pool.map(keep_posting, range(CONNECTIONS)), strict=True)))
