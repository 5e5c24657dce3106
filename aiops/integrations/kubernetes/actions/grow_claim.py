import math
from typing import Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.gitops import refuse_if_reconciled
from aiops.integrations.kubernetes.actions.patching import PatchAction
from aiops.integrations.kubernetes.claims_and_jobs import (
    asked_by,
    is_growable,
    is_satisfied,
    size_of,
    sizes_of,
)
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.objects import find_claim
from aiops.integrations.kubernetes.targets import CLAIM
from aiops.integrations.kubernetes.workloads import quantity, title
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from incidents.evidence.probes.base import Scope
from remediation.actions.base import Attempt, Preview, Risk, Snapshot

MOST_GROWTH = 4
_GIBIBYTE = 2**30


class GrowClaim(PatchAction):
    """Makes a Kubernetes volume claim up to four times as large. It cannot be undone."""

    name = "grow_claim"
    target_kinds = (CLAIM,)
    base_risk = Risk.MEDIUM

    size: str | None = Field(None, pattern=r"^[1-9][0-9]{0,5}(Gi|Ti)$", description="As 50Gi.")
    factor: float | None = Field(
        None, gt=1, le=MOST_GROWTH, description="Or, times the present, rounded up to a Gi."
    )

    @model_validator(mode="after")
    def _says_how_much(self) -> Self:
        if (self.size is None) == (self.factor is None):
            raise ValueError(_("give either size or factor"))
        return self

    def find(self, name: str, scope: Scope) -> Target:
        return find_claim(name, scope)

    def watched(self, thing: JsonObject) -> JsonObject:
        return {"request": asked_by(thing)}

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        # A volume may be larger than its claim asked.
        present = size_of(thing)
        wanted = self._wanted(present)
        words = {"thing": title(thing), "present": present, "wanted": wanted}
        if not is_growable(cluster, thing):
            raise RefusedError(_("The storage class of %(thing)s does not let it grow.") % words)
        if not is_satisfied(thing):
            raise RefusedError(_("%(thing)s still waits for the size that it asks for.") % words)
        if quantity(wanted) <= quantity(present):
            raise RefusedError(_("%(thing)s has %(present)s already, and cannot shrink.") % words)
        if int(quantity(wanted)) > max(int(quantity(present)) * MOST_GROWTH, _GIBIBYTE):
            raise RefusedError(
                _("%(present)s and %(wanted)s are more than %(most_growth)s times apart.")
                % (words | {"most_growth": MOST_GROWTH})
            )
        refuse_if_reconciled(thing, {"resources": {"requests": {"storage": wanted}}})
        return Snapshot({"size": present})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        present = snapshot.bound["size"]
        return Preview(
            recorded(
                "Grow %(title)s from %(old)s to %(new)s.",
                title=snapshot.detail["title"],
                old=present,
                new=self._wanted(present),
            ),
            warnings=[
                recorded("A volume never shrinks again, and is paid for at its new size."),
                recorded("Some drivers grow the file system only when its pod starts again."),
            ],
        )

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/resources/requests/storage": self._wanted(attempt.before.bound["size"])}

    def describe(self, thing: JsonObject) -> str:
        return sizes_of(thing)

    def health_checks(self, target: Target) -> list[Check]:
        name = recorded("%(target)s has the size that it asks for", target=target)
        return [Check.on(target, "kubernetes_claim", name)]

    def _wanted(self, present: str) -> str:
        gibibytes = round(float(quantity(present)) * (self.factor or 1) / _GIBIBYTE, 6)
        return self.size or f"{math.ceil(gibibytes)}Gi"
