from typing import ClassVar

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.patching import PatchAction
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.objects import find_node
from aiops.integrations.kubernetes.workloads import dig, is_ready, title
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from incidents.evidence.probes.base import Scope
from remediation.actions.base import Attempt, Preview, Risk, Snapshot

# The taints by which autoscalers and clouds mark a node that they are about to remove.
_LEAVING = {
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/spot-itn",
}


class _Cordoning(PatchAction):
    target_kinds = (Target.Kind.NODE,)
    base_risk = Risk.MEDIUM
    cordons: ClassVar[bool]

    def find(self, name: str, scope: Scope) -> Target:
        return find_node(name, scope)

    def watched(self, thing: JsonObject) -> JsonObject:
        return {"cordoned": _cordoned(thing)}

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/unschedulable": self.cordons}

    def backward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/unschedulable": not self.cordons}

    def describe(self, thing: JsonObject) -> str:
        return (
            recorded("%(thing)s is cordoned.", thing=title(thing))
            if _cordoned(thing)
            else recorded("%(thing)s is no longer cordoned.", thing=title(thing))
        )

    def health_checks(self, target: Target) -> list[Check]:
        name = (
            recorded("%(target)s takes no new pods", target=target)
            if self.cordons
            else recorded("%(target)s takes new pods", target=target)
        )
        return [Check.on(target, "kubernetes_node", name, not self.cordons, field="schedulable")]


class CordonNode(_Cordoning):
    """Keeps new pods off a Kubernetes node. Those that it has stay."""

    name = "cordon_node"
    cordons = True

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        if _cordoned(thing):
            raise RefusedError(_("%(thing)s is already cordoned.") % {"thing": title(thing)})
        others = sum(
            node["metadata"]["name"] != target.node and _takes_pods(node)
            for node in cluster.each("Node")
        )
        if not others:
            raise RefusedError(
                _("No node but %(node)s could take new pods.") % {"node": target.node}
            )
        return Snapshot({}, {"others": others})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        others = snapshot.detail["others"]
        return Preview(
            recorded(
                "Cordon the node %(node)s; %(others)s other nodes take new pods.",
                node=target.node,
                others=others,
            ),
            undo=recorded("Uncordon it."),
            warnings=[
                recorded("If the fix is verified, it stays cordoned until a person uncordons it.")
            ],
        )


class UncordonNode(_Cordoning):
    """Lets a cordoned Kubernetes node that is ready take new pods again."""

    name = "uncordon_node"
    cordons = False

    def examine(self, cluster: Cluster, thing: JsonObject, target: Target) -> Snapshot:
        words = {"thing": title(thing)}
        if not _cordoned(thing):
            raise RefusedError(_("%(thing)s is not cordoned.") % words)
        if not is_ready(thing):
            raise RefusedError(_("%(thing)s is not ready, so it would take no pods.") % words)
        if thing["metadata"].get("deletionTimestamp") or _taints(thing) & _LEAVING:
            raise RefusedError(_("%(thing)s is being taken out of the cluster.") % words)
        return Snapshot({})

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        return Preview(
            recorded("Uncordon the node %(node)s.", node=target.node),
            undo=recorded("Cordon it again. The pods that it has taken stay."),
            warnings=[recorded("Whoever cordoned it may still be working on it.")],
        )


def _taints(node: JsonObject) -> set[str]:
    return {taint["key"] for taint in dig(node, "spec", "taints", default=[])}


def _cordoned(node: JsonObject) -> bool:
    return dig(node, "spec", "unschedulable", default=False)


def _takes_pods(node: JsonObject) -> bool:
    control_plane = "node-role.kubernetes.io/control-plane" in _taints(node)
    return is_ready(node) and not _cordoned(node) and not control_plane
