"""The Kubernetes object that a target stands for."""

from django.utils.translation import gettext_lazy

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import Cluster, open_cluster
from aiops.integrations.kubernetes.targets import NodeConfig, WorkloadConfig
from incidents.catalog.models import Target
from incidents.catalog.target_identity import addresses
from incidents.catalog.target_kinds import TargetKind


def address_of(target: Target) -> tuple[str, str, str]:
    """Kind, namespace and name."""
    if target.kind == Target.Kind.NODE:
        return "Node", "", target.node
    config = WorkloadConfig.model_validate(target.config)
    return config.kind, target.namespace, config.name


def read_object(cluster: Cluster, target: Target) -> JsonObject:
    return cluster.get(*address_of(target))


def _identity(target: Target) -> list[tuple[str, ...]]:
    return [("cluster", address, *address_of(target)) for address in addresses(target)]


def _recognise(target: Target) -> tuple[str, str]:
    with open_cluster(target.connection) as cluster:
        return "kubernetes", read_object(cluster, target)["metadata"]["uid"]


TARGET_KINDS = [
    TargetKind(
        "workload",
        gettext_lazy("Kubernetes workload"),
        WorkloadConfig,
        ("kubernetes",),
        "namespace",
        _identity,
        _recognise,
    ),
    TargetKind(
        "node",
        gettext_lazy("Kubernetes node"),
        NodeConfig,
        ("kubernetes",),
        "node",
        _identity,
        _recognise,
    ),
]
