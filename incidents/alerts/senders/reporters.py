"""Tells the exporter, kubelet or prober that reported an alert from what the alert is about."""

import re
from collections.abc import Mapping
from enum import Enum, auto
from functools import lru_cache


class Reporter(Enum):
    # Each watches other things, and the labels of its scrape name only itself.
    KUBE_STATE_METRICS = auto()
    KUBELET = auto()
    # It watches a machine or an address.
    EXPORTER = auto()
    # A job that scrapes whatever it finds, or a relay for the metrics of others.
    COLLECTOR = auto()


_NAMES = {
    Reporter.KUBE_STATE_METRICS: r".*kube[-_]state[-_]metrics.*",
    Reporter.KUBELET: r"(.*[-_/])?(kubelet|cadvisor)|kubernetes-nodes",
    Reporter.EXPORTER: r".*black[-_]?box.*|probe/.*|icmp|ping|snmp|telegraf|node|nodes"
    r"|(.*[-_/])?(node|windows|wmi|process|systemd|smartctl|ipmi|snmp|ping|ssl|x509-certificate"
    r"|dcgm|cloudwatch|stackdriver|statsd|graphite)[-_]?exporters?([-_].*)?",
    Reporter.COLLECTOR: r"kubernetes-(pods|services|service-endpoints|ingresses)(-slow)?"
    r"|(.*[-_/])?push[-_]?gateway|federate",
}
_PATTERNS = {reporter: re.compile(names, re.IGNORECASE) for reporter, names in _NAMES.items()}
# Only the usual ones: a site's own "invoice-exporter" is a service like any other.
_EXPORTER_OF = re.compile(
    r"((?:.*[-_])?(?:redis|valkey|memcached|postgres|postgresql|pgbouncer|mysql|mariadb|mongodb"
    r"|elasticsearch|kafka|rabbitmq|nginx|haproxy|apache|mongo|clickhouse|cassandra|zookeeper"
    r"|opensearch|mssql|oracledb|php-fpm|varnish|nats|consul))d?(?:[-_]prometheus)?[-_]?exporter"
    r"(?:[-_](?:targets|metrics|service|svc)|([-_].+))?"
)
# Kubernetes makes its suffixes without vowels, so that they spell no words.
_RANDOM = "[b-df-hj-np-tv-z0-9]"
_POD_SUFFIX = re.compile(
    rf"-(?:[0-9a-f]{{8,10}}|{_RANDOM}{{7,10}})-[a-z0-9]{{5}}$|-{_RANDOM}{{5}}$|-\d+$"
)


@lru_cache(maxsize=8192)
def reporter_named(name: str) -> Reporter | None:
    return next((kind for kind, names in _PATTERNS.items() if names.fullmatch(name)), None)


@lru_cache(maxsize=8192)
def exported_service(name: str) -> str:
    """The job `orders-postgres-exporter` speaks of `orders-postgres`."""
    found = _EXPORTER_OF.fullmatch(name)
    return found[1] + (found[2] or "") if found else name


def is_reporters_own(labels: Mapping[str, str]) -> bool:
    """Whether `pod` and `container` are those of kube-state-metrics, or of the proxy before it.

    A series with no pod of its own gets them from its scrape, and has no `uid`.
    """
    name = labels.get("pod") or labels.get("container", "")
    own = name.startswith("kube-rbac-proxy") or reporter_named(name) is Reporter.KUBE_STATE_METRICS
    return own and "uid" not in labels


def workload_of(pod: str) -> str:
    """The name of the Deployment, StatefulSet, DaemonSet or CronJob that made a pod or a Job."""
    return _POD_SUFFIX.sub("", pod)
