"""A sign that holds is a finding."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np
import re2

from incidents.catalog.resource import Resource
from incidents.evidence.probes.base import Signal
from incidents.evidence.traces.waterfall import Waterfall
from incidents.investigation.look import conditions, wording
from incidents.investigation.look.conditions import Clock, truth
from incidents.investigation.look.question import Alarm, Logged
from incidents.investigation.look.replicas import LabelSet, Part, Replica, parts_of
from incidents.investigation.look.signs import Harm, Sign, Tier, knowledge, unit_of

# Of one sign on one replica, such as full file systems.
MOST_PARTS = 3
_MOST_RELEASES = 2
_MOST_CURVES = 4
# A sign may miss this many points in a row, and still count as having held throughout.
_GAP = 2


@dataclass(frozen=True)
class Curve:
    label: str
    query: str
    points: list[tuple[float, float | None]]


@dataclass(frozen=True)
class Hit:
    """A sign that holds on one part of one replica, before it is put into words."""

    technology: str
    sign: Sign
    part: Part
    signals: frozenset[str]
    since: float | None = None
    words: Mapping[str, str] = field(default_factory=dict)
    logged: Logged | None = None
    # Where the figures were read, if not on the replica that they are about.
    about: Replica | None = None
    # Whose log it was.
    writer: Replica | None = None
    # The client that is seen to hold what it has run out of, and those that are seen not to.
    holder: str = ""
    cleared: frozenset[str] = frozenset()

    @property
    def replica(self) -> Replica:
        return self.about or self.part.replica


@dataclass(frozen=True)
class Finding:
    resource: Resource
    failure_mode: str
    sentence: str
    harm: Harm = Harm.BREAKS
    # None if nothing tells.
    since: float | None = None
    signals: frozenset[str] = frozenset()
    advice: str = ""
    technology: str = ""
    tier: Tier = Tier.SERVICE
    # The keys of those that have it, the machines that they run on, and their targets by kind.
    replicas: frozenset[str] = frozenset()
    hosts: frozenset[str] = frozenset()
    targets: tuple[dict[str, str], ...] = ()
    # The target that was read, if one was.
    target: str = ""
    # From metrics and state only. What a log line says steers no action.
    labels: dict[str, str] = field(default_factory=dict)
    logged: tuple[Logged, ...] = ()
    metrics: frozenset[str] = frozenset()
    curves: tuple[Curve, ...] = ()
    figures: dict[str, str] = field(default_factory=dict)
    # See `Replica`.
    outside: bool = False
    # See `Hit`.
    holder: str = ""
    cleared: frozenset[str] = frozenset()
    # The services that its metrics suggest it serves, where no calls are known.
    clients: frozenset[str] = frozenset()
    # These are its sign's.
    depth: int = 2
    downstream: bool = False
    explained_by: tuple[str, ...] = ()
    upstream: bool = False
    of_one_client: bool = False
    by_clients: str = ""
    confirms: Literal["alone", "corroborated", "never"] = "alone"
    about: str = ""
    quotes: bool = False
    fills_disk: bool = False
    # The components that it is known to break, where an examination has followed it that far.
    breaks: frozenset[str] = frozenset()
    # Set on a symptom that traces have followed to where it begins.
    trace: Waterfall | None = None
    # Of a release: the sentence that says what it changed.
    contents: str = ""

    @property
    def component(self) -> str:
        return str(self.resource)


def signs_of(replica: Replica) -> list[tuple[str, Sign]]:
    """Those that read any of its figures. Its own technology's come first."""
    return _fitting(frozenset(replica.technologies), frozenset(replica.figures))


@lru_cache(maxsize=256)
def _fitting(technologies: frozenset[str], figures: frozenset[str]) -> list[tuple[str, Sign]]:
    return [
        (name, sign)
        for name, known in sorted(knowledge().items(), key=lambda it: bool(it[1].everywhere))
        if known.everywhere or name in technologies
        for sign in known.signs
        if sign.holds and not figures.isdisjoint(conditions.parse(sign.holds).figures)
    ]


