"""The services, replicas, hosts and calls that a Prometheus shows. It needs no database."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from aiops.connectors.prometheus import Prometheus
from incidents.catalog.models import LONGEST_NAME
from incidents.catalog.resource import Resource
from incidents.catalog.surveys import FoundReplica, FoundService, ServiceName, Survey
from incidents.investigation.calls import Directory, find_calls
from incidents.investigation.look import inventory
from incidents.investigation.look.question import Labels
from incidents.investigation.look.replicas import Replica
from incidents.investigation.look.signs import Tier

_LONGEST_TEAM = 100


def survey_scraped(
    source: Prometheus, resource_of: Callable[[Labels], Resource], now: float, owner_label: str = ""
) -> Survey:
    """Technologies are recognised as the look recognises them. Raises ConnectorError."""
    at = inventory.moment(now)
    targets = source.query("up", at)
    exposed = inventory.Exposed(source.query(inventory.marks_query(), at))
    survey, directory = Survey(), Directory()
    replicas: dict[ServiceName, list[Replica]] = defaultdict(list)
    owners: dict[ServiceName, set[str]] = defaultdict(set)
    for target in targets:
        replica = exposed.replica(target, resource_of(target.labels))
        # A pod's address is no machine, and is another pod's tomorrow.
        host = replica.resource.node if "pod" in target.labels else replica.host
        if replica.technology and replica.tier == Tier.MACHINE:
            survey.hosts |= {host: []} if host else {}
        elif replica.instance.startswith(("http://", "https://")):
            # One with a login or a query in it may hold a secret.
            if replica.tier == Tier.PROBER and not {"@", "?"} & set(replica.instance):
                resource = replica.resource
                survey.probed[replica.instance] = ServiceName(resource.service, resource.place)
        elif service := _service_of(replica):
            replicas[service].append(replica)
            owners[service].add(target.labels.get(owner_label, "").strip()[:_LONGEST_TEAM])
            instance, job = replica.instance[:LONGEST_NAME], replica.job[:LONGEST_NAME]
            survey.replicas.add(FoundReplica(service, host, instance, job))
            directory.add(service, replace(replica, resource=replace(replica.resource, host=host)))
    survey.services = {
        service: FoundService(_agreed(owners[service]), _agreed(it.technology for it in its))
        for service, its in replicas.items()
    }
    survey.teams = {found.team for found in survey.services.values()} - {""}
    names = set(source.metric_names("", inventory.moment(now - 3600), at))
    find_calls(source, names, directory, resource_of, survey)
    return survey


def _service_of(replica: Replica) -> ServiceName | None:
    """None for a prober's target, and for a reporter of other things, such as the kubelet."""
    name = replica.resource.service or (replica.job if replica.technology else "")
    if not name or replica.tier == Tier.PROBER:
        return None
    return ServiceName(name[:LONGEST_NAME], replica.resource.place)


def _agreed(values: Iterable[str]) -> str:
    """None, if a service's replicas differ, as when one job scrapes several technologies."""
    found = set(values) - {""}
    return found.pop() if len(found) == 1 else ""
