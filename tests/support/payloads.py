"""The sample bodies of every sender, and what each should give."""

import json
from datetime import UTC, datetime

from tests.support.paths import WIRE

PAYLOADS = WIRE / "payloads"
EXPECTED = json.loads((PAYLOADS / "expected.json").read_bytes())["files"]
RECEIVED = datetime(2026, 3, 10, 12, tzinfo=UTC)


def sample(name):
    return json.loads((PAYLOADS / name).read_bytes())


def parse(kind, body, **post):
    from incidents.alerts.senders import SENDERS, Post

    raw = body if isinstance(body, bytes) else json.dumps(body).encode()
    return SENDERS[kind].parse(Post(raw, RECEIVED, **post))


def only_envelope(kind, body, **post):
    [envelope] = parse(kind, body, **post).envelopes
    return envelope
