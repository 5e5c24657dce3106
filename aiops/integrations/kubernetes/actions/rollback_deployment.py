from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.gitops import patch_between, refuse_if_reconciled
from aiops.integrations.kubernetes.actions.patching import PatchAction, examine_rollout
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.workloads import Revision, revisions_of, title
from incidents.catalog.models import Target
from remediation.actions.base import Attempt, Preview, Risk, Snapshot


class RollbackDeployment(PatchAction):
    """Returns a workload to an earlier revision. It stays there even if verification fails."""

    name = "rollback_deployment"
    base_risk = Risk.MEDIUM
    on_failure = "hold"

    to_revision: int | None = Field(
        None, ge=1, description="By default, the last that differs by more than a restart."
    )

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        present, earlier = self._revisions(cluster, thing)
        patch = patch_between(present.template, earlier.template, f"<revision {earlier.number}>")
        refuse_if_reconciled(thing, {"template": patch})
        rollout = examine_rollout(thing)
        if thing["spec"].get("podManagementPolicy") == "OrderedReady":
            rollout["warnings"].append(
                recorded("A StatefulSet does not replace a pod that is not ready. Evict that one.")
            )
        images = {"from": present.images, "to": earlier.images, "number": earlier.number}
        return Snapshot({"replica set": earlier.name}, rollout | images)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        seen = snapshot.detail
        return Preview(
            recorded("Roll %(title)s back to revision %(number)s.", **seen),
            items=[
                recorded("Now: %(images)s", images=seen["from"]),
                recorded("Then: %(images)s", images=seen["to"]),
            ],
            warnings=[
                *seen["warnings"],
                recorded("ConfigMaps, Secrets and data are not rolled back."),
            ],
            blast_radius=seen["pods"],
        )

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        _present, earlier = self._revisions(cluster, thing)
        if earlier.name != attempt.before.bound["replica set"]:
            raise RefusedError(_("The revision that was approved is gone."))
        return {"/spec/template": earlier.template}

    def describe(self, thing: JsonObject) -> str:
        images = Revision(0, "", None, thing["spec"]["template"]).images
        return recorded("%(thing)s is rolling out %(images)s.", thing=title(thing), images=images)

    def _revisions(self, cluster: Cluster, thing: JsonObject) -> tuple[Revision, Revision]:
        present = Revision(0, "", None, thing["spec"]["template"])
        for earlier in reversed(revisions_of(cluster, thing)):
            wanted = self.to_revision in (None, earlier.number)
            if wanted and not earlier.same_but_for_restarts(present):
                return present, earlier
        which = (
            _("revision %(number)s") % {"number": self.to_revision}
            if self.to_revision
            else _("earlier revision")
        )
        raise RefusedError(
            _("%(thing)s has no %(revision)s that differs from the present one.")
            % {"thing": title(thing), "revision": which}
        )
