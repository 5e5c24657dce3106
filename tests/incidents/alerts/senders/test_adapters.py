import hmac
import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from aiops.core.errors import RefusedError
from incidents.alerts.senders import SENDERS, LabelMapping
from incidents.catalog.resource import Resource
from tests.support.payloads import EXPECTED, PAYLOADS, RECEIVED, only_envelope, parse, sample


def pushed(labels, mapping=None, **alert):
    mapping = LabelMapping.model_validate(mapping or {})
    return only_envelope("prometheus", [{"labels": labels, **alert}], label_mapping=mapping)


@pytest.mark.parametrize("name", EXPECTED)
def test_every_sample_gives_what_is_expected(name):
    kind, expected = name.split("/")[0], EXPECTED[name]
    body = (PAYLOADS / name).read_bytes()
    if expected["outcome"] == "refused":
        with pytest.raises(RefusedError):
            parse(kind, body)
        return
    for envelope, alert in zip(parse(kind, body).envelopes, expected["alerts"], strict=True):
        start = envelope.starts_at or envelope.sent_at
        read = {
            "name": envelope.name,
            "status": "firing" if envelope.firing else "resolved",
            "severity": envelope.severity,
            "service": envelope.resource.service,
            "namespace": envelope.resource.namespace,
            "starts_at": start and f"{start:%Y-%m-%dT%H:%M:%SZ}",
        }
        stated = [field for field in read if alert[field] is not None]
        assert [read[field] for field in stated] == [alert[field] for field in stated]


def test_every_sample_is_one_alert_or_another_as_its_sender_means():
    pairs = {
        (alert["identity"], (name.split("/")[0], envelope.fingerprint))
        for name, expected in EXPECTED.items()
        if expected["alerts"]
        for alert, envelope in zip(
            expected["alerts"], parse(name.split("/")[0], sample(name)).envelopes, strict=True
        )
    }
    assert len(pairs) == len(dict(pairs)) == len({fingerprint for _, fingerprint in pairs})


KSM = {
    "job": "kube-state-metrics",
    "instance": "192.0.2.1:8080",
    "service": "mon-kube-state-metrics",
    "container": "kube-state-metrics",
    "namespace": "monitoring",
}


@pytest.mark.parametrize(
    ("labels", "resource"),
    [
        ({"instance": "db-1:9100"}, Resource(host="db-1", instance="db-1:9100")),
        ({"instance": "[2001:db8::1]:9"}, Resource(host="2001:db8::1", instance="[2001:db8::1]:9")),
        ({"instance": "https://a.test/x"}, Resource(host="a.test", instance="https://a.test/x")),
        ({"instance": "[oops"}, Resource(host="[oops", instance="[oops")),
        ({"job": "pushgateway", "exported_job": "backup"}, Resource(service="backup")),
        (KSM | {"node": "n1"}, Resource(node="n1", host="n1")),
        (
            KSM | {"exported_namespace": "shop", "statefulset": "db"},
            Resource(namespace="shop", service="db"),
        ),
        (
            KSM | {"exported_namespace": "shop", "exported_container": "cart"},
            Resource(namespace="shop", service="cart"),
        ),
    ],
)
def test_the_resource_is_what_failed_and_never_the_exporter(labels, resource):
    assert pushed(labels).resource == resource


def test_a_source_can_name_its_own_labels_and_severity_words():
    mapping = {"service": "team_app", "severity": ["level"], "severity_words": {"Page": "critical"}}
    envelope = pushed({"service": "exporter", "team_app": "cart", "level": "PAGE"}, mapping)
    assert (envelope.resource.service, envelope.severity) == ("cart", "critical")


def test_two_prometheus_replicas_send_one_alert():
    one, two = (pushed({"alertname": "Down", "prometheus_replica": n}) for n in "01")
    assert one.fingerprint == two.fingerprint != pushed({"alertname": "Down", "a": "0"}).fingerprint


def test_a_pushed_alert_fires_until_its_end():
    end = RECEIVED + timedelta(minutes=4)
    assert pushed({"a": "b"}, endsAt=end.isoformat()).lease_until == end
    assert pushed({"a": "b"}).lease_until == RECEIVED + timedelta(minutes=5)
    assert not pushed({"a": "b"}, endsAt=RECEIVED.isoformat()).firing


def test_one_group_key_on_two_receivers_is_two_groups():
    body = sample("alertmanager/firing.json") | {"groupKey": "k" * 5000}
    body["groupLabels"] = {"service": "checkout"}
    groups = {only_envelope("alertmanager", body | {"receiver": r}).group for r in "ab"}
    assert len(groups) == 2
    assert max(map(len, groups)) <= 400


def test_a_cut_list_is_pointed_out():
    assert "46" in parse("alertmanager", sample("alertmanager/truncated.json")).note


def test_only_missing_data_and_failed_queries_are_about_the_monitoring():
    flagged = {
        name
        for name, expected in EXPECTED.items()
        if expected["alerts"]
        and parse(name.split("/")[0], sample(name)).envelopes[0].about_monitoring
    }
    assert flagged == {name for name in EXPECTED if "no_data" in name or "datasource" in name}


def test_only_web_addresses_become_links():
    envelope = pushed(
        {"a": "b"},
        generatorURL="javascript:alert(1)",
        annotations={"runbook_url": "HTTPS://wiki.example/a"},
    )
    assert envelope.links == {"Runbook": "HTTPS://wiki.example/a"}


