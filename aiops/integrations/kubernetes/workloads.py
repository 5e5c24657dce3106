"""Reads Deployments, StatefulSets and DaemonSets, and the objects around them."""

from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.selectors import selector_text, selects

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
# The label by which the copy of a failed Job names it.
RERUN_OF = "aiops-rerun-of"
# Where each kind of workload keeps its former pod templates.
HISTORY_KINDS = {
    "Deployment": "ReplicaSet",
    "StatefulSet": "ControllerRevision",
    "DaemonSet": "ControllerRevision",
}
_GITOPS_MARKS = {
    "argocd.argoproj.io/tracking-id": "Argo CD",
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}


@dataclass(frozen=True)
class Revision:
    number: int
    name: str
    # None for one that a rollback has taken up again, where the cluster does not say when.
    at: datetime | None
    template: JsonObject

    @property
    def images(self) -> str:
        return ", ".join(each["image"] for each in self.template["spec"]["containers"])

    def same_but_for_restarts(self, other: "Revision") -> bool:
        return _without_restart(self.template) == _without_restart(other.template)


def dig(value: Any, *keys: str, default: Any = None) -> Any:
    """The API leaves out whatever is empty, zero or false."""
    for key in keys:
        if (value := value.get(key)) is None:
            return default
    return value


def title(thing: JsonObject) -> str:
    where = dig(thing, "metadata", "namespace")
    return f"{thing['kind']} {f'{where}/' if where else ''}{thing['metadata']['name']}"


def controller_of(thing: JsonObject) -> JsonObject:
    """Its owner's kind, name and uid; empty if it has none."""
    owners = dig(thing, "metadata", "ownerReferences", default=[])
    return next((owner for owner in owners if owner.get("controller")), {})


def condition(thing: JsonObject, kind: str) -> JsonObject:
    conditions = dig(thing, "status", "conditions", default=[])
    return next((each for each in conditions if each["type"] == kind), {})


def is_ready(thing: JsonObject) -> bool:
    return condition(thing, "Ready").get("status") == "True"


def statuses_of(pod: JsonObject) -> list[JsonObject]:
    """Of its containers, in the order in which they start."""
    status = pod["status"]
    return status.get("initContainerStatuses", []) + status.get("containerStatuses", [])


def last_seen(event: JsonObject) -> datetime:
    return datetime.fromisoformat(
        dig(event, "series", "lastObservedTime")
        or event.get("lastTimestamp")
        or event.get("eventTime")
        or event["metadata"]["creationTimestamp"]
    )


def quantity(text: str) -> Decimal:
    # lightkube is slow to import.
    from lightkube.utils.quantity import parse_quantity

    return parse_quantity(text) or Decimal(0)


def desired_pods(workload: JsonObject) -> int:
    if workload["kind"] == "DaemonSet":
        return dig(workload, "status", "desiredNumberScheduled", default=0)
    return workload["spec"].get("replicas", 1)


def available_pods(workload: JsonObject) -> int:
    status = workload["status"]
    return status.get("availableReplicas") or status.get("numberAvailable") or 0


def rolled_out(workload: JsonObject) -> bool:
    """As `kubectl rollout status` judges it."""
    status, desired = workload["status"], desired_pods(workload)
    updated = status.get("updatedReplicas") or status.get("updatedNumberScheduled") or 0
    held_back = dig(workload, "spec", "updateStrategy", "rollingUpdate", "partition", default=0)
    return (
        status.get("observedGeneration", 0) >= workload["metadata"]["generation"]
        and (updated >= desired - held_back or updates_on_delete(workload))
        and status.get("replicas", desired) <= desired <= available_pods(workload)
    )


def updates_on_delete(workload: JsonObject) -> bool:
    return dig(workload, "spec", "updateStrategy", "type") == "OnDelete"


def reconciler(workload: JsonObject) -> str:
    """The GitOps tool or operator that would put its spec back, if there is one."""
    # A StatefulSet makes its claims once, and never changes them.
    if (owner := controller_of(workload)) and owner["kind"] != "StatefulSet":
        return f"{owner['kind']} {owner['name']}"
    metadata = workload["metadata"]
    marks = metadata.get("labels", {}) | metadata.get("annotations", {})
    if marks.get("kustomize.toolkit.fluxcd.io/reconcile") == "disabled":
        return ""
    known = dict(_GITOPS_MARKS)
    # Before 3.0, Argo CD marks its own with a label that Helm charts set too.
    if any(
        each.get("manager", "").startswith("argocd") for each in metadata.get("managedFields", [])
    ):
        known["app.kubernetes.io/instance"] = "Argo CD"
    return next((f"{tool} ({marks[key]})" for key, tool in known.items() if key in marks), "")


