"""The Kubernetes object that a target stands for."""

from aiops.connectors.kubernetes import Cluster
from aiops.core.types import JsonObject
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import WorkloadConfig


def address_of(target: Target) -> tuple[str, str, str]:
    """Kind, namespace and name."""
    if target.kind == Target.Kind.NODE:
        return "Node", "", target.node
    config = WorkloadConfig.model_validate(target.config)
    return config.kind, target.namespace, config.name


def read_object(cluster: Cluster, target: Target) -> JsonObject:
    return cluster.get(*address_of(target))
