"""NetworkPolicies that stand in the way of a known call.

Not every network enforces them, so only a caller that fails proves it.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import listening
from aiops.integrations.kubernetes.diagnosis.calls import UNRESOLVED, Call, Calls
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    SYSTEM,
    Snapshot,
    Workload,
    created,
    labels_of,
    listed,
    name_of,
)
from aiops.integrations.kubernetes.selectors import selects

_PEERS = {"Ingress": "from", "Egress": "to"}


@dataclass(frozen=True)
class _End:
    namespace: str
    labels: dict[str, str]


_DNS = _End(SYSTEM, {"k8s-app": "kube-dns"})


def blocked_calls(workload: Workload, calls: Calls, snapshot: Snapshot) -> Iterator[Fault]:
    caller, errors = _end(workload), calls.errors[workload.ref]
    if not workload.pods:
        return
    if policies := _blocking("Egress", caller, _DNS, ("UDP", {53, 5353, "dns"}), snapshot):
        lookups = [it for it in errors if it.known and it.known.sign.failure_mode == UNRESOLVED]
        if lookups or calls.of[workload.ref]:
            found = _fault("policy_blocks_dns", workload, policies).likely(unless=lookups)
            yield found.quoting(*(it.logged for it in lookups[:1]))
            return
    for call in calls.of[workload.ref]:
        if not call.service or not (port := _port(call, call.service, snapshot)):
            continue
        for callee in snapshot.selected_by(call.service)[:1]:
            if policies := _blocking("Egress", caller, _end(callee), port, snapshot):
                found = _fault("policy_blocks_egress", workload, policies)
            elif policies := _blocking("Ingress", _end(callee), caller, port, snapshot):
                found = _fault("policy_blocks_ingress", callee, policies).breaking(workload.ref)
            else:
                continue
            found.words |= {"caller": str(workload.ref), "address": str(call.address)}
            complaint = calls.complaint(call)
            yield found.likely(unless=complaint).quoting(complaint)


def _end(workload: Workload) -> _End:
    return _End(workload.ref.namespace, labels_of(next(iter(workload.pods), workload.template)))


def _fault(sign: str, workload: Workload, policies: list[JsonObject]) -> Fault:
    since = max(map(created, policies))
    return fault(sign, workload.ref, since, policy=listed(map(name_of, policies)))


def _port(call: Call, service: JsonObject, snapshot: Snapshot) -> tuple[str, set[object]] | None:
    """A policy is about the pod's port, by number or by name, and not the Service's."""
    ports = service["spec"].get("ports", [])
    for port in (it for it in ports if call.address.port in (None, it["port"])):
        names: set[object] = {port.get("targetPort", port["port"])}
        for callee in snapshot.selected_by(service):
            for number, declared in listening.declared_ports(callee.template).items():
                names |= both if names & (both := {number, declared.get("name", number)}) else set()
        return port.get("protocol", "TCP"), names
    return None


def _blocking(
    direction: str, own: _End, peer: _End, port: tuple[str, set[object]], snapshot: Snapshot
) -> list[JsonObject]:
    """The policies that isolate `own` in this direction, unless one of them lets it through."""
    policies = [
        it
        for it in snapshot.policies_near(own.namespace, own.labels)
        if direction in it["spec"].get("policyTypes", ["Ingress"])
        and selects(it["spec"].get("podSelector", {}), own.labels)
    ]
    allowed = any(
        any(_is_peer(it, own, peer, snapshot) for it in rule.get(_PEERS[direction]) or [None])
        and any(_is_port(it, *port) for it in rule.get("ports") or [None])
        for policy in policies
        for rule in policy["spec"].get(direction.casefold(), [])
    )
    return [] if allowed else policies


def _is_peer(rule: JsonObject | None, own: _End, peer: _End, snapshot: Snapshot) -> bool:
    # Networks differ on whether a block of addresses takes in pods.
    if rule is None or "ipBlock" in rule:
        return True
    if "namespaceSelector" not in rule:
        within = peer.namespace == own.namespace
    elif namespace := snapshot.get("Namespace", "", peer.namespace):
        within = selects(rule["namespaceSelector"], labels_of(namespace))
    else:
        within = True
    return within and selects(rule.get("podSelector", {}), peer.labels)


def _is_port(rule: JsonObject | None, protocol: str, names: set[object]) -> bool:
    if rule is None:
        return True
    start, end = rule.get("port"), rule.get("endPort")
    in_range = start and end and any(isinstance(it, int) and start <= it <= end for it in names)
    return rule.get("protocol", "TCP") == protocol and bool(start in (None, *names) or in_range)
