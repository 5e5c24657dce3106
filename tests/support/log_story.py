"""One short log, and what every log probe must make of it."""

import json
import re
from datetime import timedelta

import pytest

from aiops.core import clock
from tests.support.webserver import web_server


@pytest.fixture
def story(db):
    """(time, line): old routine and an old error, then a new error in the last minute."""
    now = clock.now()
    old, new = now - timedelta(minutes=30), now - timedelta(seconds=50)
    lines = [
        (old, "GET /cart/17 took 12ms status=200"),
        (old, "ERROR cache miss storm on shard 3"),
        (new, "ERROR pool exhausted after 30s for 10.0.0.7 password=hunter22"),
        (new, "GET /cart/9921 took 840ms status=200"),
        (new, "ERROR cache miss storm on shard 8"),
        (new, "ERROR pool exhausted after 31s for 10.0.0.9 password=hunter22"),
    ]
    return [(at + timedelta(seconds=place), line) for place, (at, line) in enumerate(lines)]


def loki_with(story):
    """A Loki with these lines in whichever stream is asked for."""

    def answer(request):
        start, end, limit = (int(request.query[name]) for name in ("start", "end", "limit"))
        wanted = json.loads(request.query["query"].partition("} |~ ")[2] or '""')
        entries = [[round(at.timestamp() * 1e6) * 1000, line] for at, line in story]
        entries = [
            [str(at), it] for at, it in entries if start <= at < end and re.search(wanted, it)
        ]
        entries = entries[:: 1 if request.query["direction"] == "forward" else -1][:limit]
        streams = [{"stream": {}, "values": entries[half::2]} for half in (1, 0)]
        return 200, {"status": "success", "data": {"resultType": "streams", "result": streams}}

    return web_server(answer)


def assert_tells_the_story(evidence):
    assert evidence.error == ""
    figures = [evidence.values[name] for name in ("lines", "errors", "new_templates")]
    assert figures == [4, 3, 1]
    assert evidence.data["lines"][0].startswith("[new, 2 times] ")
    assert "pool exhausted after 30s" in evidence.data["lines"][0]
    ending = r"status=200 \[took 840ms, before 12ms\] \(first [\d:]{8}, last [\d:]{8} UTC\)$"
    assert re.search(ending, evidence.data["lines"][2])
    assert "hunter22" not in json.dumps([evidence.values, evidence.data])
    assert evidence.component == "cart"
