"""What a look is given, and what its readers give back."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from aiops.connectors.prometheus import Prometheus
from aiops.core.language import recorded
from aiops.core.registry import integrations
from aiops.core.types import JsonObject
from incidents.catalog.resource import Resource
from incidents.evidence.log_times import Log
from incidents.evidence.traces.waterfall import Waterfall
from incidents.investigation.look.signs import Sign, Tier

Labels = Mapping[str, str]

_SAMPLE_SECONDS = 0.3


@dataclass(frozen=True)
class Measured:
    figure: str
    value: float
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    """One text that says how a thing is set up, a setting a line. It may hold secrets."""

    name: str
    # How a sentence begins with it: "The file /etc/redis.conf".
    title: str
    # None if it cannot be read.
    text: str | None = field(repr=False)
    # When a change in it was made, if anything tells.
    at: float | None = None
    # Then `at` is itself the sign of a change.
    is_file: bool = False
    # Its values can be shown once they are redacted. Otherwise only the plainest can.
    shown: bool = False

    @classmethod
    def of_server(cls, lines: Iterable[str]) -> Self:
        """Those that a server gives when it is asked."""
        text = "\n".join(" ".join(line.split()) for line in lines)
        return cls("server", recorded("The configuration"), text, shown=True)


@dataclass(frozen=True)
class ChangedFile:
    """One that differs between two releases. Its texts may hold secrets."""

    path: str
    # Empty where the file is missing or no Python, and None if it could not be read.
    old: str | None = field(default=None, repr=False)
    new: str | None = field(default=None, repr=False)


class Line(NamedTuple):
    # Of the line as it is written. Only this is compared, since what is masked varies.
    digest: str
    shown: str


@dataclass(frozen=True)
class Masked:
    """What is kept of a `Settings`."""

    lines: list[Line]


@dataclass(frozen=True)
class Copy:
    """All of a target's settings, for as long as they stayed the same."""

    digest: str
    first_seen: float
    last_seen: float
    parts: dict[str, Masked]
    # A digest of what the target pointed at.
    origin: str = ""


@dataclass
class State:
    """What a thing says of itself now, under the names that its signs use."""

    figures: list[Measured] = field(default_factory=list)
    # For sentences: a session's statement, a file's name.
    words: dict[str, str] = field(default_factory=dict)
    logs: list[Log] = field(default_factory=list)
    settings: list[Settings] = field(default_factory=list)
    release_files: list[ChangedFile] = field(default_factory=list)
    # What it is called as a program, and the TCP ports on which it listens.
    programs: list[str] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)
    # Equal for host targets that are one machine under several names.
    machine: str = ""
    # What it told us when it refused our request, as it would any client.
    error_page: str = ""
    # The parts that could not be read.
    problems: list[str] = field(default_factory=list)

    def add(self, labels: Labels | None = None, /, **figures: float | None) -> None:
        self.figures += [
            Measured(name, float(value), labels or {})
            for name, value in figures.items()
            if value is not None
        ]

    def add_rates(
        self, read: Callable[[], JsonObject], counters: Mapping[str, Sequence[str]]
    ) -> JsonObject:
        """Read twice, and add how fast each figure's counters rise. Returns the second reading."""
        before = read()
        time.sleep(_SAMPLE_SECONDS)
        now = read()
        for figure, names in counters.items():
            # So short a sample proves that something happens, and never that it does not.
            if (rise := sum(int(now.get(it, 0)) - int(before.get(it, 0)) for it in names)) > 0:
                self.add(**{figure: rise / _SAMPLE_SECONDS})
        return now


@dataclass(frozen=True)
class Source:
    """A registered target, or a service's share of a log store."""

    name: str
    kind: str
    resource: Resource
    # Raises ConnectorError.
    read: Callable[[], State]
    technology: str = ""
    # Set if we reach it as its clients do. Then a refusal or a time-out is a reading too.
    address: tuple[str, int] | None = None


@dataclass(frozen=True)
class Alarm:
    """An alert, or a person's report."""

    name: str
    resource: Resource
    # Unix seconds, as all times here.
    since: float
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True)
class Deploy:
    service: str
    at: float
    summary: str


@dataclass(frozen=True)
class Logged:
    """Lines of one kind that somebody wrote."""

    by: str
    count: int
    first: float
    last: float
    line: str


