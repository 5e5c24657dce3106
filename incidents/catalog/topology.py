from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from incidents.catalog.models import Dependency, Host, Placement, Service

Edge = tuple[str, str]


@dataclass(frozen=True)
class Topology:
    """The catalogue's graph as plain values, for the pure functions that decide."""

    # (caller, callee)
    calls: frozenset[Edge] = frozenset()
    # (service, host)
    placements: frozenset[Edge] = frozenset()
    host_aliases: Mapping[str, str] = field(default_factory=dict)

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


def load_topology() -> Topology:
    declared = Service.objects.exclude(hosts=None).values_list("name", "hosts__name")
    seen = Placement.objects.values_list("service__name", "host__name")
    return Topology(
        calls=frozenset(Dependency.objects.values_list("caller__name", "callee__name")),
        placements=frozenset([*declared, *seen]),
        host_aliases=load_host_aliases(),
    )


def load_host_aliases() -> dict[str, str]:
    known = Host.objects.exclude(aliases=[], addresses=[])
    hosts = known.values_list("name", "aliases", "addresses")
    by_address = {address: name for name, _, addresses in hosts for address in addresses}
    return by_address | {alias: name for name, aliases, _ in hosts for alias in aliases}


def _grouped(edges: Iterable[Edge]) -> dict[str, set[str]]:
    groups = defaultdict(set)
    for start, end in edges:
        groups[start].add(end)
    return dict(groups)
