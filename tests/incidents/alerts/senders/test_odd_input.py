import copy
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from aiops.core.errors import RefusedError
from incidents.alerts.senders import SENDERS, FieldMapping
from incidents.alerts.senders.reading import MOST_ALERTS, MOST_CHARACTERS, MOST_LABELS
from tests.support.payloads import EXPECTED, only_envelope, parse, sample


def group(**alert):
    return {"alerts": [{"status": "firing", "labels": {"alertname": "A"}, **alert}]}


def test_a_byte_order_mark_changes_nothing():
    body = json.dumps(group()).encode()
    assert parse("alertmanager", b"\xef\xbb\xbf" + body) == parse("alertmanager", body)


def test_what_cannot_be_stored_is_replaced_and_the_rest_is_kept():
    labels = {"a": "x\0y", "b": "\ud83d!", "c": "🔥", "d": "\\u0000", "e": 7, "f": None, "g": True}
    assert only_envelope("alertmanager", group(labels=labels)).labels == labels | {
        "a": "x\ufffdy",
        "b": "\ufffd!",
        "e": "7",
        "f": "",
        "g": "true",
    }


def test_a_long_description_is_kept_whole():
    annotations = {"description": "é" * 50_000}
    assert only_envelope("alertmanager", group(annotations=annotations)).annotations == annotations


@pytest.mark.parametrize(
    ("written", "start"),
    [
        ("2026-03-10T14:00:00.123456789+05:45", datetime(2026, 3, 10, 8, 15, 0, 123456, UTC)),
        ("2026-03-10 08:15:00", datetime(2026, 3, 10, 8, 15, tzinfo=UTC)),
        ("0001-01-01T00:00:00+08:00", None),
        ("9999-12-31T23:59:59-08:00", None),
        ("", None),
    ],
)
def test_times_are_read_in_any_zone_and_placeholders_mean_no_time(written, start):
    assert only_envelope("alertmanager", group(startsAt=written)).starts_at == start


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "Invalid JSON"),
        (b"{'alerts': []}", "line 1 column 2"),
        (b'{"alerts": ' + b"[" * 100_000, "recursion limit"),
        ({}, "alerts: Field required"),
        (group(status="maybe"), "alerts.0.status"),
        (group(labels={}), "alerts.0.labels"),
        (group(startsAt="yesterday"), "alerts.0.startsAt"),
        ({"alerts": group()["alerts"] * (MOST_ALERTS + 1)}, f"at most {MOST_ALERTS}"),
        (group(labels={f"l{n}": "v" for n in range(MOST_LABELS + 1)}), f"over {MOST_LABELS}"),
        (group(annotations={"a": "x" * MOST_CHARACTERS}), "characters of text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(body, cause):
    with pytest.raises(RefusedError, match=cause):
        parse("alertmanager", body)


ODD = ["\0", "\udc00", "9999-12-31T23:59:59-23:00", "0001-01-01T00:00:00+23:00", "[::", 10**30]
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
GENERIC = {"name": "A", "id": "1", "service": "s", "starts_at": 1, "labels": {}, "links": {"a": ""}}
SAMPLES = [(name.split("/")[0], sample(name)) for name in EXPECTED] + [("generic", GENERIC)] * 5


def slots(value):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


def check_storable_or_refused(kind, body, **post):
    try:
        parsed = parse(kind, body, **post)
    except RefusedError as refusal:
        assert str(refusal).encode()
        return
    assert parsed.envelopes or parsed.note
    for envelope in parsed.envelopes:
        assert envelope.name or not envelope.firing
        for holder, key in slots(to_builtins(envelope, builtin_types=[datetime])):
            if isinstance(holder[key], str):
                assert b"\0" not in f"{key}{holder[key]}".encode()
            elif isinstance(holder[key], datetime):
                assert holder[key] + timedelta(days=3650) > datetime(1970, 1, 1, tzinfo=UTC)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(SAMPLES), st.integers(0, 200), JSON)
def test_any_value_anywhere_in_a_body_gives_alerts_or_a_refusal(example, place, value):
    kind, body = copy.deepcopy(example)
    places = list(slots(body))
    holder, key = places[place % len(places)]
    holder[key] = value
    check_storable_or_refused(kind, body)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(JSON | st.binary())
def test_any_body_gives_alerts_or_a_refusal(body):
    for kind in SENDERS:
        check_storable_or_refused(kind, body)
    check_storable_or_refused("generic", body, field_mapping=FieldMapping(name="0", id=("$.0.0",)))
