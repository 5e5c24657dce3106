from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.actions.patching import PatchAction
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.workloads import dig, is_ready, title
from incidents.catalog.models import Target
from incidents.evidence.checks import Check
from remediation.actions.base import Attempt, Preview, Risk, Snapshot


class CordonNode(PatchAction):
    """Keeps new pods off a Kubernetes node. Those that it has stay."""

    name = "cordon_node"
    target_kinds = (Target.Kind.NODE,)
    base_risk = Risk.MEDIUM

    def watched(self, thing: JsonObject) -> JsonObject:
        return {"cordoned": _cordoned(thing)}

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

    def forward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/unschedulable": True}

    def backward(self, cluster: Cluster, thing: JsonObject, attempt: Attempt) -> JsonObject:
        return {"/spec/unschedulable": False}

    def describe(self, thing: JsonObject) -> str:
        return (
            recorded("%(thing)s is cordoned.", thing=title(thing))
            if _cordoned(thing)
            else recorded("%(thing)s is no longer cordoned.", thing=title(thing))
        )

    def health_checks(self, target: Target) -> list[Check]:
        name, args = (
            recorded("%(target)s takes no new pods", target=target),
            {"target": target.name},
        )
        return [
            Check(name=name, probe="kubernetes_node", args=args, field="schedulable", value=False)
        ]


def _cordoned(node: JsonObject) -> bool:
    return dig(node, "spec", "unschedulable", default=False)


def _takes_pods(node: JsonObject) -> bool:
    taints = {taint["key"] for taint in dig(node, "spec", "taints", default=[])}
    control_plane = "node-role.kubernetes.io/control-plane" in taints
    return is_ready(node) and not _cordoned(node) and not control_plane
