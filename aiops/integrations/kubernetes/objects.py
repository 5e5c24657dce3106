"""The Kubernetes object that a target stands for."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise

from aiops.connectors.models import Connection
from aiops.core.types import JsonObject, Schema
from aiops.integrations.kubernetes.client import ApiError, Cluster, KubernetesConfig, open_cluster
from aiops.integrations.kubernetes.targets import (
    CLAIM,
    JOB,
    ClaimConfig,
    JobConfig,
    NodeConfig,
    WorkloadConfig,
)
from aiops.integrations.kubernetes.workloads import RERUN_OF, newest_first
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.target_identity import addresses
from incidents.catalog.target_kinds import TargetKind
from incidents.catalog.targets import NoTargetError, find_target
from incidents.evidence.probes.base import Scope


def address_of(target: Target) -> tuple[str, str, str]:
    """Kind, namespace and name."""
    if target.kind == Target.Kind.NODE:
        return "Node", "", target.node
    if target.kind == CLAIM:
        name = ClaimConfig.model_validate(target.config).name
        return "PersistentVolumeClaim", target.namespace, name
    config = JobConfig(**target.config) if target.kind == JOB else WorkloadConfig(**target.config)
    return config.kind, target.namespace, config.name


def read_object(cluster: Cluster, target: Target) -> JsonObject:
    kind, namespace, name = address_of(target)
    try:
        return cluster.get(kind, namespace, name)
    except ApiError as error:
        if (kind, error.status) != ("Job", 404):
            raise
        # A Job that was run again lives on in its copy.
        if reruns := newest_first(cluster.each(kind, namespace, labels=f"{RERUN_OF}={name}")):
            return reruns[0]
        raise


@contextmanager
def opened(target: Target) -> Iterator[tuple[Cluster, JsonObject]]:
    """The object, and its cluster through the read connection."""
    with open_cluster(target.connection) as cluster:
        yield cluster, read_object(cluster, target)


def find_claim(name: str, scope: Scope) -> Target:
    """The target of that name or, without one, that of the claim in the incident's labels."""
    here, claim = scope.resource, scope.labels.get("persistentvolumeclaim")
    if name or not claim:
        return find_target(name, here, [CLAIM])
    named = Target.objects.filter(kind=CLAIM, namespace=here.namespace, config__name=claim)
    found = [it for it in named if it.resource.place.fits(here.place)]
    if len(found) != 1:
        why = _("%(count)s targets stand for the claim %(claim)s. Name one.")
        raise NoTargetError(why % {"count": len(found), "claim": claim})
    return find_target(found[0].name, here, [CLAIM])


def find_node(name: str, scope: Scope) -> Target:
    """Where a workload is blamed, the node is the one in the incident's labels."""
    here = scope.resource
    if node := not here.node and scope.labels.get("node"):
        here = Resource(here.cluster, node=node, environment=here.environment)
    return find_target(name, here, [Target.Kind.NODE])


def may_change(writer: Connection, target: Target) -> bool:
    """Whether an admin has given this connection for what is discovered where the target is."""
    config = KubernetesConfig.model_validate(writer.config)
    is_node = target.kind == Target.Kind.NODE
    return config.write_nodes if is_node else target.namespace in config.write_namespaces


def _identity(target: Target) -> list[tuple[str, ...]]:
    return [("cluster", address, *address_of(target)) for address in addresses(target)]


def _recognise(target: Target) -> tuple[str, str]:
    with opened(target) as (_cluster, thing):
        return "kubernetes", thing["metadata"]["uid"]


def _kind(name: str, title: StrOrPromise, config: type[Schema], needs: str) -> TargetKind:
    return TargetKind(name, title, config, ("kubernetes",), needs, _identity, _recognise)


TARGET_KINDS = [
    _kind("workload", gettext_lazy("Kubernetes workload"), WorkloadConfig, "namespace"),
    _kind("node", gettext_lazy("Kubernetes node"), NodeConfig, "node"),
    _kind(JOB, gettext_lazy("Kubernetes Job or CronJob"), JobConfig, "namespace"),
    _kind(CLAIM, gettext_lazy("Kubernetes volume claim"), ClaimConfig, "namespace"),
]
