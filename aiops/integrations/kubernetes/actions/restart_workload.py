"""What `restart_service` does to a Kubernetes workload."""

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.patching import PatchAction, examine_rollout
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.workloads import RESTARTED_AT, dig, reconciler, title
from incidents.catalog.models import Target
from remediation.actions.base import Attempt, Preview, Snapshot


class RestartWorkload(PatchAction):
    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        rollout = examine_rollout(thing)
        if owner := reconciler(thing):
            rollout["warnings"].append(
                recorded("It is owned by %(owner)s, which may roll it once more.", owner=owner)
            )
        ready = dig(thing, "status", "readyReplicas") or dig(thing, "status", "numberReady") or 0
        return Snapshot({}, rollout | {"unready": ready < rollout["pods"]})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        seen = snapshot.detail
        return Preview(
            recorded("Replace the %(pods)s pods of %(title)s with new ones.", **seen),
            warnings=seen["warnings"],
            blast_radius=seen["pods"],
            after_crash=seen["unready"],
        )

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        notes = dig(thing, "spec", "template", "metadata", "annotations", default={})
        restarted = {RESTARTED_AT: attempt.intended_at.isoformat()}
        return {"/spec/template/metadata/annotations": notes | restarted}

    def describe(self, thing: JsonObject) -> str:
        return recorded("%(thing)s is replacing its pods.", thing=title(thing))
