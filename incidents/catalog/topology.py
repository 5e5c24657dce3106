from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import Q

from aiops.core.configuration import configuration_read
from incidents.catalog.environments import crosses
from incidents.catalog.models import Dependency, Host, Origin, Replica, Service
from incidents.catalog.places import ANYWHERE, Place
from incidents.catalog.services import Services, load_services

Edge = tuple[str, str]


@dataclass(frozen=True)
class Topology:
    """The catalogue's graph as plain values, for the pure functions that decide."""

    # (caller, callee)
    calls: frozenset[Edge] = frozenset()
    # (service, host)
    placements: frozenset[Edge] = frozenset()
    host_aliases: Mapping[str, str] = field(default_factory=dict)
    # Those of `calls` that only a metric or an incident showed. Their caller may have others.
    partial_calls: frozenset[Edge] = frozenset()
    # Not among `calls`: a guess joins no alerts, and confirms no cause.
    guessed_calls: frozenset[Edge] = frozenset()

    @cached_property
    def callees(self) -> Mapping[str, set[str]]:
        return _grouped(self.calls)

    @cached_property
    def callers(self) -> Mapping[str, set[str]]:
        return _grouped((callee, caller) for caller, callee in self.calls)

    @cached_property
    def hosts_of(self) -> Mapping[str, set[str]]:
        return _grouped(self.placements)

    def neighbours(self, service: str) -> set[str]:
        return self.callees.get(service, set()) | self.callers.get(service, set())


class Catalogue:
    """Reads the catalogue once, and gives its graph as seen from any place."""

    def __init__(self) -> None:
        self._views: dict[Place, Topology] = {}

    @cached_property
    def services(self) -> Services:
        return load_services()

    @cached_property
    def host_aliases(self) -> dict[str, str]:
        return load_host_aliases()

    def topology(self, place: Place = ANYWHERE) -> Topology:
        if place.namespace and not self._namespaces_matter:
            # A storm over many namespaces then makes the graph once.
            place = place._replace(namespace="")
        if place not in self._views:
            self._views[place] = self._view(place)
        return self._views[place]

    @cached_property
    def _namespaces_matter(self) -> bool:
        spread = (len({row.namespace for row in rows}) for rows in self.services.by_name.values())
        placed = [service for service, namespace in self._namespaces if namespace]
        return max(spread, default=0) > 1 or len(placed) > len(set(placed))

    def _view(self, place: Place) -> Topology:
        names: dict[int, str] = {}
        seen: set[int] = set()
        in_force: set[int] = set()
        reachable: set[int] = set()
        for name, rows in self.services.by_name.items():
            meant = _meant(rows, place)
            names |= {row.pk: name for row in rows}
            seen |= {row.pk for row in meant}
            in_force |= {row.pk for row in _not_overruled(meant, place)}
            # With no namesake here, a call may well lead to another cluster.
            same = [row for row in rows if not crosses(row.environment, place.environment)]
            local = any(row.place.agreement(place)[0] for row in meant)
            reachable |= {row.pk for row in (meant if local else same)}
        stated, shown, guesses = set[Edge](), set[Edge](), set[Edge]()
        for caller, callee, found_by, shown_by, guessed in self._calls:
            if caller in (seen if found_by else in_force) and callee in reachable:
                kind = guesses if guessed else shown if shown_by else stated
                kind.add((names[caller], names[callee]))
        placements = (
            (names[service], host)
            for service, host, found_by, where in self._placements
            if service in (seen if found_by else in_force)
            and where.fits(place._replace(namespace=""))
            and (where.fits(place) or (service, place.namespace) not in self._namespaces)
        )
        return Topology(
            frozenset(stated | shown),
            frozenset(placements),
            self.host_aliases,
            partial_calls=frozenset(shown - stated),
            guessed_calls=frozenset(guesses - shown - stated),
        )

    @cached_property
    def _calls(self) -> list[tuple[int, int, int | None, str, bool]]:
        columns = "caller", "callee", "found_by", "shown_by", "guessed"
        return list(Dependency.objects.values_list(*columns))

    @cached_property
    def _placements(self) -> list[tuple[int, str, int | None, Place]]:
        declared = Service.objects.exclude(hosts=None).values_list("pk", "hosts__name")
        replicas = Replica.objects.filter(retired_at=None).exclude(host=None)
        found = replicas.values_list("service", "host__name", "found_by", *Place._fields)
        return [
            *((service, host, None, ANYWHERE) for service, host in declared),
            *((row[0], row[1], row[2], Place(*row[3:])) for row in found),
        ]

    @cached_property
    def _namespaces(self) -> set[tuple[int, str]]:
        return {(service, where.namespace) for service, _, _, where in self._placements}


def _meant(namesakes: list[Service], place: Place) -> list[Service]:
    """Calls cross namespaces, so a name that is not known in this one is looked for in all."""
    for wider in (place, place._replace(namespace="")):
        if found := [row for row in namesakes if row.place.fits(wider)]:
            return found
    return []


def _not_overruled(meant: list[Service], place: Place) -> list[Service]:
    """What was declared of a service gives way to what was declared of a more exact one."""
    if len(meant) < 2:
        return meant
    declared = [row.place.agreement(place) for row in meant if row.origin == Origin.DECLARED]
    return [row for row in meant if row.place.agreement(place) >= max(declared, default=())]


@configuration_read
def load_catalogue() -> Catalogue:
    return Catalogue()


def load_topology(environment: str = "", cluster: str = "", namespace: str = "") -> Topology:
    """For a resource, call it with `*resource.place`. An empty part leaves nothing out."""
    return load_catalogue().topology(Place(environment, cluster, namespace))


@configuration_read
def load_host_aliases(*of: Q) -> dict[str, str]:
    known = Host.objects.filter(*of, retired_at=None).exclude(aliases=[], addresses=[])
    hosts = known.values_list("name", "aliases", "addresses")
    by_address = {address: name for name, _, addresses in hosts for address in addresses}
    return by_address | {alias: name for name, aliases, _ in hosts for alias in aliases}


def _grouped(edges: Iterable[Edge]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for start, end in edges:
        groups[start].add(end)
    return dict(groups)
