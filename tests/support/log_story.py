"""One short log, and what every log probe must make of it."""

import json
import re
from datetime import timedelta

import pytest

from aiops.core import clock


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