def autoscaler(cluster: Cluster, workload: JsonObject) -> str:
    metadata = workload["metadata"]
    for each in cluster.each("HorizontalPodAutoscaler", metadata["namespace"]):
        scaled = each["spec"]["scaleTargetRef"]
        if (scaled["kind"], scaled["name"]) == (workload["kind"], metadata["name"]):
            return title(each)
    return ""


def budgets(cluster: Cluster, namespace: str, pod: JsonObject) -> list[JsonObject]:
    """The disruption budgets that cover a pod, or the pods of a template."""
    labels = dig(pod, "metadata", "labels", default={})
    return [
        budget
        for budget in cluster.each("PodDisruptionBudget", namespace)
        if "selector" in budget["spec"] and selects(budget["spec"]["selector"], labels)
    ]


def pods_of(cluster: Cluster, workload: JsonObject) -> list[JsonObject]:
    """By ownership, since two workloads' selectors may overlap. Those that are unready first."""
    if workload["kind"] == "CronJob":
        return [pod for job in runs_of(cluster, workload)[:1] for pod in pods_of(cluster, job)]
    owners = [workload]
    if workload["kind"] == "Deployment":
        owners = _owned(cluster, "ReplicaSet", workload, owners)
    return sorted(_owned(cluster, "Pod", workload, owners), key=is_ready)


def runs_of(cluster: Cluster, thing: JsonObject) -> list[JsonObject]:
    """The Jobs of a CronJob, the newest first. A Job is its own only run."""
    if thing["kind"] == "Job":
        return [thing]
    metadata = thing["metadata"]
    jobs = cluster.each("Job", metadata["namespace"])
    return newest_first(it for it in jobs if controller_of(it).get("uid") == metadata["uid"])


def outcome_of(job: JsonObject) -> str:
    """Complete or Failed; empty while it runs."""
    ends = ("Complete", "Failed")
    return next((it for it in ends if condition(job, it).get("status") == "True"), "")


def newest_first(things: Iterable[JsonObject]) -> list[JsonObject]:
    return sorted(things, key=lambda it: it["metadata"]["creationTimestamp"], reverse=True)


def revisions_of(cluster: Cluster, workload: JsonObject) -> list[Revision]:
    records = _owned(cluster, HISTORY_KINDS[workload["kind"]], workload, [workload])
    return read_revisions(workload, records)


def read_revisions(workload: JsonObject, records: Iterable[JsonObject]) -> list[Revision]:
    """Oldest first."""
    return sorted((_revision(workload, record) for record in records), key=lambda r: r.number)


def revision_number(record: JsonObject) -> int:
    noted = dig(record, "metadata", "annotations", "deployment.kubernetes.io/revision", default=0)
    return record.get("revision") or int(noted)


def _revision(workload: JsonObject, record: JsonObject) -> Revision:
    name, at = record["metadata"]["name"], record["metadata"]["creationTimestamp"]
    if record["kind"] == "ControllerRevision":
        template = {k: v for k, v in record["data"]["spec"]["template"].items() if k != "$patch"}
    else:
        notes = record["metadata"].get("annotations", {})
        template = deepcopy(record["spec"]["template"])
        template["metadata"]["labels"].pop("pod-template-hash", None)
        if "deployment.kubernetes.io/revision-history" in notes:
            progress = condition(workload, "Progressing")
            at = (
                progress.get("lastUpdateTime")
                if f'"{name}"' in progress.get("message", "")
                else None
            )
    return Revision(
        revision_number(record), name, datetime.fromisoformat(at) if at else None, template
    )


def _owned(
    cluster: Cluster, kind: str, workload: JsonObject, owners: list[JsonObject]
) -> list[JsonObject]:
    uids = {owner["metadata"]["uid"] for owner in owners}
    labels = selector_text(workload["spec"]["selector"])
    found = cluster.each(kind, workload["metadata"]["namespace"], labels=labels)
    return [thing for thing in found if controller_of(thing).get("uid") in uids]


def _without_restart(template: JsonObject) -> JsonObject:
    notes = dig(template, "metadata", "annotations", default={})
    kept = {key: value for key, value in notes.items() if key != RESTARTED_AT}
    return template | {"metadata": template["metadata"] | {"annotations": kept}}
