"""What the actions on Kubernetes objects share: conditional writes that leave a mark."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError, UnreachableError
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import workloads
from aiops.integrations.kubernetes.client import ApiError, Cluster, open_cluster
from aiops.integrations.kubernetes.objects import address_of, may_change, opened, read_object
from aiops.integrations.kubernetes.workloads import dig, title
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Action, Attempt, Effect, NotAppliedError, Result, Snapshot

# Written with each change, so that the object itself shows whether a lost call arrived.
MARK = "aiops-step"


class PatchAction(Action):
    """Sets fields of one object, unless it has changed since it was last looked at."""

    target_kinds: ClassVar[tuple[str, ...]] = (Target.Kind.WORKLOAD,)

    def watched(self, thing: JsonObject) -> JsonObject:
        """The values that it changes. An approval binds them, and they guard the undo."""
        return {"template": template_digest(thing)}

    def changed_along(self, thing: JsonObject) -> JsonObject:
        """Values that change with the watched ones, and that a later step may have bound."""
        return {}

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        """What else to bind and to keep. Raises RefusedError if it must not be done."""
        raise NotImplementedError

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        """The values to set, by JSON pointer."""
        raise NotImplementedError

    def backward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        raise NotAppliedError(_("This action cannot be undone."))

    def snapshot(self, target: Target) -> Snapshot:
        with opened(target) as (cluster, thing):
            more = self.examine(cluster, thing, target)
        detail = {"title": title(thing), "generation": thing["metadata"].get("generation")}
        return Snapshot(self._state(thing) | more.bound, detail | more.detail)

    def apply(self, attempt: Attempt) -> Result:
        with reading(attempt.target) as (cluster, thing):
            # Its generation shows even a change that was taken back, such as our own and its undo.
            moved = thing["metadata"].get("generation") != attempt.before.detail["generation"]
            if moved or not self._is_as(thing, attempt.before.bound):
                raise NotAppliedError(
                    _("%(thing)s was changed a moment ago.") % {"thing": title(thing)}
                )
            values = self.forward(cluster, thing, attempt)
        return self._result(_patch(attempt.target, thing, values, attempt.key))

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        with open_cluster(attempt.target.connection) as cluster:
            thing = read_object(cluster, attempt.target)
        if _mark(thing) == attempt.key:
            # After a later change, what it holds now is not ours to undo.
            before = attempt.before.detail["generation"] or 0
            ours = thing["metadata"].get("generation", 0) <= before + 1
            result = self._result(thing) if ours else Result(recorded("It was changed."))
            return Effect.APPLIED, result
        if self._is_as(thing, attempt.before.bound):
            return Effect.NOT_APPLIED, Result(
                recorded("%(thing)s is as it was.", thing=title(thing))
            )
        return Effect.UNKNOWN, Result(
            recorded("Someone else has changed %(thing)s.", thing=title(thing))
        )

    def undo(self, attempt: Attempt, result: Result) -> Result:
        with reading(attempt.target) as (cluster, thing):
            if not self._is_as(thing, result.after):
                raise NotAppliedError(
                    _("Someone else has changed %(thing)s since.") % {"thing": title(thing)}
                )
            values = self.backward(cluster, thing, attempt)
        return self._result(_patch(attempt.target, thing, values, f"{attempt.key}-undone"))

    def undo_effect(self, attempt: Attempt, result: Result) -> Effect:
        with open_cluster(attempt.target.connection) as cluster:
            thing = read_object(cluster, attempt.target)
        if _mark(thing) == f"{attempt.key}-undone":
            return Effect.APPLIED
        return Effect.NOT_APPLIED if self._is_as(thing, result.after) else Effect.UNKNOWN

    def health_checks(self, target: Target) -> list[Check]:
        return [rolled_out_check(target)]

    def describe(self, thing: JsonObject) -> str:
        """A sentence about what it is like after a change."""
        raise NotImplementedError

    def _state(self, thing: JsonObject) -> JsonObject:
        return {"uid": thing["metadata"]["uid"]} | self.watched(thing)

    def _is_as(self, thing: JsonObject, values: JsonObject) -> bool:
        return self._state(thing).items() <= values.items()

    def _result(self, thing: JsonObject) -> Result:
        return Result(self.describe(thing), self._state(thing) | self.changed_along(thing))


def rolled_out_check(target: Target) -> Check:
    name = recorded("All pods of %(target)s are up to date and available", target=target)
    return Check.on(target, "kubernetes_workload", name)


def template_digest(workload: JsonObject) -> str:
    """Stands in for the template, whose environment may hold secrets."""
    return digest_of(workload["spec"]["template"])


def digest_of(value: JsonObject) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def examine_rollout(workload: JsonObject) -> JsonObject:
    """For an action that replaces every pod: how many there are, and what to warn of."""
    if workload["spec"].get("paused"):
        raise RefusedError(
            _("%(workload)s is paused, so nothing would roll out.") % {"workload": title(workload)}
        )
    if workloads.updates_on_delete(workload):
        raise RefusedError(
            _("%(workload)s updates OnDelete, so nothing would roll out.")
            % {"workload": title(workload)}
        )
    warnings = []
    if dig(workload, "spec", "strategy", "type") == "Recreate":
        warnings.append(recorded("Its strategy is Recreate: all pods stop before new ones start."))
    if dig(workload, "metadata", "labels", "app.kubernetes.io/managed-by") == "Helm":
        warnings.append(
            recorded("Helm installed it, and its next upgrade may replace this change.")
        )
    return {"pods": workloads.desired_pods(workload), "warnings": warnings}


@contextmanager
def writing(target: Target) -> Iterator[Cluster]:
    """A refusal by the API server proves that nothing was changed; its own failure does not."""
    # Discovery may not have run since an admin took the namespace away.
    if target.discovered and not may_change(target.writer(), target):
        raise NotAppliedError(
            _("%(name)s has no write connection, so nothing can change it.") % {"name": target}
        )
    try:
        with open_cluster(target.writer()) as cluster:
            yield cluster
    except UnreachableError as error:
        raise NotAppliedError(str(error)) from None
    except ApiError as error:
        if error.status < 500:
            raise NotAppliedError(str(error)) from None
        raise


@contextmanager
def reading(target: Target) -> Iterator[tuple[Cluster, JsonObject]]:
    with NotAppliedError.instead_of(ConnectorError, RefusedError), opened(target) as found:
        yield found


def _patch(target: Target, seen: JsonObject, values: JsonObject, mark: str) -> JsonObject:
    metadata = seen["metadata"]
    # Status updates change the resource version and not the generation, but a node has none.
    version = "generation" if "generation" in metadata else "resourceVersion"
    steps = [
        {"op": "test", "path": f"/metadata/{key}", "value": metadata[key]}
        for key in ("uid", version)
    ]
    if "annotations" in metadata:
        values = values | {f"/metadata/annotations/{MARK}": mark}
    else:
        values = values | {"/metadata/annotations": {MARK: mark}}
    steps += [{"op": "add", "path": path, "value": value} for path, value in values.items()]
    with writing(target) as cluster:
        return cluster.patch(*address_of(target), steps)


def _mark(thing: JsonObject) -> str | None:
    return dig(thing, "metadata", "annotations", MARK)