def holds_now(text: str, part: Part) -> bool:
    return bool(truth(conditions.parse(text).over(part, part.clock)[-1]))


def measure(replicas: Sequence[Replica], alarms: Sequence[Alarm], clock: Clock) -> Iterator[Hit]:
    """Try each sign that reads figures."""
    alerted = {pair for alarm in alarms for pair in alarm.labels.items()}
    for replica in replicas:
        for technology, sign in signs_of(replica):
            parts = parts_of(replica, conditions.parse(sign.holds or "").figures, clock)
            hits = [hit for part in parts if (hit := _try(technology, sign, part, replicas))]
            hits.sort(key=lambda hit: (-len(hit.part.labels & alerted), -(hit.since or np.inf)))
            yield from hits[:MOST_PARTS]


def modes_tried(replicas: Sequence[Replica], clock: Clock) -> dict[str, frozenset[str]]:
    """Those whose leading figure has a value now, so that not holding means something."""
    tried: dict[str, frozenset[str]] = defaultdict(frozenset)
    for replica in replicas:
        leading = {
            (sign.failure_mode, conditions.parse(sign.holds).figures[0])
            for _, sign in signs_of(replica)
            if sign.holds
        }
        tried[replica.name] |= {
            mode
            for mode, figure in leading
            if figure in replica.figures and np.isfinite(Part(replica, clock).values(figure)[-1])
        }
    return dict(tried)


def _try(technology: str, sign: Sign, part: Part, replicas: Sequence[Replica]) -> Hit | None:
    condition, clock = conditions.parse(sign.holds or ""), part.clock
    held = truth(condition.over(part, clock))
    if not held[-1]:
        return None
    rows = [row for figure in condition.figures for row in part.rows(figure)]
    current = [row for row in rows if np.isfinite(row.values[-1])] or rows
    since = None
    if sign.since:
        since = _finite(conditions.parse(sign.since).over(part, clock)[-1])
    # A figure that was read only now says nothing of how long it has been so.
    if since is None and all(row.query for row in current) | bool(held[-2]):
        at = np.flatnonzero(held)
        breaks = np.flatnonzero(np.diff(at) > _GAP + 1)
        since = float(clock.times[at[breaks[-1] + 1] if len(breaks) else at[0]])
    signals = frozenset(signal for row in current for signal in row.signals)
    about = replica_named(dict(part.labels).get(sign.names, ""), part.replica, replicas)
    return Hit(technology, sign, part, signals, since, about=about)


def replica_named(name: str, reader: Replica, replicas: Sequence[Replica]) -> Replica | None:
    """The replica that a machine or a proxy knows by this name."""
    name = name.removesuffix(".service")

    def closeness(replica: Replica) -> int:
        here = replica.host == reader.host
        pattern = knowledge()[replica.technology or "application"].recognised_by.programs
        if name == replica.targets.get("process"):
            return 4
        if reader.tier != Tier.MACHINE and name in (replica.host, replica.instance):
            return 3
        if replica.is_called(name) or replica.is_called(name.rstrip("0123456789-_")):
            return 2 + here
        return int(bool(pattern and re2.search(pattern, name))) * (bool(replica.technology) + here)

    others = [it for it in replicas if name and it.tier not in (Tier.MACHINE, Tier.PROBER)]
    ranked = sorted(((closeness(it), i) for i, it in enumerate(others)), reverse=True)
    best = [others[i] for rank, i in ranked if rank and rank == ranked[0][0]]
    return best[0] if len(best) == 1 and best[0] is not reader else None


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def gather(hits: Iterable[Hit]) -> list[Finding]:
    """One finding for each service, failure mode and part, however it was seen.

    A replica that has long been so is kept apart from one that has just become so.
    """
    kinds: dict[tuple[str, str], list[Hit]] = defaultdict(list)
    for hit in hits:
        kinds[hit.replica.name, hit.sign.failure_mode].append(hit)
    found: list[Finding] = []
    for alike in kinds.values():
        groups: dict[tuple[bool, LabelSet], list[Hit]] = defaultdict(list)
        for hit in (it for it in alike if it.signals != {Signal.LOG}):
            same = (
                it
                for it in alike
                if it.replica is hit.replica and it.part.labels <= hit.part.labels
            )
            since = max((it.since for it in same if it.since is not None), default=None)
            groups[hit.part.clock.is_old(since), hit.part.labels].append(hit)
        for hit in (it for it in alike if it.signals == {Signal.LOG}):
            # A log line names no part, and bears out whichever was found.
            theirs = [key for key in groups if any(it.replica is hit.replica for it in groups[key])]
            old = hit.part.clock.is_old(hit.since)
            others = [key for key in groups if key[0] == old]
            groups[
                min(theirs or others, key=lambda key: key[0], default=(old, frozenset()))
            ].append(hit)
        found += map(_finding, groups.values())
    return found


