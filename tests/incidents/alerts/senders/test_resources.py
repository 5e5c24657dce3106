"""What an alert is about, how bad it is, and when its sender's group counts."""

import pytest

from incidents.alerts.matchers import parse_matchers
from incidents.alerts.senders import LabelMapping
from incidents.catalog.resource import Resource
from tests.support.payloads import only_envelope, sample

KSM = {
    "job": "kube-state-metrics",
    "service": "kps-kube-state-metrics",
    "instance": "10.1.0.5:8080",
    "namespace": "shop",
}
OF_KSM = KSM | {"pod": "kps-kube-state-metrics-6b7c9d5f48-q8z2m", "container": "kube-state-metrics"}
KUBELET = {"job": "kubelet", "service": "kps-kubelet", "instance": "10.9.0.4:10250", "node": "n1"}
SHOP = "https://shop.example/health"


def pushed(labels, **mapping):
    return only_envelope("prometheus", [{"labels": labels}], label_mapping=LabelMapping(**mapping))


@pytest.mark.parametrize(
    ("labels", "service"),
    [
        (KSM | {"pod": "cart-api-7d9f8b6c5d-x2x4z", "container": "app"}, "cart-api"),
        (KSM | {"pod": "orders-db-0", "container": "postgres"}, "orders-db"),
        (KSM | {"pod": "log-shipper-x2x4z", "container": "main"}, "log-shipper"),
        (KSM | {"pod": "mail-exporter-x2x4z"}, "mail-exporter"),
        (KSM | {"pod": "backup-29471160-x2x4z"}, "backup"),
        (KSM | {"pod": "etcd-master", "container": "etcd"}, "etcd"),
        (OF_KSM | {"exported_pod": "cart-7d9f8b6c5d-x2x4z", "exported_container": "app"}, "cart"),
        (OF_KSM | {"job_name": "backup-29471160"}, "backup"),
        ({"namespace": "shop", "job_name": "backup-29471160"}, "backup"),
        (KSM | {"container": "kube-rbac-proxy-main", "node": "n1"}, ""),
        (OF_KSM | {"persistentvolume": "pvc-1"}, "pvc-1"),
        (OF_KSM | {"horizontalpodautoscaler": "cart"}, "cart"),
        (OF_KSM | {"resourcequota": "limits"}, ""),
        (OF_KSM | {"job": "kubernetes-service-endpoints", "deployment": "cart"}, "cart"),
        (OF_KSM | {"uid": "0b6f"}, "kps-kube-state-metrics"),
        (KUBELET | {"pod": "wiki-6d9c7b5f44-x2k8q", "container": "app"}, "wiki"),
        (KUBELET | {"persistentvolumeclaim": "uploads"}, "uploads"),
        (KUBELET | {"service": "cart"}, "cart"),
        (KUBELET, ""),
        ({"job": "kubernetes-pods", "pod": "cart-7d9f8b6c5d-x2x4z"}, "cart"),
        ({"job": "node-exporter", "service": "kps-prometheus-node-exporter", "pod": "a-0"}, ""),
        ({"job": "orders-postgres-exporter"}, "orders-postgres"),
        ({"job": "invoice-exporter"}, "invoice-exporter"),
        ({"job": "node-exporter-eu", "instance": "db-1:9100"}, ""),
        ({"job": "redis_exporter_targets"}, "redis"),
        ({"job": "redis-exporter-carts"}, "redis-carts"),
        ({"job": "clickhouse-exporter"}, "clickhouse"),
        ({"job": "blackbox-tcp", "instance": "db-1:5432"}, ""),
        ({"job": "blackbox", "instance": SHOP, "service": "storefront"}, "storefront"),
        ({"job": "websites", "instance": SHOP}, ""),
        ({"job": "shop", "instance": SHOP}, "shop"),
    ],
)
def test_the_service_is_never_the_reporter(labels, service):
    assert pushed(labels).resource.service == service


