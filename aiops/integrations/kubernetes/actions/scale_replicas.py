from typing import Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.gitops import refuse_if_reconciled
from aiops.integrations.kubernetes.actions.patching import PatchAction
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.targets import WorkloadConfig
from aiops.integrations.kubernetes.workloads import autoscaler, budgets, title
from incidents.catalog.models import Target
from remediation.actions.base import Attempt, Preview, Risk, Snapshot


class ScaleReplicas(PatchAction):
    """Sets the number of pods of a Deployment or StatefulSet, within the target's range."""

    name = "scale_replicas"
    base_risk = Risk.MEDIUM

    replicas: int | None = Field(None, ge=0, le=1000, description="How many there are to be.")
    add: int | None = Field(None, ge=1, le=100, description="Or, how many more.")

    @model_validator(mode="after")
    def _says_how_many(self) -> Self:
        if (self.replicas is None) == (self.add is None):
            raise ValueError(_("give either replicas or add"))
        return self

    @classmethod
    def suits(cls, target: Target) -> bool:
        return target.config.get("kind") != "DaemonSet"

    def risk(self, target: Target) -> Risk:
        return Risk.HIGH if self.replicas == 0 else self.base_risk

    def watched(self, thing: JsonObject) -> JsonObject:
        return {"replicas": thing["spec"].get("replicas")}

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        if thing["kind"] == "DaemonSet":
            raise RefusedError(_("A DaemonSet has one pod a node, and cannot be scaled."))
        if scaler := autoscaler(cluster, thing):
            raise RefusedError(
                _("%(scaler)s sets its replicas, and would put them back.") % {"scaler": scaler}
            )
        present = thing["spec"]["replicas"]
        wanted = self._within_range(target, present)
        if wanted == present:
            raise RefusedError(
                _("%(thing)s already has %(wanted)s replicas.")
                % {"thing": title(thing), "wanted": wanted}
            )
        for budget in budgets(cluster, target.namespace, thing["spec"]["template"]):
            # Kubernetes does not hold a budget against scaling. A percentage shrinks along.
            least = budget["spec"].get("minAvailable")
            if isinstance(least, int) and wanted < min(least, present):
                raise RefusedError(
                    _("%(budget)s wants at least %(least)s pods.")
                    % {"budget": title(budget), "least": least}
                )
        refuse_if_reconciled(thing, {"replicas": wanted})
        return Snapshot({})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        present = snapshot.bound["replicas"]
        wanted = self._within_range(target, present)
        return Preview(
            recorded(
                "Scale %(title)s from %(present)s to %(wanted)s replicas.",
                title=snapshot.detail["title"],
                present=present,
                wanted=wanted,
            ),
            undo=recorded("Scale it back to %(present)s.", present=present),
            blast_radius=abs(wanted - present),
        )

    def leaves(self, target: Target, snapshot: Snapshot) -> JsonObject:
        return {"replicas": self._wanted(snapshot.bound["replicas"])}

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/replicas": self._wanted(thing["spec"]["replicas"])}

    def backward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/replicas": attempt.before.bound["replicas"]}

    def describe(self, thing: JsonObject) -> str:
        return recorded(
            "%(thing)s is set to %(count)s replicas.",
            thing=title(thing),
            count=thing["spec"]["replicas"],
        )

    def _wanted(self, present: int) -> int:
        return present + (self.add or 0) if self.replicas is None else self.replicas

    def _within_range(self, target: Target, present: int) -> int:
        wanted, config = self._wanted(present), WorkloadConfig.model_validate(target.config)
        if not config.min_replicas <= wanted <= config.max_replicas:
            raise RefusedError(
                _("%(target)s may have %(least)s to %(most)s replicas, not %(wanted)s.")
                % {
                    "target": target,
                    "least": config.min_replicas,
                    "most": config.max_replicas,
                    "wanted": wanted,
                }
            )
        return wanted
