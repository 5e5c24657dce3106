"""What a cluster shows of the estate."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta

from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.kubernetes import workloads
from aiops.integrations.kubernetes.client import ApiError, Cluster, KubernetesConfig, open_cluster
from aiops.integrations.kubernetes.diagnosis.log_errors import technology_of
from aiops.integrations.kubernetes.diagnosis.snapshot import Workload, ref_of
from aiops.integrations.kubernetes.objects import address_of, may_change
from aiops.integrations.kubernetes.targets import CLAIM, JOB
from aiops.integrations.kubernetes.workloads import HISTORY_KINDS, Revision, controller_of, dig
from incidents.catalog import target_identity
from incidents.catalog.environments import PRODUCTION, canonical
from incidents.catalog.models import Change, Target
from incidents.catalog.places import Place
from incidents.catalog.surveys import FoundReplica, FoundService, FoundTarget, ServiceName, Survey

_CHANGES_KEPT = timedelta(days=7)


def survey_cluster(connection: Connection) -> Survey:
    config = KubernetesConfig.model_validate(connection.config)
    if not config.discover:
        return Survey()
    with open_cluster(connection) as cluster:
        surveyor = _Surveyor(connection, config, cluster)
        surveyor.add_nodes()
        for namespace in config.namespaces or [""]:
            surveyor.add_workloads(namespace)
            surveyor.add_jobs_and_claims(namespace)
    return surveyor.survey


class _Surveyor:
    def __init__(self, connection: Connection, config: KubernetesConfig, cluster: Cluster) -> None:
        self.config, self.cluster, self.survey = config, cluster, Survey()
        server = target_identity.address_of(connection)
        alike = [
            it
            for it in Connection.objects.filter(kind=connection.kind).order_by("pk")
            if target_identity.address_of(it) == server
        ]
        self.writers = [it for it in alike if it.access == Connection.Access.WRITE]
        targets = Target.objects.filter(connection__in=alike)
        others = targets.exclude(connection=connection, discovered=True)
        # The objects that have a target already, each with the name of its service.
        self.registered = {address_of(target): target.service for target in others}

    def add_nodes(self) -> None:
        for node in self._if_allowed("Node"):
            name, addresses = node["metadata"]["name"], dig(node, "status", "addresses", default=[])
            self.survey.hosts[name] = sorted({it["address"] for it in addresses})
            self._add_target(Target(name=name, kind=Target.Kind.NODE, node=name))

    def add_workloads(self, namespace: str) -> None:
        service_of: dict[str, ServiceName] = {}
        changes_since = clock.now() - _CHANGES_KEPT
        for workload, records in _workloads(self.cluster, namespace):
            technology = technology_of(Workload(ref_of(workload), workload))
            service = self._add_service(workload, Target.Kind.WORKLOAD, technology)
            service_of |= {owner["metadata"]["uid"]: service for owner in [workload, *records]}
            for change in _rollouts(workload, records, changes_since):
                change.cluster, change.service = service.place.cluster, service.name
                change.environment = service.place.environment
                self.survey.changes.append(change)
        self.survey.replicas |= {
            FoundReplica(service_of[owner], pod["spec"]["nodeName"])
            for pod in self.cluster.each("Pod", namespace, fields="status.phase!=Succeeded")
            if (owner := controller_of(pod).get("uid")) in service_of
            and pod["spec"].get("nodeName") in self.survey.hosts
        }

    def add_jobs_and_claims(self, namespace: str) -> None:
        for schedule in self._if_allowed("CronJob", namespace):
            self._add_service(schedule, JOB)
        for job in self._if_allowed("Job", namespace):
            # Pipelines make Jobs by the thousand, and only one that has failed needs a fix.
            if not controller_of(job) and workloads.outcome_of(job) == "Failed":
                self._add_service(job, JOB)
        for claim in self._if_allowed("PersistentVolumeClaim", namespace):
            _kind, where, name = ref_of(claim)
            config = {"name": name}
            self._add_target(
                Target(name=f"{where}-{name}-claim", kind=CLAIM, namespace=where, config=config)
            )

    def _add_service(
        self, thing: JsonObject, target_kind: str, technology: str = ""
    ) -> ServiceName:
        kind, namespace, name = address = ref_of(thing)
        place = Place(canonical(self.config.environment), self.config.cluster, namespace)
        service = ServiceName(self.registered.get(address) or name, place)
        team = dig(thing, "metadata", "labels", self.config.team_label, default="")
        known = self.survey.services.get(service, FoundService())
        found = FoundService(known.team or team, known.technology or technology)
        self.survey.services[service] = found
        target = Target(name=f"{namespace}-{name}", kind=target_kind, namespace=namespace)
        target.service, target.config = name, {"kind": kind, "name": name}
        self._add_target(target, service)
        return service

    def _add_target(self, target: Target, service: ServiceName | None = None) -> None:
        if address_of(target) in self.registered:
            return
        writer = next((it for it in self.writers if may_change(it, target)), None)
        target.cluster, target.write_connection = self.config.cluster, writer
        # What can be changed is in one environment, as a declared target is.
        target.environment = canonical(self.config.environment) or (PRODUCTION if writer else "")
        self.survey.targets.append(FoundTarget(target, service))

    def _if_allowed(self, kind: str, namespace: str = "") -> Iterator[JsonObject]:
        """An account that may list only some kinds still shows its workloads."""
        try:
            yield from self.cluster.each(kind, namespace)
        except ApiError as error:
            if error.status != 403:
                raise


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
