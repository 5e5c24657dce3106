from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import ApiError, Cluster
from aiops.integrations.kubernetes.probes import ClusterProbe
from aiops.integrations.kubernetes.targets import JOB
from aiops.integrations.kubernetes.workloads import dig, pods_of, statuses_of, title
from incidents.catalog.models import Target
from incidents.evidence.log_templates import Line
from incidents.evidence.probes.base import Reading, Scope
from incidents.evidence.probes.logs import LINES_A_READ, LogProbe

_MOST_READS = 6


class PodLogs(LogProbe, ClusterProbe):
    """The end of a workload's logs, with those from before a crash, folded into kinds of line."""

    name = "pod_logs"
    target_kinds = (Target.Kind.WORKLOAD, JOB)

    pod: str = Field("", max_length=253, description="By default a few, the unready ones first.")
    container: str = Field(
        "", max_length=253, description="By default, all but init containers that have ended well."
    )

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        reads = [
            (pod["metadata"]["name"], status["name"], previous)
            for pod in pods_of(cluster, thing)
            if self.pod in ("", pod["metadata"]["name"])
            for status in self._containers(pod)
            for state, previous in (("state", False), ("lastState", True))
            if status.get(state, {}).keys() & {"running", "terminated"}
        ][:_MOST_READS]
        if not reads:
            raise RefusedError(
                _("No such container of %(thing)s has started.") % {"thing": title(thing)}
            )
        lines, failed = _read(cluster, thing["metadata"]["namespace"], reads)
        pods = ", ".join(dict.fromkeys(pod for pod, *_rest in reads))
        reading = self.reading(lines, scope, recorded("logs of %(pods)s", pods=pods))
        if not failed:
            return reading
        unread = recorded(
            "The logs of %(pods)s could not be read: %(why)s",
            pods=", ".join(failed),
            why=next(iter(failed.values())),
        )
        # What the others do not show may be in those.
        values = {name: value or None for name, value in reading.values.items()}
        return replace(reading, summary=f"{reading.summary} {unread}", values=values)

    def _containers(self, pod: JsonObject) -> list[JsonObject]:
        """Their statuses, the unready ones first."""
        if self.container:
            return [it for it in statuses_of(pod) if it["name"] == self.container]
        first = dig(pod, "status", "initContainerStatuses", default=[])
        done = [it for it in first if dig(it, "state", "terminated", "exitCode") == 0]
        rest = (it for it in statuses_of(pod) if it not in done)
        return sorted(rest, key=lambda it: it.get("ready", False))


def _read(
    cluster: Cluster, namespace: str, reads: list[tuple[str, str, bool]]
) -> tuple[list[Line], dict[str, ConnectorError]]:
    """The lines in their order of time, and what failed by pod. Raises only if all failed."""
    with ThreadPoolExecutor(len(reads)) as pool:
        readings = [
            pool.submit(
                cluster.log, namespace, pod, container=name, previous=old, tailLines=LINES_A_READ
            )
            for pod, name, old in reads
        ]
    lines, failed = [], {}
    for (pod, *_rest), reading in zip(reads, readings, strict=True):
        try:
            lines += reading.result()
        except ConnectorError as error:
            if all(it.exception() for it in readings):
                raise
            # The kubelet keeps no log of a container that it has cleared away.
            if not (isinstance(error, ApiError) and error.status in (400, 404)):
                failed[pod] = error
    return sorted(lines, key=lambda line: line[0] or 0), failed