def test_credentials_in_a_body_are_not_kept():
    key = "c0ffee" * 5 + "42"
    event = sample("pagerduty/firing.json") | {"routing_key": key}
    event["payload"]["custom_details"] = {"settings": f"key {key}", "password": "hunter2"}
    monitor = sample("uptime_kuma/firing.json")
    monitor["monitor"] |= {
        "basic_auth_pass": "hunter2",
        "url": "https://u:hunter2@a.test/?k=" + key,
    }

    kept = repr(
        [
            parse("pagerduty", event),
            parse("uptime_kuma", monitor),
            pushed({"instance": "mysql://app:hunter2@db/"}, annotations={"a": "password=hunter2"}),
        ]
    )

    assert key not in kept
    assert "hunter2" not in kept


def test_pagerduty_clients_can_resolve_with_the_key_that_they_were_given():
    trigger = sample("pagerduty/firing.json")
    del trigger["dedup_key"]
    triggered = parse("pagerduty", trigger)
    resolve = {"event_action": "resolve", "dedup_key": triggered.reply["dedup_key"]}
    assert triggered.reply["status"] == "success"
    assert only_envelope("pagerduty", resolve).fingerprint == triggered.envelopes[0].fingerprint


@pytest.mark.parametrize(
    ("address", "offered"),
    [
        ("https://sns.eu-west-1.amazonaws.com/?Action=ConfirmSubscription&Token=1", True),
        ("https://sns.eu-west-1.amazonaws.com.example/", False),
        ("http://sns.eu-west-1.amazonaws.com/", False),
    ],
)
def test_a_subscription_link_is_offered_only_if_it_leads_to_sns(address, offered):
    body = sample("cloudwatch/subscription_confirmation.json") | {"SubscribeURL": address}
    assert parse("cloudwatch", body).link == (address if offered else "")


def test_sns_raw_delivery_gives_the_same_alert():
    body = sample("cloudwatch/firing.json")
    assert parse("cloudwatch", body["Message"].encode()) == parse("cloudwatch", body)


def test_an_azure_rule_split_by_dimension_gives_an_alert_for_each():
    def fingerprint(disk):
        body = sample("azure/firing.json")
        condition = body["data"]["alertContext"]["condition"]["allOf"][0]
        condition["dimensions"] = [{"name": "disk", "value": disk}]
        return only_envelope("azure", body).fingerprint

    assert fingerprint("C") != fingerprint("D")


def test_a_sentry_regression_does_not_start_at_the_first_sighting():
    envelope = only_envelope(
        "sentry", sample("sentry/issue_created.json") | {"action": "unresolved"}
    )
    assert envelope.firing
    assert envelope.starts_at is None


def test_a_sentry_issue_alert_names_its_project():
    url = "https://sentry.example/api/0/projects/shop/cart/events/e1/"
    event = {"issue_id": 7, "title": "KeyError", "level": "fatal", "url": url}
    envelope = only_envelope("sentry", {"action": "triggered", "data": {"event": event}})
    assert (envelope.resource.service, envelope.severity) == ("cart", "critical")


def test_uptime_kuma_may_post_a_form():
    body = sample("uptime_kuma/firing.json")
    form = f'--b\r\nContent-Disposition: form-data; name="data"\r\n\r\n{json.dumps(body)}\r\n--b--'
    headers = {"content-type": "multipart/form-data; boundary=b"}
    assert parse("uptime_kuma", form.encode(), headers=headers) == parse("uptime_kuma", body)


def test_zabbix_recovery_is_in_the_servers_zone():
    envelope = only_envelope("zabbix", sample("zabbix/resolved.json"))
    assert envelope.ends_at == datetime(2026, 3, 10, 8, 52, 5, tzinfo=UTC)


@pytest.mark.parametrize(
    ("kind", "headers", "signed"),
    [
        ("sentry", {}, b"{}"),
        ("grafana", {}, b"{}"),
        ("grafana", {"x-grafana-alerting-timestamp": "17"}, b"17:{}"),
    ],
)
def test_a_signature_holds_only_for_its_body_and_secret(kind, headers, signed):
    sender = SENDERS[kind]
    assert not sender.signature_holds(b"{}", headers, "secret")
    headers = headers | {sender.signature_header: hmac.digest(b"secret", signed, "sha256").hex()}
    assert sender.signature_holds(b"{}", headers, "secret")
    assert not sender.signature_holds(b"{} ", headers, "secret")
    assert not sender.signature_holds(b"{}", headers, "other")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("pagerduty/missing_summary.json", "payload.summary"),
        ("azure/not_common_schema.json", "common alert schema"),
    ],
)
def test_a_refusal_says_what_to_mend(name, cause):
    with pytest.raises(RefusedError, match=cause):
        parse(name.split("/")[0], sample(name))


@pytest.mark.parametrize("kind", SENDERS)
def test_the_configuration_holds_the_address_and_the_token(kind):
    text = SENDERS[kind].configuration_for("https://ops.example/api/v1/ingest/a", "t0ken")
    assert all(part in text for part in ("ops.example", "/api/v1/ingest/a", "t0ken"))


def test_the_prometheus_configuration_splits_the_address_as_prometheus_wants():
    text = SENDERS["prometheus"].configuration_for("https://ops.example:8/api/v1/ingest/a", "123")
    assert yaml.safe_load(text)["alerting"]["alertmanagers"] == [
        {
            "scheme": "https",
            "path_prefix": "/api/v1/ingest/a",
            "static_configs": [{"targets": ["ops.example:8"]}],
            "authorization": {"credentials": "123"},
        }
    ]
