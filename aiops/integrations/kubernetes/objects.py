"""The Kubernetes object that a target stands for."""

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.client import Cluster
from aiops.integrations.kubernetes.targets import WorkloadConfig
from incidents.catalog.models import Target


def address_of(target: Target) -> tuple[str, str, str]:
    """Kind, namespace and name."""
    if target.kind == Target.Kind.NODE:
        return "Node", "", target.node
    config = WorkloadConfig.model_validate(target.config)
    return config.kind, target.namespace, config.name


def read_object(cluster: Cluster, target: Target) -> JsonObject:
    return cluster.get(*address_of(target))
