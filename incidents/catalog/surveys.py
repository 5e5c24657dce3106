"""What a connection shows of the estate, as plain values. Nothing is stored here."""

from dataclasses import dataclass, field
from typing import NamedTuple

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from incidents.catalog.models import Change
from incidents.catalog.places import ANYWHERE, Place

MAX_CALLS = 20_000
_LONGEST_NAME = 253
_CALLS = "sum by (client, server) (increase(traces_service_graph_request_total[1h])) > 0"
# The service graph's stand-ins for whatever is not traced. They would join unrelated services.
_NOT_SERVICES = {"", "user", "unknown"}


class ServiceName(NamedTuple):
    name: str
    place: Place = ANYWHERE


class FoundService(NamedTuple):
    # The name of its team.
    team: str = ""
    technology: str = ""


class FoundReplica(NamedTuple):
    service: ServiceName
    host: str = ""
    instance: str = ""
    job: str = ""


@dataclass
class Survey:
    services: dict[ServiceName, FoundService] = field(default_factory=dict)
    # Each with its addresses.
    hosts: dict[str, list[str]] = field(default_factory=dict)
    # (caller, callee)
    calls: set[tuple[ServiceName, ServiceName]] = field(default_factory=set)
    replicas: set[FoundReplica] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)

    def add(self, other: "Survey") -> None:
        for name, found in other.services.items():
            ours = self.services.get(name, found)
            technology = ours.technology or found.technology
            self.services[name] = FoundService(ours.team or found.team, technology)
        for host, addresses in other.hosts.items():
            self.hosts[host] = sorted({*self.hosts.get(host, []), *addresses})
        self.calls |= other.calls
        self.replicas |= other.replicas
        self.changes += other.changes


def survey_service_graph(connection: Connection) -> Survey | None:
    pairs = (
        (sample.labels.get("client", ""), sample.labels.get("server", ""))
        for sample in Prometheus(connection).query(_CALLS)
    )
    calls = {
        (ServiceName(caller[:_LONGEST_NAME]), ServiceName(callee[:_LONGEST_NAME]))
        for caller, callee in pairs
        if caller != callee and not {caller, callee} & _NOT_SERVICES
    }
    if len(calls) > MAX_CALLS:
        raise ConnectorError(
            _("The service graph of %(connection)s has over %(max_calls)s edges.")
            % {"connection": connection, "max_calls": MAX_CALLS}
        )
    if not calls:
        # No edge at all more likely means a dead collector than an estate at rest.
        return None
    return Survey(services={name: FoundService() for call in calls for name in call}, calls=calls)
