"""What Prometheus and Kubernetes know of the estate, as plain values. Nothing is stored here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from aiops.connectors import workloads
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kubernetes import Cluster, KubernetesConfig, open_cluster
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.connectors.workloads import HISTORY_KINDS, Revision, controller_of, dig
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from incidents.catalog.models import Change, Target
from incidents.catalog.objects import address_of
from incidents.catalog.topology import Edge

MAX_CALLS = 20_000
_LONGEST_NAME = 253
_CALLS = "sum by (client, server) (increase(traces_service_graph_request_total[1h])) > 0"
# The service graph's stand-ins for whatever is not traced. They would join unrelated services.
_NOT_SERVICES = {"", "user", "unknown"}


@dataclass
class Survey:
    # Each with the name of its team, or "".
    services: dict[str, str] = field(default_factory=dict)
    # Each with its addresses.
    hosts: dict[str, list[str]] = field(default_factory=dict)
    calls: set[Edge] = field(default_factory=set)
    placements: set[Edge] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)


def survey_service_graph(connection: Connection) -> Survey:
    pairs = (
        (sample.labels.get("client", ""), sample.labels.get("server", ""))
        for sample in Prometheus(connection).query(_CALLS)
    )
    calls = {
        (caller[:_LONGEST_NAME], callee[:_LONGEST_NAME])
        for caller, callee in pairs
        if caller != callee and not {caller, callee} & _NOT_SERVICES
    }
    if len(calls) > MAX_CALLS:
        raise ConnectorError(
            _("The service graph of %(connection)s has over %(max_calls)s edges.")
            % {"connection": connection, "max_calls": MAX_CALLS}
        )
    return Survey(services={name: "" for call in calls for name in call}, calls=calls)


def survey_cluster(connection: Connection, changes_since: datetime) -> Survey:
    config, survey = KubernetesConfig.model_validate(connection.config), Survey()
    targets = Target.objects.filter(connection=connection, kind=Target.Kind.WORKLOAD)
    names = {address_of(target): target.service for target in targets}
    with open_cluster(connection) as cluster:
        for node in cluster.each("Node"):
            addresses = dig(node, "status", "addresses", default=[])
            survey.hosts[node["metadata"]["name"]] = sorted({a["address"] for a in addresses})
        for namespace in config.namespaces or [""]:
            service_of: dict[str, str] = {}
            for workload, records in _workloads(cluster, namespace):
                metadata = workload["metadata"]
                address = workload["kind"], metadata["namespace"], metadata["name"]
                service = names.get(address) or metadata["name"]
                team = dig(metadata, "labels", config.team_label, default="")
                survey.services[service] = survey.services.get(service) or team
                service_of |= {owner["metadata"]["uid"]: service for owner in [workload, *records]}
                for change in _rollouts(workload, records, changes_since):
                    change.cluster, change.service = config.cluster, service
                    survey.changes.append(change)
            survey.placements |= {
                (service_of[owner], pod["spec"]["nodeName"])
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
