from datetime import UTC, datetime

import pytest

from aiops.core.errors import RefusedError
from incidents.alerts.senders import FieldMapping
from tests.support.payloads import only_envelope, parse

MAPPING = FieldMapping.model_validate(
    {
        "alerts": "result.checks",
        "name": "title",
        "id": "key",
        "status": "state",
        "resolved_when": ["Green"],
        "severity": "priority",
        "starts_at": "since",
        "labels": {"service": "tags.service.name", "host": "hosts[0]", "cluster": "$.site"},
        "links": {"Source": "url"},
    }
)


def test_an_alert_may_come_alone_in_a_list_or_under_alerts():
    alert = {"name": "BackupFailed", "service": "ledger", "severity": "Critical", "summary": "Late"}
    envelope = only_envelope("generic", alert)
    assert (envelope.resource.service, envelope.severity) == ("ledger", "critical")
    assert envelope.annotations == {"summary": "Late"}
    assert envelope == only_envelope("generic", [alert])
    assert envelope == only_envelope("generic", {"alerts": [alert]})


@pytest.mark.parametrize("same", [{"id": 7}, {"name": "A", "host": "db-1"}])
def test_a_resolve_needs_only_what_identifies_the_alert(same):
    firing = only_envelope("generic", {"name": "A", "severity": "critical"} | same)
    resolved = only_envelope("generic", {"status": "resolved"} | same)
    assert (resolved.fingerprint, resolved.firing) == (firing.fingerprint, False)
    assert resolved.severity is None


def test_a_field_mapping_reads_any_json():
    check = {
        "title": "Slow",
        "key": 1,
        "state": "red",
        "priority": "P1",
        "since": 1773130747000,
        "tags": {"service.name": "cart"},
        "hosts": ["web-1"],
    }
    body = {"site": "eu", "result": {"checks": [check, {"key": 1, "state": "GREEN"}]}}

    firing, resolved = parse("generic", body, field_mapping=MAPPING).envelopes

    assert (firing.name, firing.firing, firing.severity) == ("Slow", True, "critical")
    assert firing.resource.named_parts() == {"cluster": "eu", "service": "cart", "host": "web-1"}
    assert firing.starts_at == datetime(2026, 3, 10, 8, 19, 7, tzinfo=UTC)
    assert (resolved.fingerprint, resolved.firing) == (firing.fingerprint, False)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({}, "no alerts at 'result.checks'"),
        ({"result": {"checks": [{"key": 1}]}}, "no name at 'title'"),
        ({"result": {"checks": [{"title": "A"}]}}, "no id at 'key'"),
    ],
)
def test_a_path_that_leads_nowhere_is_named(body, cause):
    with pytest.raises(RefusedError, match=cause):
        parse("generic", body, field_mapping=MAPPING)


def test_a_shared_value_cannot_blow_a_small_body_up():
    body = {"site": "x" * 500_000, "result": {"checks": [{"title": "A", "key": 1}] * 10_000}}
    with pytest.raises(RefusedError, match="mapped alerts come to over"):
        parse("generic", body, field_mapping=MAPPING)


def test_unknown_json_without_a_mapping_says_that_one_is_needed():
    with pytest.raises(RefusedError, match="field mapping"):
        parse("generic", {"title": "A"})
