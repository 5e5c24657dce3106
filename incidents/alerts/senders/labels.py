"""Reads an alert's identity, severity and resource out of its labels."""

from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, field_validator

from aiops.core.types import Schema
from incidents.catalog.environments import canonical, environment_of
from incidents.catalog.resource import Resource
from incidents.states import Severity

KUBE_STATE_METRICS = "kube-state-metrics"
LONGEST_PART = 253

_SEVERITIES = {
    word: severity
    for severity, words in {
        Severity.CRITICAL: "critical crit fatal emergency disaster p0 p1 p2 sev0 sev1",
        Severity.INFO: "info informational information none p4 p5 sev3 sev4",
    }.items()
    for word in words.split()
}

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class LabelMapping(Schema):
    """For each part, the labels to read: the first one with a value wins.

    Prometheus moves a series' own label to `exported_*` when the scrape target has one of the
    same name, so those come first.
    """

    cluster: Names = ("cluster",)
    namespace: Names = ("exported_namespace", "namespace")
    service: Names = ("exported_service", "service", "app", "exported_job", "job")
    # Read in place of `service` on alerts from kube-state-metrics.
    workload: Names = ("deployment", "statefulset", "daemonset", "exported_container", "container")
    node: Names = ("exported_node", "node", "kubernetes_node")
    host: Names = ("host", "hostname", "nodename")
    instance: Names = ("exported_instance", "instance")
    # By default the usual ones, in any spelling. With none listed, the source's own counts.
    environment: Names | None = None
    severity: Names = ("severity",)
    # A site's own words for severity, such as {"page": "critical"}.
    severity_words: dict[str, Severity] = {}
    # Left out of an alert's identity, so that both halves of a Prometheus pair send one alert.
    replica: Names = ("prometheus_replica", "__replica__", "rule_replica", "receive_replica")

    @field_validator("severity_words")
    @classmethod
    def _ignore_case(cls, words: dict[str, Severity]) -> dict[str, Severity]:
        return {word.lower(): severity for word, severity in words.items()}

    def fingerprint(self, labels: Mapping[str, str]) -> str:
        replica = self.replica
        return digest(*[f"{n}\0{v}" for n, v in sorted(labels.items()) if v and n not in replica])

    def severity_of(self, labels: Mapping[str, str], otherwise: str = "") -> Severity:
        word = (_first(labels, self.severity) or otherwise).strip().lower()
        return self.severity_words.get(word) or _SEVERITIES.get(word, Severity.WARNING)

    def resource(self, labels: Mapping[str, str]) -> Resource:
        namespace, node = _first(labels, self.namespace), _first(labels, self.node)
        if labels.get("job", "").endswith(KUBE_STATE_METRICS):
            # The scrape's labels name the exporter, and acting on them would hit the exporter.
            service, instance = _first(labels, self.workload), ""
            if service == KUBE_STATE_METRICS:
                service = ""
                if node and "exported_namespace" not in labels:
                    namespace = ""
        else:
            service, instance = _first(labels, self.service), _first(labels, self.instance)
        host = _first(labels, self.host) or node or _host_of(instance)
        cluster, environment = _first(labels, self.cluster), self.environment_of(labels)
        return Resource(cluster, namespace, service, node, host, instance, environment)

    def environment_of(self, labels: Mapping[str, str]) -> str:
        if self.environment is None:
            return environment_of(labels)
        return canonical(_first(labels, self.environment))


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


def _first(labels: Mapping[str, str], names: tuple[str, ...]) -> str:
    for name in names:
        if value := labels.get(name):
            return value[:LONGEST_PART]
    return ""


@lru_cache(maxsize=8192)
def _host_of(instance: str) -> str:
    """An instance is a name, a name and port, or the address that a prober was given."""
    with suppress(ValueError):
        if instance.count(":") == 1 or "://" in instance or instance.startswith("["):
            return urlsplit(instance if "://" in instance else f"//{instance}").hostname or ""
    return instance