def _finding(hits: list[Hit]) -> Finding:
    measured = [hit for hit in hits if not hit.logged]
    surest = ["alone", "corroborated", "never"]
    lead = min(measured or hits, key=lambda hit: (surest.index(hit.sign.confirms), bool(hit.about)))
    sign, part = lead.sign, lead.part
    # A caller's line may not say which replica it means. The readings do.
    replicas = list(dict.fromkeys(hit.replica for hit in measured or hits))
    first = replicas[0]
    words = {key: text for hit in reversed(hits) for key, text in hit.words.items() if text}
    words |= {"it": wording.called(replicas), "service": first.name, "host": first.host}
    words.setdefault("instance", first.instance)
    if ports := sorted(port for _, port in first.addresses if port):
        words["port"] = str(ports[0])
    names = conditions.parse(sign.holds).figures if sign.holds else ()
    rows = [(name, row) for name in names for row in part.rows(name)]
    times = [hit.since for hit in hits if hit.since is not None]
    releases = list(dict.fromkeys(filter(None, (it.release_contents for it in replicas))))
    return Finding(
        resource=first.resource
        if len(replicas) == 1
        else replace(first.resource, host="", node="", instance=""),
        failure_mode=sign.failure_mode,
        sentence=wording.fill(sign.says, part, words, lead.technology),
        advice=wording.fill(sign.advice, part, words, lead.technology),
        harm=sign.harm,
        # An old state that has just begun to fail its callers crossed its limit now.
        since=max(times, default=None),
        signals=frozenset().union(*(hit.signals for hit in hits)),
        technology=first.technology,
        tier=first.tier,
        replicas=frozenset(replica.key for replica in replicas),
        hosts=frozenset(host for replica in replicas for host in replica.hosts),
        targets=tuple(dict(replica.targets) for replica in replicas),
        target=next((row.target for _, row in rows if row.target), ""),
        labels=dict(part.labels),
        logged=tuple(hit.logged for hit in hits if hit.logged),
        metrics=frozenset().union(*(row.metrics for _, row in rows)),
        curves=tuple(
            Curve(
                name,
                row.query,
                list(zip(part.clock.times.tolist(), map(_finite, row.values), strict=True)),
            )
            for name, row in rows
            # One chart has one scale.
            if row.query and unit_of(name, lead.technology) == unit_of(names[0], lead.technology)
        )[:_MOST_CURVES],
        figures={
            name: wording.fill(f"{{{name}}}", part, {}, lead.technology)
            for name, row in rows
            if np.isfinite(row.values[-1])
        },
        outside=first.outside,
        holder=next((hit.holder for hit in hits if hit.holder), ""),
        cleared=frozenset().union(*(hit.cleared for hit in hits)),
        clients=frozenset().union(*(replica.clients for replica in replicas)),
        depth=0 if sign.harm == Harm.SYMPTOM else sign.depth,
        downstream=sign.downstream,
        explained_by=tuple(sign.explained_by),
        upstream=sign.upstream,
        of_one_client=sign.of_one_client,
        by_clients=sign.by_clients or ("statements" if sign.of_one_client else ""),
        confirms=sign.confirms,
        about=sign.about,
        quotes=sign.quotes,
        fills_disk=sign.fills_disk,
        contents=" ".join(releases[:_MOST_RELEASES]) if "released_at" in names[:1] else "",
    )
