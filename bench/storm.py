"""Makes storms of Alertmanager webhooks, and posts them over kept connections."""

import asyncio
import json
import random
import re
import secrets
from datetime import UTC, datetime

CONNECTIONS = 8
SERVICES = 50
NAMES = ["HighErrorRate", "HighLatency", "DiskFull", "PodCrashLooping", "OutOfMemory"]
_LENGTH = re.compile(rb"\ncontent-length: *(\d+)")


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
    """Each connection waits for its answer. Returns (alerts taken, requests that failed).

    It speaks HTTP itself, since `http.client` would take a fifth of the cores that it shares.
    """
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    head += f"Authorization: Bearer {token}\r\n" if token else ""
    requests = iter(requests)

    async def all_at_once():
        return await asyncio.gather(*(_post(port, head, requests) for _ in range(CONNECTIONS)))

    return tuple(map(sum, zip(*asyncio.run(all_at_once()), strict=True)))


async def _post(port, head, requests):
    taken, failures, writer = 0, 0, None
    for count, body in requests:
        try:
            if writer is None:
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            async with asyncio.timeout(120):
                answer = (await reader.readuntil(b"\r\n\r\n")).lower()
                length = _LENGTH.search(answer)
                await reader.readexactly(int(length[1]) if length else 0)
            accepted, kept = answer[9:10] == b"2", length and b"connection: close" not in answer
        except (OSError, EOFError):
            accepted = kept = False
        taken, failures = taken + count * accepted, failures + (not accepted)
        if writer and not kept:
            writer = writer.close()
    if writer:
        writer.close()
    return taken, failures
