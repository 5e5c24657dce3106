"""What a person who is confined to teams may read in one incident."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from django.utils.translation import gettext as _

from aiops.core.errors import ForbiddenError
from incidents.catalog.environments import environment_of
from incidents.catalog.models import Host
from incidents.catalog.places import Place
from incidents.catalog.resource import Resource
from incidents.catalog.topology import Catalogue


class AlertLabels(dict[str, str]):
    """Stands for the series behind an alert, which its rule may give without any label."""


Labels = Mapping[str, str]

_SERVICE_LABELS = ("service_name", "app", "deployment", "statefulset", "container", "job")
_HOST_LABELS = ("node", "host", "instance")


@dataclass(frozen=True)
class Reach:
    """The teams' services, the incident's and all that those call, and the machines of them all."""

    catalogue: Catalogue
    team_ids: frozenset[int]
    # The incident's. It stands in where labels name none.
    environment: str
    # The incident's services and their dependencies, with their teams: a namesake may have another.
    involved: Mapping[str, set[int]]
    hosts: frozenset[str]
    alert_names: frozenset[str]

    def admits(self, labels: Labels) -> bool:
        """Whether all that has these labels may be read. Labels that name nothing admit nothing."""
        if isinstance(labels, AlertLabels):
            return labels["alertname"] in self.alert_names
        environment = environment_of(labels) or self.environment
        place = Place(environment, labels.get("cluster", ""), labels.get("namespace", ""))
        if "service" in labels:
            return self.has_service(labels["service"], place)
        return any(
            self.has_service(labels[k], place) for k in _SERVICE_LABELS if k in labels
        ) or any(
            _machine(labels[k], self.catalogue) in self.hosts for k in _HOST_LABELS if k in labels
        )

    def has_service(self, name: str, place: Place) -> bool:
        owners = self.catalogue.services.possible_team_ids(name, place)
        if name in self.involved:
            return owners <= self.team_ids | self.involved[name]
        return bool(owners) and owners <= self.team_ids

    def has_component(self, name: str, place: Place) -> bool:
        return self.has_service(name, place) or self.admits({"host": name})

    def require(self, subjects: Iterable[Labels]) -> None:
        for labels in subjects:
            if self.admits(labels):
                continue
            if labels.keys() & {"service", "alertname", *_SERVICE_LABELS, *_HOST_LABELS}:
                raise ForbiddenError(
                    _("%(subject)s is not your teams', and this incident does not depend on it.")
                    % {"subject": ", ".join(f"{key}={value}" for key, value in labels.items())}
                )
            raise ForbiddenError(
                _(
                    "You are confined to your teams, and this could read any team's data. An MCP "
                    "tool always could. Each selector of a query must name a service or a "
                    'machine, as {service="cart"}.'
                )
            )


def labels_of(resource: Resource) -> dict[str, str]:
    where = {"environment": resource.environment} if resource.environment else {}
    return resource.named_parts() | where


def reach_from(
    catalogue: Catalogue,
    team_ids: frozenset[int],
    environment: str,
    alerting: Collection[Resource],
    alert_names: Iterable[str],
) -> Reach:
    involved: dict[str, set[int]] = {}
    hosts = set(Host.objects.filter(team__in=team_ids).values_list("name", flat=True))
    for service, placed in catalogue.topology(Place(environment, "", "")).hosts_of.items():
        owners = catalogue.services.possible_team_ids(service, Place(environment, "", ""))
        hosts |= placed if owners and owners <= team_ids else set()
    for resource in alerting:
        named = (resource.node, resource.host, resource.instance)
        hosts |= {_machine(name, catalogue) for name in named if name}
    for place in {resource.place for resource in alerting}:
        topology = catalogue.topology(place)
        waiting = {each.service for each in alerting if each.service and each.place == place}
        seen: set[str] = set()
        while waiting:
            seen.add(name := waiting.pop())
            waiting |= topology.callees.get(name, set()) - seen
            hosts |= topology.hosts_of.get(name, set())
            # A call may lead to another namespace.
            here, anywhere = (
                catalogue.services.possible_team_ids(name, each)
                for each in (place, Place(place.environment, "", ""))
            )
            involved[name] = involved.get(name, set()) | (here or anywhere)
    return Reach(
        catalogue, team_ids, environment, involved, frozenset(hosts), frozenset(alert_names)
    )


def _machine(name: str, catalogue: Catalogue) -> str:
    aliases = catalogue.host_aliases
    address, _colon, port = name.rpartition(":")
    bare = address.strip("[]") if address and port.isdecimal() else name
    return aliases.get(name) or aliases.get(bare, bare)
