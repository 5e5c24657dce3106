"""One running copy of a service, or one machine, with all that was read of it."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from aiops.connectors.prometheus_setup import LOOPBACK
from incidents.catalog.resource import Resource
from incidents.evidence.log_times import Log
from incidents.investigation.look.conditions import Clock, Floats, Subject, constant
from incidents.investigation.look.question import ChangedFile, Labels
from incidents.investigation.look.signs import Tier, knowledge

LabelSet = frozenset[tuple[str, str]]


@dataclass
class Row:
    """One series of a figure."""

    values: Floats
    # The kinds of evidence behind it: see `probes.base.Signal`.
    signals: set[str] = field(default_factory=set)
    query: str = ""
    metrics: frozenset[str] = frozenset()
    target: str = ""


@dataclass(frozen=True)
class Refusal:
    """The error that we, Prometheus or an exporter got from it just now."""

    signal: str
    text: str
    # Our own source, if it was us.
    target: str = ""


@dataclass(eq=False)
class Replica:
    resource: Resource
    # As Prometheus knows it.
    job: str = ""
    instance: str = ""
    technologies: set[str] = field(default_factory=set)
    # Its scrape target is an exporter beside it.
    exported: bool = False
    # It is one of its service's scrape targets, and nothing tells which.
    unmatched: bool = False
    # It is a probed address, and nothing that we know serves it.
    outside: bool = False
    # What else its service is called: the catalogue and Prometheus need not agree.
    aliases: set[str] = field(default_factory=set)
    addresses: set[tuple[str, int]] = field(default_factory=set)
    # The ports on which its processes were seen to listen.
    listens: set[int] = field(default_factory=set)
    # Those that have lately come into its settings.
    new_addresses: frozenset[tuple[str, int]] = frozenset()
    # Those that its newest release has changed, and the sentence that tells of them.
    release_files: list[ChangedFile] = field(default_factory=list)
    release_contents: str = ""
    # Names by kind.
    targets: dict[str, str] = field(default_factory=dict)
    figures: dict[str, dict[LabelSet, Row]] = field(default_factory=lambda: defaultdict(dict))
    words: dict[str, str] = field(default_factory=dict)
    logs: list[Log] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)
    # The metrics that the rules of its alerts read.
    alerted_on: set[str] = field(default_factory=set)
    # The services that its metrics suggest it serves.
    clients: set[str] = field(default_factory=set)
    # Those of its service, itself among them.
    family: list["Replica"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.resource)

    @property
    def host(self) -> str:
        return self.resource.node or self.resource.host

    @property
    def hosts(self) -> set[str]:
        """All that Prometheus scrapes on its loopback is on one machine, whatever its name."""
        here = self.instance.rpartition(":")[0].strip("[]") in LOOPBACK
        return {self.host, "localhost"} if here else {self.host}

    @property
    def key(self) -> str:
        return "/".join([self.name, self.instance or min(self.targets.values(), default="")])

    @property
    def technology(self) -> str:
        """Empty for a service of the site's own."""
        return min(self.technologies, default="")

    @property
    def tier(self) -> Tier:
        if self.technology:
            return knowledge()[self.technology].tier
        if not self.resource.service:
            return Tier.MACHINE
        return Tier.BACKEND if self.exported else Tier.SERVICE

    def is_called(self, name: str) -> bool:
        return name == self.name or name in self.aliases

    def set_now(
        self, figure: str, value: float, labels: Labels, clock: Clock, signal: str, target: str = ""
    ) -> None:
        """A reading of this moment goes on the end of what Prometheus remembers."""
        row = self.figures[figure].setdefault(frozenset(labels.items()), Row(clock.unknown()))
        if not np.isfinite(row.values[-1]):
            row.signals.clear()
        row.values[-1], row.target = value, target
        row.signals.add(signal)


@dataclass(frozen=True)
class Part:
    """A replica, or the part of it that labels name: a file system, a queue."""

    replica: Replica
    clock: Clock
    labels: LabelSet = frozenset()

    def rows(self, figure: str) -> list[Row]:
        rows = self.replica.figures.get(figure, {})
        if self.labels in rows:
            return [rows[self.labels]]
        return [row for its, row in rows.items() if its <= self.labels or its >= self.labels]

    def values(self, figure: str) -> Floats:
        if figure == "exported":
            return constant(self.replica.exported, len(self.clock.times))
        rows = [row.values for row in self.rows(figure)]
        return reduce(np.fmax, rows) if rows else constant(np.nan, len(self.clock.times))

    def is_alerted(self, figure: str) -> bool:
        return any(row.metrics & self.replica.alerted_on for row in self.rows(figure))

    def siblings(self) -> list[Subject]:
        others = (other for other in self.replica.family if other is not self.replica)
        return [Part(other, self.clock, self.labels) for other in others]


def parts_of(replica: Replica, figures: tuple[str, ...], clock: Clock) -> list[Part]:
    """One for each of the finest label sets among `figures`; none if it has none of them."""
    found = {labels for name in figures for labels in replica.figures.get(name, {})}
    finest = (labels for labels in found if not any(labels < other for other in found))
    return [Part(replica, clock, labels) for labels in sorted(finest, key=sorted)]
