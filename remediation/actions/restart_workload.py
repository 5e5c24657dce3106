"""What `restart_service` does to a Kubernetes workload."""

from aiops.connectors.kubernetes import Cluster
from aiops.connectors.workloads import RESTARTED_AT, dig, reconciler
from aiops.core.types import JsonObject
from incidents.catalog.models import Target
from remediation.actions._kubernetes import PatchAction, examine_rollout, template_digest
from remediation.actions.base import Attempt, Preview, Snapshot


class RestartWorkload(PatchAction):
    def watched(self, thing: JsonObject) -> JsonObject:
        return {"template": template_digest(thing)}

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        rollout = examine_rollout(thing)
        if owner := reconciler(thing):
            rollout["warnings"].append(f"It is owned by {owner}, which may roll it once more.")
        return Snapshot({}, rollout)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        seen = snapshot.detail
        return Preview(
            f"Replace the {seen['pods']} pods of {seen['title']} with new ones.",
            warnings=seen["warnings"],
            blast_radius=seen["pods"],
        )

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        notes = dig(thing, "spec", "template", "metadata", "annotations", default={})
        restarted = {RESTARTED_AT: attempt.planned_at.isoformat()}
        return {"/spec/template/metadata/annotations": notes | restarted}

    def describe(self, thing: JsonObject) -> str:
        return "is replacing its pods"
