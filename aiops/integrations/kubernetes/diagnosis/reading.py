"""Takes a snapshot: paged lists side by side, keeping only what the diagnosis reads.

Secrets and ConfigMaps are never asked for. The kubelet says which of them a pod lacks.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import ApiError, Cluster
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    SYSTEM,
    WORKLOAD_KINDS,
    LogKey,
    Ref,
    Snapshot,
    Workload,
    containers_of,
    event_of,
    is_live,
    listed,
    ref_of,
)
from aiops.integrations.kubernetes.workloads import (
    controller_of,
    dig,
    is_ready,
    revision_number,
    statuses_of,
)

MOST_LOGS = 120
LOG_LINES = 200
LOG_SECONDS = 4
_THREADS = 12
_CLUSTER_KINDS = ("Node", "Namespace", "PersistentVolume", "StorageClass", "IngressClass")
_NAMESPACED_KINDS = (
    *("Pod", "Event", *WORKLOAD_KINDS, "ControllerRevision", "Service", "Ingress", "NetworkPolicy"),
    *("PersistentVolumeClaim", "ResourceQuota", "LimitRange", "ServiceAccount"),
    *("HorizontalPodAutoscaler", "PodDisruptionBudget", "EndpointSlice"),
)
# What runs the cluster is read with any namespace.
_SYSTEM_KINDS = ("Pod", "Event", "Deployment", "DaemonSet", "ReplicaSet")
_TELLING_NORMAL_EVENTS = {"Killing", "FailedBinding", "ExternalProvisioning", "ScalingReplicaSet"}
_TELLING_NORMAL_EVENTS |= {"TriggeredScaleUp", "Nominated"}
# The others only repeat what a Service's selector and its pods say.
_NOT_BY_SELECTOR = "endpointslice.kubernetes.io/managed-by!=endpointslice-controller.k8s.io"
_UNITS = "kubelet|containerd|crio|kube-proxy|kube-scheduler|kube-controller-manager"


def read_objects(cluster: Cluster, namespaces: Collection[str] | None, now: float) -> Snapshot:
    """Raises ConnectorError if the pods cannot be listed. Any other kind costs only its faults."""
    snapshot = Snapshot(now, namespaces=None if namespaces is None else frozenset(namespaces))
    places = [""] if namespaces is None else sorted(namespaces)
    lists = [(kind, place) for kind in _NAMESPACED_KINDS for place in places]
    lists += [(kind, "") for kind in _CLUSTER_KINDS]
    extras = [("Lease", SYSTEM)]
    if not {"", SYSTEM} & set(places):
        extras += [(kind, SYSTEM) for kind in _SYSTEM_KINDS]
    with ThreadPoolExecutor(_THREADS // 2) as pool:
        readings = {it: pool.submit(_list, cluster, *it, snapshot) for it in (*lists, *extras)}
    failed: dict[str, ConnectorError] = {}
    for (kind, place), reading in readings.items():
        try:
            snapshot.objects[kind] = snapshot.objects.get(kind, []) + reading.result()
        except ConnectorError as error:
            is_extra = (kind, place) in extras
            if kind == "Pod" and not is_extra:
                confined = not place and getattr(error, "status", 0) == 403
                advice = _("If this account may read only some namespaces, name one.")
                raise ConnectorError(f"{error}. {advice}") if confined else error from None
            failed.setdefault(f"{place}/{kind}" if is_extra else kind, error)
    for kind in failed:
        snapshot.objects.pop(kind, None)
    snapshot.unread += _what_failed(failed)
    return snapshot


def _what_failed(failed: dict[str, ConnectorError]) -> Iterator[str]:
    forbidden = [kind for kind, it in failed.items() if getattr(it, "status", 0) == 403]
    if forbidden:
        yield recorded(
            "This account may not list %(kinds)s. The role aiops-read has what is needed.",
            kinds=listed(forbidden, most=30),
        )
    for kind in sorted(failed.keys() - forbidden):
        yield recorded("%(name)s could not be read: %(why)s", name=kind, why=failed[kind])


def _list(cluster: Cluster, kind: str, namespace: str, snapshot: Snapshot) -> list[JsonObject]:
    labels = _NOT_BY_SELECTOR if kind == "EndpointSlice" else ""
    things = map(_trimmed, cluster.each(kind, namespace, labels=labels))
    if kind in ("ReplicaSet", "ControllerRevision"):
        return _latest_revisions(things)
    if kind != "Event":
        return list(things)
    for event in things:
        if event.get("type") == "Warning" or event.get("reason") in _TELLING_NORMAL_EVENTS:
            about = Ref(*(event["involvedObject"].get(key, "") for key in Ref._fields))
            snapshot.events[about].append(event_of(event))
    return []


def _trimmed(thing: JsonObject) -> JsonObject:
    """Without the bulk, which is most of a large cluster."""
    metadata = thing["metadata"]
    if thing["kind"] != "Deployment":
        metadata.pop("managedFields", None)
    for entry in metadata.get("managedFields", []):
        entry["replicas"] = "f:replicas" in dig(entry.pop("fieldsV1", {}), "f:spec", default={})
    metadata.get("annotations", {}).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    thing.setdefault("spec", {})
    thing.setdefault("status", {}).pop("images", None)
    if thing["kind"] == "Pod" and controller_of(thing) and not _is_unwell(thing):
        # A pod of an operator is its own template, and its environment says whom it calls.
        kept = {"name", "image", "ports", "restartPolicy"}
        kept |= set() if controller_of(thing)["kind"] in WORKLOAD_KINDS else {"env"}
        for container in containers_of(thing):
            for key in container.keys() - kept:
                del container[key]
        for key in ("volumes", "tolerations", "affinity"):
            thing["spec"].pop(key, None)
    return thing


def _latest_revisions(records: Iterable[JsonObject]) -> list[JsonObject]:
    """Of each owner the last two, and those that still have pods."""
    running: list[JsonObject] = []
    idle: dict[str, list[JsonObject]] = defaultdict(list)
    for record in records:
        if dig(record, "status", "replicas") or dig(record, "spec", "replicas"):
            running.append(record)
        else:
            owner = controller_of(record).get("uid", "")
            idle[owner] = heapq.nlargest(2, [*idle[owner], record], key=revision_number)
    return running + [record for latest in idle.values() for record in latest]


def _is_unwell(pod: JsonObject) -> bool:
    return not is_ready(pod) or any(status.get("restartCount") for status in statuses_of(pod))


def read_logs(cluster: Cluster, snapshot: Snapshot, first: Collection[Ref]) -> None:
    """Those of unwell pods, then of the workloads in `first`, then of as many others as fit."""
    chosen = [it for it in snapshot.workloads.values() if snapshot.covers("Pod", it.ref.namespace)]
    chosen.sort(key=lambda it: (all(map(is_ready, it.pods)), it.ref not in first))
    wanted = [key for workload in chosen for key in _logs_of(workload)]
    pool = ThreadPoolExecutor(_THREADS)
    readings = {
        pool.submit(
            cluster.log,
            key.pod.namespace,
            key.pod.name,
            container=key.container,
            previous=key.previous,
            tailLines=LOG_LINES,
        ): key
        for key in wanted[:MOST_LOGS]
    }
    done, late = wait(readings, LOG_SECONDS)
    pool.shutdown(wait=False, cancel_futures=True)
    failed = {readings[it].pod.name: recorded("it took too long") for it in late}
    for reading in done:
        try:
            snapshot.logs[readings[reading]] = reading.result()
        except ConnectorError as error:
            # The kubelet keeps no log of a container that it has cleared away.
            if not (isinstance(error, ApiError) and error.status in (400, 404)):
                failed[readings[reading].pod.name] = str(error)
    if failed:
        snapshot.unread.append(
            recorded(
                "The logs of %(pods)s could not be read: %(why)s",
                pods=listed(sorted(failed)),
                why=failed[min(failed)],
            )
        )
    if left_out := len(wanted[MOST_LOGS:]):
        snapshot.unread.append(
            recorded("%(count)s more logs were not read. Name a namespace.", count=left_out)
        )


def _logs_of(workload: Workload) -> Iterator[LogKey]:
    """One pod speaks for its siblings. Of a healthy one, a mesh's sidecar is left out."""
    pods = [it for it in workload.pods if is_live(it) or dig(it, "status", "phase") == "Failed"]
    pods.sort(key=lambda pod: (is_ready(pod), not _is_unwell(pod), not workload.is_newest(pod)))
    own = {it["name"] for it in workload.template["spec"].get("containers", [])}
    for pod in pods[:1]:
        for status in statuses_of(pod):
            ended, unready = dig(status, "lastState", "terminated"), not status.get("ready")
            started = ended or "waiting" not in status.get("state", {})
            if started and (status["name"] in own or unready):
                yield LogKey(ref_of(pod), status["name"])
            if ended and (ended.get("exitCode") or unready):
                yield LogKey(ref_of(pod), status["name"], previous=True)


def read_metrics(prometheus: Prometheus, snapshot: Snapshot) -> None:
    """The two things that the API server does not know. The look says if Prometheus fails."""
    nodes = {
        address["address"]: node["metadata"]["name"]
        for node in snapshot.within("Node")
        for address in dig(node, "status", "addresses", default=[])
    }
    units = f'node_systemd_unit_state{{name=~"({_UNITS}).service", state="active"}}'
    used = "1 - kubelet_volume_stats_available_bytes / kubelet_volume_stats_capacity_bytes > 0.85"
    with suppress(ConnectorError):
        for sample in prometheus.query(units):
            host = sample.labels.get("node") or sample.labels.get("instance", "").split(":")[0]
            unit = sample.labels["name"].removesuffix(".service")
            snapshot.units.setdefault(nodes.get(host, host), {})[unit] = bool(sample.value)
        for sample in prometheus.query(used):
            names = (sample.labels.get(it, "") for it in ("namespace", "persistentvolumeclaim"))
            snapshot.fullness[Ref("PersistentVolumeClaim", *names)] = sample.value or 0
