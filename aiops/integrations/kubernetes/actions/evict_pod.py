from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.kubernetes.actions.patching import rolled_out_check, writing
from aiops.integrations.kubernetes.client import ApiError, ObjectName, open_cluster
from aiops.integrations.kubernetes.objects import opened
from aiops.integrations.kubernetes.workloads import (
    available_pods,
    budgets,
    dig,
    is_ready,
    pods_of,
    title,
)
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import (
    Action,
    Attempt,
    Effect,
    NotAppliedError,
    Preview,
    Result,
    Risk,
    Snapshot,
)


class EvictPod(Action):
    """Evicts one pod of a workload, which then makes a new one. It cannot be undone."""

    name = "evict_pod"
    target_kinds = (Target.Kind.WORKLOAD,)
    base_risk = Risk.MEDIUM

    pod: ObjectName = Field(description="Its name. It must belong to the target.")

    def snapshot(self, target: Target) -> Snapshot:
        with opened(target) as (cluster, workload):
            pods = {pod["metadata"]["name"]: pod for pod in pods_of(cluster, workload)}
            if (pod := pods.get(self.pod)) is None or "deletionTimestamp" in pod["metadata"]:
                raise RefusedError(
                    _("%(workload)s has no living pod %(pod)s.")
                    % {"workload": title(workload), "pod": self.pod}
                )
            for budget in budgets(cluster, target.namespace, pod):
                # Whether an unready pod may go is left to the server, which knows the policy.
                if is_ready(pod) and not dig(budget, "status", "disruptionsAllowed"):
                    raise RefusedError(
                        _("%(budget)s allows no disruption now.") % {"budget": title(budget)}
                    )
        last = is_ready(pod) and available_pods(workload) <= 1
        return Snapshot({"pod uid": pod["metadata"]["uid"]}, {"of": title(workload), "last": last})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        warnings = [recorded("What it keeps in emptyDir volumes is lost.")]
        if snapshot.detail["last"]:
            warnings.append(
                recorded("It is the only available pod: expect an outage until the next starts.")
            )
        return Preview(
            recorded(
                "Evict the pod %(pod)s of %(workload)s.",
                pod=self.pod,
                workload=snapshot.detail["of"],
            ),
            warnings=warnings,
        )

    def apply(self, attempt: Attempt) -> Result:
        # The server checks the uid too, but retries for ten seconds before it says so.
        if self.effect(attempt)[0] is Effect.APPLIED:
            raise NotAppliedError(
                _("The pod %(pod)s that was approved is gone already.") % {"pod": self.pod}
            )
        with writing(attempt.target) as cluster:
            cluster.evict(attempt.target.namespace, self.pod, attempt.approved.bound["pod uid"])
        return Result(recorded("Evicted %(pod)s.", pod=self.pod))

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        gone = Effect.APPLIED, Result(recorded("%(pod)s is gone, or is stopping.", pod=self.pod))
        try:
            with open_cluster(attempt.target.connection) as cluster:
                metadata = cluster.get("Pod", attempt.target.namespace, self.pod)["metadata"]
        except ApiError as error:
            if error.status == 404:
                return gone
            raise
        if metadata["uid"] != attempt.approved.bound["pod uid"] or "deletionTimestamp" in metadata:
            return gone
        return Effect.NOT_APPLIED, Result(recorded("%(pod)s is still there.", pod=self.pod))

    def health_checks(self, target: Target) -> list[Check]:
        return [rolled_out_check(target)]
