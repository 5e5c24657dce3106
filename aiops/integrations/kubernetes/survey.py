"""What a cluster shows of the estate."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import workloads
from aiops.integrations.kubernetes.client import Cluster, KubernetesConfig, open_cluster
from aiops.integrations.kubernetes.objects import address_of
from aiops.integrations.kubernetes.workloads import HISTORY_KINDS, Revision, controller_of, dig
from incidents.catalog.environments import canonical
from incidents.catalog.models import Change, Target
from incidents.catalog.places import Place
from incidents.catalog.surveys import FoundReplica, FoundService, ServiceName, Survey

_CHANGES_KEPT = timedelta(days=7)


def survey_cluster(connection: Connection) -> Survey:
    config, survey = KubernetesConfig.model_validate(connection.config), Survey()
    if not config.discover:
        return survey
    changes_since = clock.now() - _CHANGES_KEPT
    targets = Target.objects.filter(connection=connection, kind=Target.Kind.WORKLOAD)
    names = {address_of(target): target.service for target in targets}
    with open_cluster(connection) as cluster:
        for node in cluster.each("Node"):
            addresses = dig(node, "status", "addresses", default=[])
            survey.hosts[node["metadata"]["name"]] = sorted({a["address"] for a in addresses})
        for namespace in config.namespaces or [""]:
            service_of: dict[str, ServiceName] = {}
            for workload, records in _workloads(cluster, namespace):
                metadata = workload["metadata"]
                address = workload["kind"], metadata["namespace"], metadata["name"]
                place = Place(canonical(config.environment), config.cluster, metadata["namespace"])
                service = ServiceName(names.get(address) or metadata["name"], place)
                team = dig(metadata, "labels", config.team_label, default="")
                if not survey.services.get(service, FoundService()).team:
                    survey.services[service] = FoundService(team)
                service_of |= {owner["metadata"]["uid"]: service for owner in [workload, *records]}
                for change in _rollouts(workload, records, changes_since):
                    change.cluster, change.service = place.cluster, service.name
                    change.environment = place.environment
                    survey.changes.append(change)
            survey.replicas |= {
                FoundReplica(service_of[owner], pod["spec"]["nodeName"])
                for pod in cluster.each("Pod", namespace, fields="status.phase!=Succeeded")
                if (owner := controller_of(pod).get("uid")) in service_of
                and pod["spec"].get("nodeName") in survey.hosts
            }
    return survey


def _workloads(cluster: Cluster, namespace: str) -> Iterator[tuple[JsonObject, list[JsonObject]]]:
    """Each with the objects that hold its revisions."""
    records = defaultdict(list)
    for kind in set(HISTORY_KINDS.values()):
        for record in cluster.each(kind, namespace):
            # Most of an object's size, and of no use here.
            record["metadata"].pop("managedFields", None)
            records[controller_of(record).get("uid")].append(record)
    for kind in HISTORY_KINDS:
        for workload in cluster.each(kind, namespace):
            yield workload, records[workload["metadata"]["uid"]]


def _rollouts(workload: JsonObject, records: list[JsonObject], since: datetime) -> Iterator[Change]:
    revisions, metadata = workloads.read_revisions(workload, records), workload["metadata"]
    for before, revision in zip([None, *revisions], revisions, strict=False):
        if revision.at and revision.at >= since:
            kind, what = _describe(before, revision)
            yield Change(
                key=f"kubernetes:{metadata['uid']}:{revision.number}",
                at=revision.at,
                namespace=metadata["namespace"],
                kind=kind,
                summary=recorded(
                    "%(workload)s, revision %(number)s: %(what)s",
                    workload=workloads.title(workload),
                    number=revision.number,
                    what=what,
                ),
            )


def _describe(before: Revision | None, revision: Revision) -> tuple[str, str]:
    if before is None:
        return "deploy", revision.images
    if before.images != revision.images:
        return "deploy", f"{before.images} → {revision.images}"
    if revision.same_but_for_restarts(before):
        return "restart", "restarted"
    return "config", recorded("its pod template changed, with the same images")
