"""Nodes, and the components that run on them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    SYSTEM,
    Ref,
    Snapshot,
    created,
    is_live,
    labels_of,
    listed,
    name_of,
    ref_of,
    seconds,
)
from aiops.integrations.kubernetes.workloads import condition, is_ready

PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")
RUNTIME_FAILS = re.compile(
    r"(?i)container runtime (is down|status)|PLEG|(containerd|crio|dockerd?)\.sock"
)
_NETWORK_FAILS = re.compile(r"(?i)NetworkPluginNotReady|NetworkReady=false|\bcni\b")
_RUNTIMES = ("containerd", "crio")
# A leader renews its lease every few seconds. The rest allows for our own clock.
_LEASE_SECONDS = 120
_JOINING_SECONDS = 180
_RECENT_SECONDS = 600
# The taints of a node that an autoscaler or its provider is taking away.
_LEAVING = re.compile(
    r"ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt|aws-node-termination-handler/"
    r"|cloud\.google\.com/impending-node-termination"
)


def is_control_plane(node: JsonObject) -> bool:
    labels = labels_of(node)
    roles = {key.removeprefix("node-role.kubernetes.io/") for key in labels}
    return bool({*roles, labels.get("kubernetes.io/role")} & {"control-plane", "master"})


def comes_or_goes(node: JsonObject, now: float) -> bool:
    """One that is added or taken away is not ready for a while."""
    if is_ready(node):
        return False
    since = seconds(condition(node, "Ready").get("lastTransitionTime")) or now
    tainted = any(_LEAVING.match(it["key"]) for it in node["spec"].get("taints", []))
    leaving = tainted or "deletionTimestamp" in node["metadata"]
    return now - created(node) < _JOINING_SECONDS or (leaving and now - since < _RECENT_SECONDS)


def node_faults(snapshot: Snapshot) -> Iterator[Fault]:
    proxies = {it["spec"].get("nodeName"): it for it in _component_pods("kube-proxy", snapshot)}
    # A unit that runs on no node is one that this cluster does not use.
    used = {unit for units in snapshot.units.values() for unit, active in units.items() if active}
    for node in snapshot.within("Node"):
        units = snapshot.units.get(name_of(node), {})
        stopped = {unit for unit in used if units.get(unit) is False}
        with snapshot.examining(ref_of(node)):
            if not comes_or_goes(node, snapshot.now):
                yield from _of_node(node, stopped, proxies.get(name_of(node)), snapshot)
    for component in ("kube-scheduler", "kube-controller-manager"):
        if found := _stale_lease(component, snapshot):
            yield found
    yield from _slow_networks(snapshot)


def _not_ready(node: JsonObject, stopped: set[str]) -> Fault | None:
    """A node stays ready for a minute after its kubelet has stopped."""
    subject, ready = ref_of(node), condition(node, "Ready")
    message = ready.get("message", "")
    if runtime := next((it for it in _RUNTIMES if it in stopped), ""):
        return fault("runtime_down", subject, runtime=runtime)
    if is_ready(node) or not ready:
        return fault("kubelet_down", subject) if "kubelet" in stopped else None
    if RUNTIME_FAILS.search(message):
        return fault("runtime_down", subject, message=message)
    if _NETWORK_FAILS.search(message):
        return fault("node_network_down", subject, message=message)
    if "kubelet" in stopped:
        return fault("kubelet_down", subject)
    silent = ready["status"] == "Unknown"
    return (
        fault("node_silent", subject)
        if silent
        else fault("node_not_ready", subject, message=message)
    )


def _of_node(
    node: JsonObject, stopped: set[str], proxy: JsonObject | None, snapshot: Snapshot
) -> Iterator[Fault]:
    subject = ref_of(node)
    if down := _not_ready(node, stopped):
        if not is_ready(node):
            down.since = seconds(condition(node, "Ready").get("lastTransitionTime"))
        yield down
    for each in node["status"].get("conditions", []):
        if each["status"] == "True" and each["type"] in (*PRESSURES, "NetworkUnavailable"):
            sign = "node_network_down" if each["type"] not in PRESSURES else each["type"]
            began = seconds(each.get("lastTransitionTime"))
            yield fault(sign, subject, began, message=each.get("message"))
    stuck = proxy and not is_ready(proxy) and snapshot.now - created(proxy) > _JOINING_SECONDS
    if is_ready(node) and ("kube-proxy" in stopped or stuck):
        found = fault("proxy_down", subject)
        yield found.because_of(snapshot.top_of(ref_of(proxy))) if proxy else found


def _component_pods(component: str, snapshot: Snapshot) -> Iterator[JsonObject]:
    for pod in filter(is_live, snapshot.within("Pod", SYSTEM)):
        if component in (labels_of(pod).get("component"), labels_of(pod).get("k8s-app")):
            yield pod


def _stale_lease(component: str, snapshot: Snapshot) -> Fault | None:
    lease = snapshot.get("Lease", SYSTEM, component)
    renewed = seconds(lease["spec"].get("renewTime")) if lease else None
    if not (lease and renewed) or snapshot.now - renewed < _LEASE_SECONDS:
        return None
    return _component_down(component, snapshot, renewed)


def _component_down(component: str, snapshot: Snapshot, since: float) -> Fault:
    """On the node that its unit, its last lease or its pod names."""
    lease = snapshot.get("Lease", SYSTEM, component)
    pod = next(_component_pods(component, snapshot), None)
    stopped = [name for name, units in snapshot.units.items() if units.get(component) is False]
    places = [
        *stopped,
        lease["spec"].get("holderIdentity", "").partition("_")[0] if lease else "",
        pod["spec"].get("nodeName") if pod else "",
        *(name_of(node) for node in snapshot.within("Node") if is_control_plane(node)),
    ]
    subject = Ref("Node", "", next(filter(None, places), "control-plane"))
    found = fault(component.replace("-", "_"), subject, since).likely(unless=stopped or lease)
    return found.because_of(ref_of(pod)) if pod else found


def scheduler_down(snapshot: Snapshot, since: float) -> Fault:
    """For a pod that the scheduler has not even refused."""
    if stale := _stale_lease("kube-scheduler", snapshot):
        return stale
    found = _component_down("kube-scheduler", snapshot, since)
    stopped = any(units.get("kube-scheduler") is False for units in snapshot.units.values())
    return found.likely(unless=stopped)


def _slow_networks(snapshot: Snapshot) -> Iterator[Fault]:
    """The probes of several workloads that had long been running time out, on one node alone."""
    timed_out: dict[str, set[Ref]] = defaultdict(set)
    for pod in snapshot.objects.get("Pod", ()):
        for event in snapshot.events_of(pod, "Unhealthy"):
            settled = event.last - created(pod) > _JOINING_SECONDS and event.count > 1
            recent = snapshot.now - event.last < _RECENT_SECONDS
            if settled and recent and re.search("(?i)timeout|deadline exceeded", event.message):
                timed_out[pod["spec"].get("nodeName", "")].add(snapshot.top_of(ref_of(pod)))
    for node, slow in timed_out.items():
        if len(slow) >= 3 and len(timed_out) == 1 < len(snapshot.within("Node")):
            found = fault("node_slow", Ref("Node", "", node), workloads=listed(sorted(slow)))
            yield found.likely().breaking(*sorted(slow))
