"""Why a pod gets no node."""

import re
from collections.abc import Iterator
from decimal import Decimal
from difflib import get_close_matches

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import nodes, storage
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    created,
    labels_of,
    listed,
    name_of,
    pairs,
    ref_of,
)
from aiops.integrations.kubernetes.selectors import holds, selector_text, term_text
from aiops.integrations.kubernetes.workloads import condition, dig, is_ready, quantity

_SCHEDULER_SECONDS = 20
# How long a queue may hold a pod, and an autoscaler take to add a node.
_WAITING_SECONDS = 600
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_INSUFFICIENT = re.compile(r"(\d+) Insufficient ([\w./-]*\w)")
# The scheduler gives each node's first objection. Nodes that got as far as one of these suit the
# pod in all else, so the last of them that it names is what is in the way.
_LATE_FILTERS = {
    "anti_affinity": "anti-affinity rules",
    "pod_affinity": "match pod affinity rules",
    "topology_spread": "topology spread constraints",
    "volume_elsewhere": "volume node affinity conflict|Volume's node affinity|volume zone",
    "volume_in_use": "ReadWriteOncePod|no available disk|exceed max volume count",
    "no_free_storage": "did not have enough free storage",
    "insufficient": "Insufficient ",
    "too_many_pods": "Too many pods",
    "host_port_taken": "free ports",
}
_FIRST_FILTERS = re.compile("unschedulable|taint|affinity/selector|node selector|NodeAffinity")


def unscheduled(pod: JsonObject, subject: Ref, snapshot: Snapshot) -> Iterator[Fault]:
    spec, since = pod["spec"], created(pod)
    events = snapshot.events_of(pod, "FailedScheduling")
    said = condition(pod, "PodScheduled").get("message") or (events[0].message if events else "")
    # What follows is about evicting others, and repeats the same words.
    said = said.partition(" preemption:")[0]
    if _waits_its_turn(pod, said, snapshot):
        return
    if gates := listed(it["name"] for it in spec.get("schedulingGates", [])):
        yield fault("scheduling_gated", subject, since, gates=gates).likely()
    elif not said:
        if snapshot.now - since < _SCHEDULER_SECONDS:
            return
        if (scheduler := spec.get("schedulerName", "default-scheduler")) != "default-scheduler":
            yield fault("scheduler_unknown", subject, since, scheduler=scheduler)
        else:
            yield nodes.scheduler_down(snapshot, since).breaking(subject)
    elif claims := list(storage.unbound_claims(pod, subject, snapshot, said)):
        yield from claims
    elif sign := next((k for k, text in _LATE_FILTERS.items() if re.search(text, said)), None):
        yield _late_filter(sign, pod, subject, said, snapshot)
    elif _FIRST_FILTERS.search(said) and (found := _no_node_suits(pod, subject, snapshot)):
        yield found
    else:
        yield fault("unschedulable", subject, since, message=said).likely()


def _waits_its_turn(pod: JsonObject, said: str, snapshot: Snapshot) -> bool:
    # A priority below that of all other pods is how room is kept free for them.
    if pod["spec"].get("priority", 0) < 0 and _INSUFFICIENT.search(said):
        return True
    return snapshot.now - created(pod) < _WAITING_SECONDS and bool(
        pod["spec"].get("schedulingGates")
        or pod["status"].get("nominatedNodeName")
        or snapshot.events_of(pod, "TriggeredScaleUp", "Nominated")
        or ("unbound immediate" in said and storage.is_being_provisioned(pod, snapshot))
    )


def _late_filter(sign: str, pod: JsonObject, subject: Ref, said: str, snapshot: Snapshot) -> Fault:
    spec, found = pod["spec"], fault(sign, subject, created(pod), message=said)
    suited = _suited(pod, snapshot)
    lost = [node for node in suited if not is_ready(node)]
    if sign == "insufficient":

        def most(resource: str) -> JsonObject:
            return max(suited, key=lambda node: _allocatable(node, resource), default={})

        def shortage(pair: tuple[str, str]) -> tuple[int, Decimal]:
            return int(pair[0]), _asked(pod, pair[1]) / (_allocatable(most(pair[1]), pair[1]) or 1)

        resource = max(_INSUFFICIENT.findall(said), key=shortage, default=("", ""))[1]
        asked = _asked(pod, resource)
        found.words |= {"resource": resource, "asked": _amount(asked, resource)}
        if 0 < (largest := _allocatable(most(resource), resource)) < asked:
            found.words["largest"] = _amount(largest, resource)
        lost = [node for node in lost if _allocatable(node, resource) >= asked]
    elif sign in ("anti_affinity", "pod_affinity"):
        kind = "podAntiAffinity" if sign == "anti_affinity" else "podAffinity"
        for term in dig(spec, "affinity", kind, _REQUIRED, default=[])[:1]:
            selector = selector_text(term.get("labelSelector", {}))
            found.words |= {"selector": selector, "topology": term["topologyKey"]}
    elif sign == "host_port_taken":
        ports = (port for it in spec["containers"] for port in it.get("ports", []))
        found.words["port"] = listed(port["hostPort"] for port in ports if "hostPort" in port)
    return found.because_of(*map(ref_of, lost))


