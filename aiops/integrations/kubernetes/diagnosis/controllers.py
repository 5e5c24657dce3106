"""Jobs, autoscalers, budgets, quotas and claims: what is wrong that no pod shows."""

from collections.abc import Iterator

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis import admission, nodes
from aiops.integrations.kubernetes.diagnosis.faults import Fault, fault
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Ref,
    Snapshot,
    Workload,
    created,
    labels_of,
    name_of,
    ref_of,
    seconds,
)
from aiops.integrations.kubernetes.diagnosis.storage import CLAIM, claims_of
from aiops.integrations.kubernetes.selectors import selects
from aiops.integrations.kubernetes.workloads import condition, dig, is_ready, quantity

_MISSED_RUNS = ("TooManyMissedTimes", "MissSchedule", "FailedNeedsStart", "JobAlreadyActive")
_UNSEEN_SECONDS = 120


def of_workload(workload: Workload, snapshot: Snapshot, *, explained: bool) -> Iterator[Fault]:
    """`explained`: its pods, or the lack of them, have shown a fault already."""
    subject, thing = workload.ref, workload.thing
    if workload.job and (failed := condition(workload.job, "Failed")).get("status") == "True":
        late = failed.get("reason") == "DeadlineExceeded"
        if late or not explained:
            since, limit = seconds(failed.get("lastTransitionTime")), workload.job["spec"]
            words = {"job": name_of(workload.job), "message": failed.get("message")}
            words["deadline"] = limit.get("activeDeadlineSeconds") if late else None
            yield fault("job_failed", subject, since, **words).likely(unless=late and not explained)
    if subject.kind == "CronJob":
        ran = seconds(dig(thing, "status", "lastScheduleTime")) or 0
        if thing["spec"].get("suspend"):
            yield fault("suspended", subject)
        elif missed := [
            it for it in snapshot.events_of(thing, *_MISSED_RUNS, "FailedCreate") if it.last > ran
        ]:
            yield fault("runs_missed", subject, missed[0].first, message=missed[0].message)
    if (
        thing["spec"].get("paused")
        and dig(thing, "status", "updatedReplicas", default=0) < workload.desired
    ):
        yield fault("paused", subject)
    if not explained and (since := _short_of_pods_since(workload, snapshot)):
        managers = map(ref_of, filter(nodes.is_control_plane, snapshot.within("Node")))
        short = fault("no_pods_made", subject, since, lacking=workload.desired - len(workload.pods))
        yield short.likely().because_of(*managers)


def _short_of_pods_since(workload: Workload, snapshot: Snapshot) -> float | None:
    """A StatefulSet waits for each pod before it makes the next."""
    if workload.desired <= len(workload.pods) or not all(map(is_ready, workload.pods)):
        return None
    since = max(map(created, (workload.thing, *workload.parts, *workload.pods)))
    return since if snapshot.now - since > _UNSEEN_SECONDS else None


def autoscaler_faults(scaler: JsonObject, _snapshot: Snapshot) -> Iterator[Fault]:
    subject, words = scaled_by(scaler), {"autoscaler": name_of(scaler)}
    for kind in ("AbleToScale", "ScalingActive"):
        stuck = condition(scaler, kind)
        if stuck.get("status") == "False" and stuck.get("reason") != "ScalingDisabled":
            since = seconds(stuck.get("lastTransitionTime"))
            yield fault("autoscaler_blind", subject, since, message=stuck.get("message"), **words)
            break
    limited, most = condition(scaler, "ScalingLimited"), scaler["spec"]["maxReplicas"]
    wants_more = limited.get("status") == "True" and limited.get("reason") == "TooManyReplicas"
    if wants_more and most > scaler["spec"].get("minReplicas", 1):
        since = seconds(limited.get("lastTransitionTime"))
        yield fault("autoscaler_at_limit", subject, since, most=most, **words)


def scaled_by(scaler: JsonObject) -> Ref:
    scaled = scaler["spec"]["scaleTargetRef"]
    return Ref(scaled["kind"], scaler["metadata"]["namespace"], scaled["name"])


def covered_by(budget: JsonObject, snapshot: Snapshot) -> list[Workload]:
    if (selector := budget["spec"].get("selector")) is None:
        return []
    near = snapshot.labelled(ref_of(budget).namespace, selector.get("matchLabels", {}))
    return [it for it in near if selects(selector, labels_of(it.template))]


def budget_faults(budget: JsonObject, snapshot: Snapshot) -> Iterator[Fault]:
    """One that allows no eviction although all its pods are well keeps nodes from draining."""
    status = budget["status"]
    expected = status.get("expectedPods", 0)
    if status.get("disruptionsAllowed") or not 0 < expected <= status.get("currentHealthy", 0):
        return
    for workload in covered_by(budget, snapshot)[:1]:
        places = (snapshot.get("Node", "", it["spec"].get("nodeName", "")) for it in workload.pods)
        closed = [name_of(it) for it in places if it and it["spec"].get("unschedulable")]
        words = {"budget": name_of(budget), "pods": expected, "node": min(closed, default="")}
        yield fault("budget_blocks", workload.ref, **words).likely(unless=closed)


def quota_faults(quota: JsonObject, _snapshot: Snapshot) -> Iterator[Fault]:
    for resource, used, limit in admission.limits_of(quota):
        if 0 < quantity(limit) * 9 <= quantity(used) * 10:
            found = admission.quota_fault(quota, resource, used, limit, "quota_nearly_used")
            yield found.likely(unless=quantity(used) >= quantity(limit))


def users_of(claim: Ref, snapshot: Snapshot) -> list[Workload]:
    """A StatefulSet's claims are named after their template and their pod."""

    def uses(workload: Workload) -> bool:
        templates = workload.thing["spec"].get("volumeClaimTemplates", [])
        made = (f"{name_of(it)}-{name_of(pod)}" for it in templates for pod in workload.pods)
        return claim.name in (*claims_of(workload.template), *made)

    return list(filter(uses, snapshot.workloads_in(claim.namespace)))


def claim_faults(snapshot: Snapshot) -> Iterator[Fault]:
    for ref, share in snapshot.fullness.items():
        if not (claim := snapshot.get(*ref)):
            continue
        kind = snapshot.get("StorageClass", "", claim["spec"].get("storageClassName") or "") or {}
        found = fault(
            "claim_full" if share > 0.99 else "claim_nearly_full",
            next((it.ref for it in users_of(ref, snapshot)), ref._replace(kind=CLAIM)),
            claim=ref.name,
            percent=round(100 * share),
            size=dig(claim, "status", "capacity", "storage"),
            growable=name_of(kind) if kind.get("allowVolumeExpansion") else "",
        )
        yield found
