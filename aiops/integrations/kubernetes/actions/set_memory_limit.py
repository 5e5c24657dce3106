from decimal import Decimal
from typing import Self

from django.utils.translation import gettext as _
from pydantic import Field, model_validator

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.gitops import refuse_if_reconciled
from aiops.integrations.kubernetes.actions.patching import (
    PatchAction,
    examine_rollout,
    template_digest,
)
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.workloads import dig, quantity, title
from incidents.catalog.models import Target
from remediation.actions.base import Attempt, Preview, Risk, Snapshot

MOST_GROWTH = 4
_MEBIBYTE = 2**20


class SetMemoryLimit(PatchAction):
    """Changes a container's memory limit, to at most four times as much. Its pods are replaced."""

    name = "set_memory_limit"
    base_risk = Risk.MEDIUM

    container: str = Field("", max_length=63, description="Needed if the pod has several.")
    limit: str | None = Field(None, pattern=r"^[1-9][0-9]{0,5}(Mi|Gi)$", description="As 512Mi.")
    factor: float | None = Field(None, gt=1, le=MOST_GROWTH, description="Or, times the present.")

    @model_validator(mode="after")
    def _says_how_much(self) -> Self:
        if (self.limit is None) == (self.factor is None):
            raise ValueError(_("give either limit or factor"))
        return self

    def watched(self, thing: JsonObject) -> JsonObject:
        container = self._container(thing)[1]
        return {_bound_as(container["name"]): _memory(container, "limits")}

    def changed_along(self, thing: JsonObject) -> JsonObject:
        return {"template": template_digest(thing)}

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        container = self._container(thing)[1]
        name, present = container["name"], _memory(container, "limits")
        if present is None:
            raise RefusedError(_("%(name)s has no memory limit to change.") % {"name": name})
        wanted = self._wanted(present)
        growth, request = quantity(wanted) / quantity(present), _memory(container, "requests")
        if growth == 1:
            raise RefusedError(
                _("The limit of %(name)s is already %(present)s.")
                % {"name": name, "present": present}
            )
        if not 1 / MOST_GROWTH <= growth <= MOST_GROWTH:
            raise RefusedError(
                _("%(present)s and %(wanted)s are more than %(most_growth)s times apart.")
                % {"present": present, "wanted": wanted, "most_growth": MOST_GROWTH}
            )
        if request and quantity(wanted) < quantity(request):
            raise RefusedError(
                _("%(wanted)s is less than the %(request)s that %(name)s requests.")
                % {"wanted": wanted, "request": request, "name": name}
            )
        patched = {"name": name, "resources": {"limits": {"memory": wanted}}}
        refuse_if_reconciled(thing, {"template": {"spec": {"containers": [patched]}}})
        change = {"name": name, "from": present, "to": wanted}
        return Snapshot(self.changed_along(thing), examine_rollout(thing) | change)

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        seen = snapshot.detail
        present = snapshot.bound[_bound_as(seen["name"])]
        return Preview(
            recorded(
                "Change the memory limit of %(name)s in %(title)s from %(old)s to %(new)s, which "
                "replaces its %(pods)s pods.",
                old=present,
                new=self._wanted(present),
                **seen,
            ),
            undo=recorded("Set it back to %(old)s.", old=present),
            warnings=seen["warnings"],
            blast_radius=seen["pods"],
            after_crash=True,
        )

    def leaves(self, target: Target, snapshot: Snapshot) -> JsonObject:
        field = _bound_as(snapshot.detail["name"])
        return {field: self._wanted(snapshot.bound[field])}

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {self._pointer(thing): attempt.before.detail["to"]}

    def backward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {self._pointer(thing): attempt.before.detail["from"]}

    def describe(self, thing: JsonObject) -> str:
        container = self._container(thing)[1]
        return recorded(
            "%(thing)s limits %(container)s to %(limit)s.",
            thing=title(thing),
            container=container["name"],
            limit=_memory(container, "limits"),
        )

    def _wanted(self, present: str) -> str:
        return self.limit or f"{quantity(present) * Decimal(self.factor or 1) / _MEBIBYTE:.0f}Mi"

    def _pointer(self, thing: JsonObject) -> str:
        return f"/spec/template/spec/containers/{self._container(thing)[0]}/resources/limits/memory"

    def _container(self, thing: JsonObject) -> tuple[int, JsonObject]:
        containers = thing["spec"]["template"]["spec"]["containers"]
        found = [each for each in enumerate(containers) if self.container in ("", each[1]["name"])]
        if len(found) != 1:
            names = ", ".join(container["name"] for container in containers)
            raise RefusedError(
                _("Name one of the containers of %(thing)s: %(names)s.")
                % {"thing": title(thing), "names": names}
            )
        return found[0]


def _bound_as(container: str) -> str:
    return f"memory limit of {container}"


def _memory(container: JsonObject, bound: str) -> str | None:
    return dig(container, "resources", bound, "memory")