def _no_node_suits(pod: JsonObject, subject: Ref, snapshot: Snapshot) -> Fault | None:
    spec, since = pod["spec"], created(pod)
    if not (every := _for_workloads(pod, snapshot)):
        return None
    wanted = spec.get("nodeSelector", {})
    if not any(wanted.items() <= labels_of(node).items() for node in every):
        have = {f"{key}={value}" for node in every for key, value in labels_of(node).items()}
        lacking = {key: value for key, value in wanted.items() if f"{key}={value}" not in have}
        near = get_close_matches(pairs(lacking), sorted(have), n=1, cutoff=0.7)
        return fault(
            "node_selector", subject, since, selector=pairs(lacking or wanted), near=listed(near)
        )
    if not (suited := _suited(pod, snapshot)):
        terms = (it for term in _node_terms(pod) for it in term.get("matchExpressions", []))
        return fault("node_affinity", subject, since, selector=listed(map(term_text, terms)))
    cordoned = [node for node in suited if node["spec"].get("unschedulable")]
    tainted = {
        name_of(node): taint
        for node in suited
        for taint in node["spec"].get("taints", [])
        if not node["spec"].get("unschedulable") and not _tolerates(pod, taint)
    }
    if tainted:
        taint = next(iter(tainted.values()))
        text = f"{'='.join(filter(None, (taint['key'], taint.get('value'))))}:{taint['effect']}"
        found = fault("untolerated_taint", subject, since, taint=text, nodes=listed(tainted))
        # Kubernetes itself taints a node that is unwell.
        unwell = (it for it, its in tainted.items() if its["key"].startswith("node.kubernetes.io/"))
        return found.because_of(*(Ref("Node", "", name) for name in unwell))
    if len(cordoned) < len(suited):
        return None
    names = list(map(name_of, cordoned))
    return fault("nodes_cordoned", subject, since, nodes=listed(names), node=names[0])


def _for_workloads(pod: JsonObject, snapshot: Snapshot) -> list[JsonObject]:
    """A control plane that is closed to all pods is no answer to why this one has no node."""
    every, wanted = snapshot.within("Node"), pod["spec"].get("nodeSelector", {}).items()
    workers = [
        node
        for node in every
        if not nodes.is_control_plane(node)
        or all(_tolerates(pod, taint) for taint in node["spec"].get("taints", []))
    ]
    picked = [node for node in every if wanted <= labels_of(node).items()]
    return workers if not picked or {*map(name_of, picked)} & {*map(name_of, workers)} else picked


def _suited(pod: JsonObject, snapshot: Snapshot) -> list[JsonObject]:
    """Those that its node selector and its node affinity allow."""
    wanted, terms = pod["spec"].get("nodeSelector", {}).items(), _node_terms(pod)

    def meets(node: JsonObject, term: JsonObject) -> bool:
        return all(holds(it, labels_of(node)) for it in term.get("matchExpressions", [])) and all(
            holds(it, {"metadata.name": name_of(node)}) for it in term.get("matchFields", [])
        )

    return [
        node
        for node in _for_workloads(pod, snapshot)
        if wanted <= labels_of(node).items() and any(meets(node, it) for it in terms or [{}])
    ]


def _node_terms(pod: JsonObject) -> list[JsonObject]:
    return dig(pod["spec"], "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms", default=[])


def _tolerates(pod: JsonObject, taint: JsonObject) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        it.get("key", taint["key"]) == taint["key"]
        and it.get("effect", taint["effect"]) == taint["effect"]
        and (it.get("operator") == "Exists" or it.get("value", "") == taint.get("value", ""))
        for it in pod["spec"].get("tolerations", [])
    )


def _asked(pod: JsonObject, resource: str) -> Decimal:
    def request(container: JsonObject) -> Decimal:
        return quantity(dig(container, "resources", "requests", resource, default="0"))

    together = sum(map(request, pod["spec"]["containers"]), Decimal(0))
    return max([together, *map(request, pod["spec"].get("initContainers", []))])


def _allocatable(node: JsonObject, resource: str) -> Decimal:
    return quantity(dig(node, "status", "allocatable", resource, default="0"))


def _amount(value: Decimal, resource: str) -> str:
    """As a manifest would write it."""
    if resource != "memory" and not resource.endswith("storage"):
        return f"{value.normalize():f}"
    return f"{round(float(value) / 2**30, 1):g}Gi" if value >= 2**30 else f"{value / 2**20:.0f}Mi"
