"""The probes of volume claims and of Jobs."""

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.objects import find_claim
from aiops.integrations.kubernetes.probes import ClusterProbe
from aiops.integrations.kubernetes.targets import CLAIM, JOB
from aiops.integrations.kubernetes.workloads import (
    condition,
    dig,
    outcome_of,
    quantity,
    runs_of,
    title,
)
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Value, table

_SHOWN_RUNS = 10


class KubernetesClaim(ClusterProbe):
    """Whether a Kubernetes volume claim has the size that it asks for, and may ask for more."""

    name = "kubernetes_claim"
    target_kinds = (CLAIM,)
    gives = {
        "satisfied": "Whether its volume is as large as it asks.",
        "growable": "Whether its storage class lets it grow.",
    }
    healthy = {"satisfied": (True,)}
    descriptive = ("growable",)

    def find(self, scope: Scope) -> Target:
        return find_claim(self.target, scope)

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        values: dict[str, Value] = {
            "satisfied": is_satisfied(thing),
            "growable": is_growable(cluster, thing),
        }
        return Reading(sizes_of(thing), values, title(thing))


class KubernetesJob(ClusterProbe):
    """How the latest run of a Kubernetes Job or CronJob has ended."""

    name = "kubernetes_job"
    target_kinds = (JOB,)
    gives = {
        "succeeded": "Whether it has completed. It has no value while it runs.",
        "reason": "Why it failed, as BackoffLimitExceeded or DeadlineExceeded.",
    }
    healthy = {"succeeded": (True,), "reason": ("",)}

    def look(self, cluster: Cluster, thing: JsonObject, scope: Scope) -> Reading:
        runs = runs_of(cluster, thing)[:_SHOWN_RUNS]
        outcome = outcome_of(runs[0]) if runs else ""
        reason = condition(runs[0], "Failed").get("reason", "") if runs else ""
        summary = recorded("The latest run of %(thing)s has not ended.", thing=title(thing))
        if outcome:
            summary = recorded(
                "The latest run of %(thing)s has ended with %(reason)s.",
                thing=title(thing),
                reason=reason or outcome,
            )
        rows: list[list[Value]] = [
            [it["metadata"]["name"], it["metadata"]["creationTimestamp"], outcome_of(it)]
            for it in runs
        ]
        return Reading(
            summary,
            {"succeeded": outcome == "Complete" if outcome else None, "reason": reason},
            title(thing),
            data=table(["job", "time", "state"], rows),
        )


def asked_by(claim: JsonObject) -> str:
    return claim["spec"]["resources"]["requests"]["storage"]


def size_of(claim: JsonObject) -> str:
    return dig(claim, "status", "capacity", "storage", default="0")


def sizes_of(claim: JsonObject) -> str:
    words = {"thing": title(claim), "asked": asked_by(claim), "size": size_of(claim)}
    return recorded("%(thing)s asks for %(asked)s, and has %(size)s.", **words)


def is_satisfied(claim: JsonObject) -> bool:
    return quantity(size_of(claim)) >= quantity(asked_by(claim))


def is_growable(cluster: Cluster, claim: JsonObject) -> bool:
    return any(
        it["metadata"]["name"] == claim["spec"].get("storageClassName")
        for it in cluster.each("StorageClass")
        if it.get("allowVolumeExpansion")
    )