@dataclass(frozen=True)
class Reported:
    """A sign that an examination has found to hold."""

    resource: Resource
    # Whose sign it is.
    technology: str
    sign: Sign
    # Both fill the sign's sentence, and `evidence` is shown beside it.
    words: Labels
    evidence: Labels = field(default_factory=dict)
    # A clause that follows the sentence.
    sequel: str = ""
    # What a runbook may match on, or fill in.
    labels: Labels = field(default_factory=dict)
    since: float | None = None
    # Otherwise it is a likely cause, which acts on nothing.
    sure: bool = True
    # Only log lines show it.
    hearsay: bool = False
    logged: tuple[Logged, ...] = ()
    # The technology of the thing itself.
    runs: str = ""
    tier: Tier = Tier.SERVICE
    hosts: frozenset[str] = frozenset()
    # The symptoms that it is known to bring about.
    effects: tuple["Reported", ...] = ()
    # One of the traces that show it, if that is how it was found.
    trace: Waterfall | None = None


@dataclass(frozen=True)
class Examination:
    """What an integration has made of a platform whose objects say what depends on what."""

    technology: str = ""
    # The most pressing first.
    causes: Sequence[Reported] = ()
    calls: frozenset[tuple[str, str]] = frozenset()
    # What its signs were tried on, and a sentence for those on which none holds.
    read: Sequence[Resource] = ()
    healthy: Mapping[Resource, str] = field(default_factory=dict)
    unread: Sequence[str] = ()
    # What an alert is about, if that is one of the platform's things.
    subject_of: Callable[[Alarm], Resource | None] = lambda alarm: None
    # It covers only the services that were asked about, and not a whole platform.
    partial: bool = False


@dataclass(frozen=True)
class Question:
    now: float
    # The leading one first.
    alarms: Sequence[Alarm]
    # Whom a scrape target's labels name.
    resource_of: Callable[[Labels], Resource]
    prometheus: Prometheus | None = None
    # These two keep the look inside the alert's cluster and environment.
    within: Labels = field(default_factory=dict)
    includes: Callable[[Labels], bool] = lambda labels: True
    sources: Sequence[Source] = ()
    # Gives the copies that were kept of these sources' settings, the oldest first.
    copies_of: Callable[[Sequence[str]], Mapping[str, Sequence[Copy]]] = lambda names: {}
    # Gives the sources that hold a service's logs.
    log_stores: Callable[[str], Iterable[Source]] = lambda service: ()
    # By the name of a connection. Each raises ConnectorError.
    examiners: Mapping[str, Callable[["Question"], Examination]] = field(default_factory=dict)
    # (caller, callee), and (service, host).
    calls: frozenset[tuple[str, str]] = frozenset()
    placements: frozenset[tuple[str, str]] = frozenset()
    # Those of `calls` whose caller may well have others that nothing shows.
    partial_calls: frozenset[tuple[str, str]] = frozenset()
    # These only widen what is read.
    guessed_calls: frozenset[tuple[str, str]] = frozenset()
    host_aliases: Mapping[str, str] = field(default_factory=dict)
    deploys: Sequence[Deploy] = ()
    suspects: Sequence[str] = ()
    # Read only the alarms' own services, as for one check.
    narrow: bool = False
    # A reading that another look began after this time is as good as a new one.
    fresh_after: float = float("inf")


@dataclass(frozen=True)
class StateReader:
    """An integration's way to read one kind of target."""

    target_kind: str
    connections: tuple[str, ...]
    # Takes a `Target`, which need not be stored. Raises ConnectorError.
    read: Callable[[Any], State]
    # The target is that integration's technology.
    identifies: bool = False
    # It is reached as its clients reach it, so a refusal or a time-out is a reading too.
    direct: bool = False
    # Gives the `settings` of its state alone, for the copies. Takes and raises as `read` does.
    read_settings: Callable[[Any], list[Settings]] | None = None


def state_readers() -> dict[tuple[str, str], tuple[str, StateReader]]:
    """Each with its integration's name, by the kinds of the target and of its connection."""
    return {
        (reader.target_kind, kind): (name, reader)
        for name, integration in integrations().items()
        for reader in integration.readers
        for kind in reader.connections
    }