@pytest.mark.parametrize(
    "labels",
    [
        {"job": "blackbox", "instance": SHOP},
        {"job": "probe/monitoring/shop", "namespace": "monitoring", "instance": SHOP},
        {"job": "blackbox_exporter", "instance": "prober:9115", "target": SHOP},
    ],
)
def test_a_probes_alert_is_about_the_address_that_it_tried(labels):
    assert pushed(labels).resource == Resource(host="shop.example", instance=SHOP)


@pytest.mark.parametrize(
    ("by", "labels", "counts"),
    [
        ("", {"service": "cart"}, False),
        ("alertname namespace cluster", {"namespace": "shop", "cluster": "eu"}, False),
        ("job", {"job": "blackbox", "instance": SHOP}, False),
        ("job", {"job": "apps", "app": "cart"}, False),
        ("service instance", KSM | {"deployment": "cart"}, False),
        ("container", KSM | {"pod": "cart-0", "container": "app"}, False),
        ("job", {"job": "redis"}, True),
        ("node", KUBELET | {"pod": "cart-0"}, True),
        ("instance", {"job": "node", "instance": "db-1:9100"}, True),
        ("deployment", KSM | {"deployment": "cart"}, True),
    ],
)
@pytest.mark.parametrize("kind", ["alertmanager", "grafana"])
def test_a_senders_group_counts_only_if_its_labels_name_the_resource(kind, by, labels, counts):
    labels = labels | {"alertname": "Down"}
    body = {
        "groupKey": "key",
        "groupLabels": {name: labels[name] for name in by.split()},
        "alerts": [{"status": "firing", "labels": labels}],
    }
    assert bool(only_envelope(kind, body).group) is counts


@pytest.mark.parametrize(
    ("severity", "words"),
    [
        ("critical", "page,High,ERROR,P1,p 2,sev1,SEV-0,S1,1 - Critical,Major (P3),P1 Outage,严重"),
        ("critical", "page-oncall,critical_page,High Priority,team-p1,sev01,outage,alert"),
        ("warning", "low-disk,warning-high,do-not-page,level 1"),
        ("warning", ",warn,P3,sev2,minor,P2 - Medium,non-critical,no page,P10,15,mauve"),
        ("info", "low,notice,P4,Sev 3,4 - Low,Not classified"),
    ],
)
def test_severity_words_mean_the_same_in_every_sender(severity, words):
    for word in words.split(","):
        pagerduty, gcp = sample("pagerduty/firing.json"), sample("gcp/firing.json")
        pagerduty["payload"]["severity"] = gcp["incident"]["severity"] = word
        envelopes = [
            pushed({"alertname": "Down", "severity": word}),
            pushed({"alertname": "Down", "priority": word}),
            only_envelope("generic", {"name": "Down", "severity": word}),
            only_envelope("datadog", sample("datadog/firing.json") | {"alert_priority": word}),
            only_envelope("pagerduty", pagerduty),
            only_envelope("gcp", gcp),
        ]
        assert {envelope.severity for envelope in envelopes} == {severity}, word


@pytest.mark.parametrize(
    ("matchers", "matches"),
    [
        ('severity="critical"', True),
        ('severity!="critical"', False),
        ('severity=~"warning|info"', False),
        ('severity="page"', True),
        ('severity!="page"', False),
        ('service="cart"', True),
        ('service!="cart"', False),
        ('service="kps-kube-state-metrics"', True),
    ],
)
def test_matchers_see_what_is_shown_and_still_know_the_senders_word(matchers, matches):
    alert = pushed(KSM | {"severity": "page", "deployment": "cart"})
    assert parse_matchers(matchers).matches(alert.matched_labels()) is matches


def test_a_word_that_the_site_made_critical_is_no_warning_to_a_matcher():
    alert = pushed({"severity": "warning"}, severity_words={"warning": "critical"})
    assert not parse_matchers('severity="warning"').matches(alert.matched_labels())
