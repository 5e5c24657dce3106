from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.probes import ClusterProbe
from aiops.integrations.kubernetes.workloads import dig, pods_of, title
from incidents.evidence.probes.base import Reading, Scope
from incidents.evidence.probes.logs import LINES_A_READ, LogProbe

_MOST_READS = 6


class PodLogs(LogProbe, ClusterProbe):
    """The end of a workload's logs, with those from before a crash, folded into kinds of line."""

    name = "pod_logs"

    pod: str = Field("", max_length=253, description="By default a few, the unready ones first.")
    container: str = Field("", max_length=253, description="By default, all.")

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        reads = [
            (pod["metadata"]["name"], status["name"], previous)
            for pod in pods_of(cluster, thing)
            if self.pod in ("", pod["metadata"]["name"])
            for status in dig(pod, "status", "containerStatuses", default=[])
            if self.container in ("", status["name"])
            for state, previous in (("state", False), ("lastState", True))
            if status.get(state, {}).keys() & {"running", "terminated"}
        ][:_MOST_READS]
        if not reads:
            raise RefusedError(
                _("No such container of %(thing)s has started.") % {"thing": title(thing)}
            )
        lines = [
            line
            for pod, container, previous in reads
            for line in cluster.log(
                thing["metadata"]["namespace"],
                pod,
                container=container,
                previous=previous,
                tailLines=LINES_A_READ,
            )
        ]
        pods = ", ".join(dict.fromkeys(pod for pod, *_rest in reads))
        return self.reading(
            sorted(lines, key=lambda line: line[0] or 0),
            scope,
            recorded("logs of %(pods)s", pods=pods),
        )
