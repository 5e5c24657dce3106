"""Reads an alert's identity, severity and resource out of its labels."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import BeforeValidator, field_validator

from aiops.core.types import Schema
from incidents.alerts.senders.reporters import (
    Reporter,
    exported_service,
    is_reporters_own,
    reporter_named,
    workload_of,
)
from incidents.alerts.senders.severities import read_severity
from incidents.catalog.environments import canonical, environment_of
from incidents.catalog.resource import Resource
from incidents.states import Severity

LONGEST_PART = 253

_KUBERNETES = (Reporter.KUBE_STATE_METRICS, Reporter.KUBELET)
_ALSO_SEVERITY = ("Severity", "priority")
_OF_THE_SCRAPE = ("service", "app", "job")
_JOBS = ("job", "exported_job")
_PODS = ("exported_pod", "pod", "kubernetes_pod_name")
_CONTAINERS = ("exported_container", "container")
# An alert about one of these has no pod of its own, and they are mostly named for their workload.
_OBJECTS = (
    *("horizontalpodautoscaler", "poddisruptionbudget"),
    *("persistentvolumeclaim", "persistentvolume"),
)
# Where a prober is scraped at its own address, one of these has the address that it tried.
_PROBED = ("target", "url")

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class LabelMapping(Schema):
    """For each part, the labels to read: the first one with a value wins.

    Prometheus moves a series' own label to `exported_*` when the scrape target has one of the
    same name, so those come first.
    """

    cluster: Names = ("cluster",)
    namespace: Names = ("exported_namespace", "namespace")
    service: Names = ("exported_service", "service", "app", "exported_job", "job")
    # Read where `service` names nothing but the reporter. After these comes the pod's name.
    workload: Names = ("deployment", "statefulset", "daemonset", "cronjob", "workload")
    node: Names = ("exported_node", "node", "kubernetes_node")
    host: Names = ("host", "hostname", "nodename")
    instance: Names = ("exported_instance", "instance")
    # By default the usual ones, in any spelling. With none listed, the source's own counts.
    environment: Names | None = None
    severity: Names = ("severity",)
    # A site's own words for severity, such as {"red": "critical"}.
    severity_words: dict[str, Severity] = {}
    # Left out of an alert's identity, so that both halves of a Prometheus pair send one alert.
    replica: Names = ("prometheus_replica", "__replica__", "rule_replica", "receive_replica")

    @field_validator("severity_words")
    @classmethod
    def _ignore_case(cls, words: dict[str, Severity]) -> dict[str, Severity]:
        return {word.lower(): severity for word, severity in words.items()}

    @cached_property
    def as_text(self) -> str:
        return self.model_dump_json()

    def fingerprint(self, labels: Mapping[str, str]) -> str:
        replica = self.replica
        return digest(*[f"{n}\0{v}" for n, v in sorted(labels.items()) if v and n not in replica])

    def severity_of(self, labels: Mapping[str, str], otherwise: str = "") -> Severity:
        word = _first(labels, self.severity) or otherwise or _first(labels, _ALSO_SEVERITY)
        return (
            self.severity_words.get(word.strip().lower()) or read_severity(word) or Severity.WARNING
        )

    def resource(self, labels: Mapping[str, str]) -> Resource:
        """A scrape's labels name the exporter, and acting on them would hit the exporter."""
        namespace, node = _first(labels, self.namespace), _first(labels, self.node)
        instance, host = _first(labels, self.instance), _first(labels, self.host)
        service, reporter = self._service(labels, instance)
        if reporter is Reporter.EXPORTER and "://" not in instance:
            probed = _first(labels, _PROBED)
            instance = probed if "://" in probed else instance
        if reporter is Reporter.KUBE_STATE_METRICS:
            instance = ""
        host = host or node or _host_of(instance)
        if reporter is Reporter.KUBELET and service:
            instance = ""
        in_none = service == labels.get("persistentvolume") if service else host
        if reporter and in_none and "exported_namespace" not in labels:
            # Machines, addresses and volumes are in no namespace: this one is the reporter's.
            namespace = ""
        cluster, environment = _first(labels, self.cluster), self.environment_of(labels)
        return Resource(cluster, namespace, service, node, host, instance, environment)

    def _service(self, labels: Mapping[str, str], instance: str) -> tuple[str, Reporter | None]:
        """And the reporter, if the labels name one."""
        service, reporter = "", reporter_named(labels.get("job", "")[:LONGEST_PART])
        for name in self.service:
            if not (value := labels.get(name, "")[:LONGEST_PART]):
                continue
            if named := reporter_named(value):
                reporter = named if reporter in (None, Reporter.COLLECTOR) else reporter
            elif name in _JOBS and instance.startswith("http") and "://" in instance:
                # A prober's job lists many addresses, unless it is named for this one.
                service, reporter = (
                    service or (value if value in instance else ""),
                    Reporter.EXPORTER,
                )
            elif not service and (
                reporter is not Reporter.KUBE_STATE_METRICS or name not in _OF_THE_SCRAPE
            ):
                service = exported_service(value)
            if service and not reporter:
                break
        return service or self._workload(labels, reporter), reporter

    def _workload(self, labels: Mapping[str, str], reporter: Reporter | None) -> str:
        # A site's own list may end in `container`, which is often the exporter's.
        if (workload := _first(labels, self.workload)) and workload != "kube-state-metrics":
            return workload
        if reporter is Reporter.EXPORTER:
            return ""
        pod, container = _first(labels, _PODS), _first(labels, _CONTAINERS)
        # A rule that sums may keep the object, and drop every label that names the reporter.
        if reporter not in _KUBERNETES and pod:
            return "" if reporter_named(workload := workload_of(pod)) else workload
        if job := _first(labels, ("job_name",)):
            return workload_of(job)
        if named := _first(labels, _OBJECTS):
            return named
        is_exported = "exported_pod" in labels or "exported_container" in labels
        is_reporter = not is_exported and is_reporters_own(labels)
        if reporter not in _KUBERNETES or is_reporter:
            return ""
        workload = workload_of(pod)
        # A static pod is named for its container and its node.
        is_static = container and workload.startswith(f"{container}-") and workload == pod
        return container if is_static or not pod else workload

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
