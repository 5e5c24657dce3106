"""What a connection shows of the estate, as plain values. Nothing is stored here."""

from dataclasses import dataclass, field
from typing import NamedTuple

from incidents.catalog.models import Change, Target
from incidents.catalog.places import ANYWHERE, Place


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


class FoundTarget(NamedTuple):
    # Not stored. Its name is a wish, which need be neither free nor valid.
    target: Target
    service: ServiceName | None = None


class Shown(NamedTuple):
    # The metric that shows a call.
    by: str = ""
    guessed: bool = False


@dataclass
class Survey:
    services: dict[ServiceName, FoundService] = field(default_factory=dict)
    # Each with its addresses.
    hosts: dict[str, list[str]] = field(default_factory=dict)
    # (caller, callee)
    calls: set[tuple[ServiceName, ServiceName]] = field(default_factory=set)
    # For those of them that are known from metrics.
    shown: dict[tuple[ServiceName, ServiceName], Shown] = field(default_factory=dict)
    replicas: set[FoundReplica] = field(default_factory=set)
    changes: list[Change] = field(default_factory=list)
    # It shows only some of the calls, so one that it lacks is kept until it is long gone.
    sampled: bool = False
    targets: list[FoundTarget] = field(default_factory=list)
    # The URLs that a prober watches, each with the service that its labels name.
    probed: dict[str, ServiceName] = field(default_factory=dict)
    # Those that the admin's own choice of a label names. They are made if they are unknown.
    teams: set[str] = field(default_factory=set)

    def add(self, other: "Survey") -> None:
        for name, found in other.services.items():
            ours = self.services.get(name, found)
            technology = ours.technology or found.technology
            self.services[name] = FoundService(ours.team or found.team, technology)
        for host, addresses in other.hosts.items():
            self.hosts[host] = sorted({*self.hosts.get(host, []), *addresses})
        self.calls |= other.calls
        self.shown |= other.shown
        self.replicas |= other.replicas
        self.changes += other.changes
        self.targets += other.targets
        self.probed |= other.probed
        self.teams |= other.teams
