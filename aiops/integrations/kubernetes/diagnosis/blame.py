"""Gathers the faults of every stage, and keeps the causes among them."""

from collections import defaultdict
from collections.abc import Iterator

from aiops.integrations.kubernetes.diagnosis import (
    admission,
    controllers,
    nodes,
    pods,
    policies,
    revisions,
    routing,
)
from aiops.integrations.kubernetes.diagnosis.calls import Calls
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import Ref, Snapshot
from incidents.investigation.look.signs import Harm

# What has been broken for longer is told after all that is new.
OLD_SECONDS = 86400
# Words that tell two faults of one sign in one thing apart.
_PARTS = ("claim", "resource", "variable", "name")
_FAILED_CALLS = ("cannot_connect", "unresolved")
_HARMS = [Harm.BREAKS, Harm.SLOWS, Harm.RISK]


def causes(calls: Calls) -> list[Fault]:
    """Each once, with all that it breaks. The most pressing come first."""
    snapshot = calls.snapshot
    kept = _roots(_merged(list(_faults(snapshot, calls))))
    ingresses: dict[Ref, list[Ref]] = defaultdict(list)
    for ingress, callee in snapshot.each("Ingress", routing.led_to):
        ingresses[callee].append(ingress)
    for found in kept:
        down = [it for it in (found.subject, *found.victims) if _is_down(it, snapshot)]
        if found.sign.harm == Harm.BREAKS:
            found.breaking(*(ingress for callee in down for ingress in ingresses[callee]))
        found.victims = list(dict.fromkeys(found.victims))
    broken = {it.subject for it in kept if it.sign.harm == Harm.BREAKS}
    kept = [it for it in kept if it.sign.harm == Harm.BREAKS or it.subject not in broken]
    for found in kept:
        with snapshot.examining(found.subject):
            _add_revision(found, snapshot)
    return sorted(kept, key=lambda it: _urgency(it, snapshot))


def _roots(faults: list[Fault]) -> list[Fault]:
    """Those that no other explains. Each takes over the victims of what it explains."""
    own: dict[Ref, list[Fault]] = defaultdict(list)
    for found in faults:
        if found.sign.harm == Harm.BREAKS:
            own[found.subject].append(found)
    for found in faults:
        # A Service that a quota refused leaves its workload as broken as a fault of its own.
        for victim in found.victims if found.subject.kind in ("Namespace", "Node") else ():
            own[victim].append(found)
    reasons = {found: reason for found in faults if (reason := _reason_for(found, own))}
    kept = []
    for found in faults:
        root, seen = found, {found}
        while root in reasons and reasons[root] not in seen:
            seen.add(root := reasons[root])
        # Of faults that explain each other, none is displaced.
        if root is found or root in reasons:
            kept.append(found)
        else:
            root.breaking(found.subject, *found.victims).quoting(*found.logged)
            # A caller that fails just so bears out what the objects suggest.
            root.sure |= found.subject == root.subject and found.sign.reported_as in _FAILED_CALLS
    return kept


def _faults(snapshot: Snapshot, calls: Calls) -> Iterator[Fault]:
    yield from nodes.node_faults(snapshot)
    for ref, workload in snapshot.workloads.items():
        with snapshot.examining(ref):
            found = [*admission.refused_pods(workload, snapshot), *pods.pod_faults(workload, calls)]
            yield from found
            yield from controllers.of_workload(workload, snapshot, explained=bool(found))
            if not found:
                yield from calls.logged_faults(workload)
            yield from calls.wrong_addresses(workload)
            yield from policies.blocked_calls(workload, calls, snapshot)
    yield from routing.service_faults(snapshot, calls)
    yield from snapshot.each("Ingress", routing.ingress_faults)
    yield from routing.misrouted(snapshot)
    yield from snapshot.each("HorizontalPodAutoscaler", controllers.autoscaler_faults)
    yield from snapshot.each("PodDisruptionBudget", controllers.budget_faults)
    yield from snapshot.each("ResourceQuota", controllers.quota_faults)
    yield from controllers.claim_faults(snapshot)


def _merged(faults: list[Fault]) -> list[Fault]:
    found: dict[object, Fault] = {}
    for each in faults:
        parts = [
            each.words.get(it)
            for it in _PARTS
            if each.subject.kind != "Namespace" or it == "resource"
        ]
        first = found.setdefault((id(each.sign), each.subject, *parts), each)
        if first is not each:
            first.breaking(*each.victims).quoting(*each.logged).because_of(*each.suspects)
            # The objects and a log that say the same are two kinds of evidence.
            first.sure |= each.sure or first.hearsay != each.hearsay
            first.hearsay &= each.hearsay
            first.since = min(filter(None, (first.since, each.since)), default=None)
    return list(found.values())


def _reason_for(found: Fault, own: dict[Ref, list[Fault]]) -> Fault | None:
    """A deeper fault of the same thing, or else one of what it depends on."""
    same = [it for it in own[found.subject] if it.subject == found.subject]
    deeper = [it for it in same if it.sign.failure_mode in found.sign.explained_by]
    others = [it for ref in found.suspects for it in own[ref] if it is not found]
    # What only a log says explains nothing that the objects show.
    reasons = [it for it in (*deeper, *others) if found.hearsay or not it.hearsay]
    return max(reasons, key=lambda it: (it.sure, it.sign.depth), default=None)


def _is_down(ref: Ref, snapshot: Snapshot) -> bool:
    return ref in snapshot.workloads and not snapshot.workloads[ref].ready


def _add_revision(found: Fault, snapshot: Snapshot) -> None:
    workload = snapshot.workloads.get(found.subject)
    in_its_pods = (
        found.pod
        or "variable" in found.words
        or not (workload and workload.ready >= workload.desired)
    )
    began = revisions.began_with(found, workload) if workload and in_its_pods else None
    if not began or found.sign.harm != Harm.BREAKS:
        return
    found.words |= {"revision": str(began[0].number), "changes": began[1]}
    if found.sign.reported_as in ("crash_loop", "never_ready", "probe_kills", "exits_at_once"):
        # The release is all that is known of why, and going back answers it.
        found.sign, found.sure = fault("bad_release", found.subject).sign, True


def is_old(found: Fault, now: float) -> bool:
    return found.since is not None and now - found.since > OLD_SECONDS


def _urgency(found: Fault, snapshot: Snapshot) -> tuple[object, ...]:
    hit = [snapshot.workloads.get(it) for it in (found.subject, *found.victims)]
    short = any(it.ready < it.desired for it in hit if it)
    return (
        is_old(found, snapshot.now),
        _HARMS.index(found.sign.harm),
        not found.sure,
        found.hearsay,
        -len(found.victims) if found.hearsay or found.subject.kind == "Node" else not short,
        -found.sign.depth,
        -len(found.victims),
        -sum(it.count for it in found.logged),
        found.subject,
    )
