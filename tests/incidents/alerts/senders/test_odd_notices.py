"""Bodies that a sender sends besides its plain firing and resolved."""

import json
from datetime import timedelta
from itertools import permutations

import pytest

from incidents.alerts.triage import episodes
from tests.support.payloads import RECEIVED, only_envelope, parse, sample


def azure(context, **essentials):
    body = sample("azure/firing.json")
    body["data"]["essentials"] |= essentials
    body["data"]["alertContext"] = context
    return body


def folded(kind, *bodies):
    known = {}
    for number, body in enumerate(bodies):
        at = RECEIVED + timedelta(seconds=number)
        episodes.fold(known, [episodes.Arrival(1, only_envelope(kind, body), at, at)], timedelta(0))
    return [[episode.status for episode in history] for history in known.values()]


def test_azure_resource_health_ends_when_the_resource_is_available():
    def notice(health, time):
        context = {"status": "Updated", "properties": {"currentHealthStatus": health}}
        return azure(context, monitoringService="Resource Health", firedDateTime=time)

    down, up = notice("Unavailable", "2026-03-10T09:00Z"), notice("Available", "2026-03-10T09:10Z")
    assert folded("azure", down, up) == folded("azure", up, down) == [["resolved"]]


def test_the_all_clear_of_one_azure_health_event_leaves_another_firing():
    def notice(tracking, stage):
        context = {"status": "Active", "properties": {"trackingId": tracking, "stage": stage}}
        return azure(context, monitoringService="ServiceHealth")

    notices = notice("A", "Active"), notice("B", "Planned"), notice("B", "Complete")
    assert folded("azure", *notices) == [["firing"], ["resolved"]]


def test_two_azure_budgets_are_two_alerts_with_their_names():
    bodies = [azure({"AlertData": {"BudgetName": name}}, alertRule=None) for name in ("a", "b")]
    assert folded("azure", *bodies) == [["firing"], ["firing"]]
    assert only_envelope("azure", bodies[0]).name == "a"


@pytest.mark.parametrize(
    ("rule", "alerts"),
    [("test-metricAlertRule", 0), ("test-logAlertRule-v2", 0), ("test-database-cpu", 1)],
)
def test_only_azures_own_samples_are_taken_for_tests(rule, alerts):
    assert len(parse("azure", azure({}, alertRule=rule)).envelopes) == alerts


def test_metric_math_keeps_the_dimensions_on_which_its_metrics_agree():
    def metric(service):
        dimensions = {"ServiceName": service, "ClusterName": "main"}
        listed = [{"name": name, "value": value} for name, value in dimensions.items()]
        return {"MetricStat": {"Metric": {"Dimensions": listed}}}

    alarm = json.loads(sample("cloudwatch/firing.json")["Message"])
    alarm["Trigger"] = {"Metrics": [metric("cart"), metric("search"), {"Expression": "m1/m2"}]}
    resource = only_envelope("cloudwatch", alarm).resource
    assert (resource.cluster, resource.service) == ("main", "")


def test_a_legacy_grafana_alert_has_the_tags_that_its_series_share():
    matches = [{"tags": {"host": "db-1", "disk": disk}} for disk in "ab"]
    body = sample("grafana_legacy/firing.json") | {"evalMatches": matches, "tags": {}}
    assert only_envelope("grafana_legacy", body).labels == {"host": "db-1"}


def test_a_gcp_policy_grouped_by_metadata_gives_an_alert_for_each_group():
    def incident(app):
        series = {"resource": None, "metric": None, "metadata": {"user_labels": {"app": app}}}
        return {"incident": sample("gcp/firing.json")["incident"] | series}

    assert folded("gcp", incident("cart"), incident("search")) == [["firing"], ["firing"]]


def test_uptime_kumas_countdown_is_one_warning_about_the_address():
    def notice(text):
        return {"heartbeat": None, "monitor": None, "msg": text}

    said = "[Shop][https://u:hunter2@shop.example/] server certificate shop will expire in {} days"
    alert = only_envelope("uptime_kuma", notice(said.format(7)))
    assert (alert.name, alert.severity) == ("CertificateExpiresSoon", "warning")
    assert alert.resource.host == "shop.example"
    assert "hunter2" not in repr(alert)
    assert folded("uptime_kuma", notice(said.format(14)), notice(said.format(7))) == [["firing"]]
    domain = notice("Domain name shop.example will expire in 7 days")
    assert only_envelope("uptime_kuma", domain).name == "DomainExpiresSoon"


def problem(event, time, value="1", name="Load is 9.5"):
    given = {"event_id": event, "event_time": time, "event_value": value, "event_name": name}
    return sample("zabbix/firing.json") | given


def test_zabbix_problems_of_one_trigger_end_one_by_one_in_any_order():
    said = problem("1", "09:00:00"), problem("2", "09:00:00"), problem("2", "09:00:00", "0")
    for order in permutations(said):
        assert sorted(folded("zabbix", *order, order[0])) == [["firing"], ["resolved"]]


def test_a_zabbix_problem_that_returns_is_the_same_alert_whatever_it_measured():
    ended = problem("1", "09:00:00"), problem("1", "09:00:00", "0")
    again, other = problem("2", "09:30:00", name="Load is 12"), problem("2", "09:30:00", name="Hot")
    assert folded("zabbix", *ended, again) == [["resolved", "firing"]]
    assert folded("zabbix", *ended, other) == [["resolved"], ["firing"]]
