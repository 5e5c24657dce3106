"""An alert that is sent again is recalled, and reads as it would have."""

import json
from datetime import UTC, datetime

import pytest

from incidents.alerts.senders import SENDERS, LabelMapping, Post, repeats
from tests.support.alerts import member

NOW = datetime(2026, 1, 1, tzinfo=UTC)
ALERT = member(starts_at=NOW, service="cart", app="shop", annotations={"dsn": "db_pass=hunter2"})


@pytest.fixture(autouse=True)
def memory(monkeypatch):
    monkeypatch.setattr(repeats, "_memory", repeats._Memory())
    return repeats._memory


def read(alert, kind="alertmanager", grouped_by=None, **mapping):
    body = {"alerts": [alert], "groupKey": "key", "groupLabels": grouped_by}
    post = Post(json.dumps(body).encode(), NOW, label_mapping=LabelMapping(**mapping))
    return SENDERS[kind].parse(post).envelopes[0]


def test_a_repeat_is_not_read_again_and_its_secret_is_not_kept(memory, monkeypatch):
    first = read(ALERT)
    monkeypatch.delattr(Post, "envelope")

    assert read(ALERT) == first
    assert "hunter2" not in str(vars(memory))


def test_nothing_of_another_body_mapping_or_sender_is_recalled():
    alert = ALERT | {"valueString": "7"}

    assert read(alert, grouped_by={"service": "cart"}).group
    assert not read(alert).group
    assert read(alert, service="app").resource.service == "shop"
    assert read(alert, "grafana").annotations["value"] == "7"
    assert not read(alert | {"status": "resolved"}).firing


def test_odd_numbers_are_told_apart():
    values = None, float("nan"), 1, 1.0, True, 10**30
    seen = [read(member(starts_at=NOW, n=value)).labels["n"] for value in values]
    assert seen == ["", "NaN", "1", "1.0", "true", str(10**30)]


def test_the_memory_is_bounded(memory, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_BYTES", 5000)
    for number in range(50):
        read(member(starts_at=NOW, number=number))

    assert 0 < sum(map(len, (memory.recent | memory.older).values())) <= 5000
