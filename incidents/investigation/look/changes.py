"""What changed: a setting, a version, a role or a true-or-false gauge. It needs no list."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import re2

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus, Series
from incidents.evidence.probes.base import Signal
from incidents.investigation.look import wording
from incidents.investigation.look.conditions import Clock
from incidents.investigation.look.inventory import Inventory
from incidents.investigation.look.metrics import read_range, selector_for
from incidents.investigation.look.question import Deploy, Labels
from incidents.investigation.look.readings import Readings
from incidents.investigation.look.replicas import Part, Replica
from incidents.investigation.look.signs import Tier, knowledge

_MOST_SERIES = 200
_NO_FLAG = (
    ".*_(total|count|sum|bucket|created|seconds|bytes|info|progress|flight|active|requests|size)"
    "|(go|process|python|jvm|nodejs|scrape|promhttp|ALERTS).*|up|.*:.*|.*(inprogress|inflight).*"
)
_RELEASE = re2.compile(r"(?i)version|revision|release|commit|sha|build|tag|image")
_ABOUT_THE_RUN = re2.compile(r"(?i)(^|_)(id|pid|time|date|started|uptime)$")
_OF_THE_RUNTIME = "(go|python|jvm|nodejs|flask_exporter|.*_exporter_build|node_.*|probe_.*)_info"
_IDENTITY = {"__name__", "job", "instance", "metric"}
# A gauge that moves more often than this is no switch.
_MOST_FLIPS = 3

Move = tuple[float, float, float]


def read_changes(
    source: Prometheus,
    replicas: Sequence[Replica],
    inventory: Inventory,
    clock: Clock,
    readings: Readings,
) -> Iterator[str]:
    """Adds the figures that the signs of change read. Yields what could not be read."""
    if not replicas:
        return
    settings = [pattern for known in knowledge().values() for pattern in known.settings]
    selectors = [f"{{__name__=~{quoting.string('|'.join(settings))},{selector_for(replicas)}}}"]
    if own := [it for it in replicas if not it.technology and not it.exported]:
        selectors.append(f'{{__name__!~"{_NO_FLAG}",{selector_for(own)}}}')
    moved = [readings.query(_moves, source, selector, clock) for selector in selectors]
    described = f'{{__name__=~".+_info",__name__!~"{_OF_THE_RUNTIME}",{selector_for(replicas)}}}'
    infos = readings.query(read_range, source, f"topk({_MOST_SERIES}, {described})", clock)
    by_target = {(replica.job, replica.instance): replica for replica in replicas}
    try:
        for labels, moves in (each for reading in moved for each in reading.result()):
            if replica := by_target.get((labels.get("job", ""), labels.get("instance", ""))):
                _note_move(replica, labels, moves, settings, clock)
        versions = defaultdict(list)
        for series in infos.result():
            labels = series.labels
            versions[labels.get("job", ""), labels.get("instance", ""), labels["__name__"]].append(
                series
            )
        running: dict[Replica, set[str]] = defaultdict(set)
        for (job, instance, _), series_list in versions.items():
            if replica := by_target.get((job, instance)):
                _note_new_labels(replica, series_list, clock)
                newest = max(series_list, key=lambda it: it.points[-1][0] if it.points else 0)
                running[replica] |= {v for k, v in newest.labels.items() if _RELEASE.search(k)}
        _note_left_behind(running, clock)
    except ConnectorError as error:
        yield str(error)


def note_deploys(deploys: Sequence[Deploy], replicas: Sequence[Replica], clock: Clock) -> None:
    for deploy in sorted(deploys, key=lambda deploy: deploy.at):
        for replica in replicas:
            if replica.is_called(deploy.service) and replica.tier != Tier.PROBER:
                replica.words["deploy"] = deploy.summary
                replica.set_now("released_at", deploy.at, {}, clock, Signal.CHANGE)


def _moves(source: Prometheus, selector: str, clock: Clock) -> list[tuple[Labels, list[Move]]]:
    """Each series that moved, with when, from what and to what. Prometheus does the comparing."""

    def named(offset: str) -> str:
        # Over a gap too, since a setting often changes with a restart.
        recalled = f"last_over_time({selector}[{math.ceil(clock.lead + clock.step)}s]{offset})"
        return f'label_replace({recalled}, "metric", "$1", "__name__", "(.+)")'

    now, before = named(""), named(f" offset {math.ceil(clock.step)}s")
    new, old = (
        read_range(source, f"topk({_MOST_SERIES}, {query})", clock)
        for query in (f"{now} != {before}", f"{before} != {now}")
    )
    earlier = {frozenset(series.labels.items()): dict(series.points) for series in old}
    return [
        (
            series.labels,
            [
                (at, was, value)
                for at, value in series.points
                if value is not None
                and (was := earlier.get(frozenset(series.labels.items()), {}).get(at)) is not None
            ],
        )
        for series in new
    ]


def _note_move(
    replica: Replica, labels: Labels, moves: list[Move], settings: Sequence[str], clock: Clock
) -> None:
    metric = labels["metric"]
    if not moves or _is_back_to_usual(moves, clock):
        return
    at, old, new = moves[-1]
    if found := next(filter(None, (re2.fullmatch(it, metric) for it in settings)), None):
        unit = metric.rpartition("_")[2]
        unit = "bytes" if "memory" in metric and unit != "seconds" else unit
        shown = {
            "setting": found.group(1).removesuffix("_seconds").removesuffix("_bytes"),
            "old": wording.with_unit(old, unit if old else "count", at),
            "new": wording.with_unit(new, unit if new else "count", at),
        }
        replica.set_now("setting_changed_at", at, shown, clock, Signal.CHANGE)
    elif len(moves) <= _MOST_FLIPS and all({was, now} == {0, 1} for _, was, now in moves):
        own = own_labels(labels, replica).values()
        gauge = f"{metric} ({', '.join(own)})" if own else metric
        shown = {"gauge": gauge, "old": f"{old:.0f}", "new": f"{new:.0f}"}
        replica.set_now("flipped_at", at, shown, clock, Signal.CHANGE)


def own_labels(labels: Labels, replica: Replica) -> dict[str, str]:
    """Those that tell a series from the replica's others of its name."""
    common = set(replica.resource.named_parts().values())
    return {k: v for k, v in sorted(labels.items()) if k not in _IDENTITY and v not in common}


def series_name(metric: str, labels: Labels, replica: Replica) -> str:
    own = ", ".join(map(" ".join, own_labels(labels, replica).items()))
    return f"{metric} ({own})" if own else metric


def _is_back_to_usual(moves: list[Move], clock: Clock) -> bool:
    """Somebody has undone an earlier change."""
    held: dict[float, float] = defaultdict(float)
    since = clock.times[0]
    for at, was, _ in moves:
        held[was] += at - since
        since = at
    return len(moves) > 1 and moves[-1][2] == max(held, key=lambda value: held[value])


def _note_new_labels(replica: Replica, found: list[Series], clock: Clock) -> None:
    """An info series has its values in its labels, so a change is one series after another."""

    def said(series: Series) -> dict[str, str]:
        return {k: v for k, v in series.labels.items() if not _ABOUT_THE_RUN.search(k)}

    history = sorted((at, n) for n, series in enumerate(found) for at, _ in series.points)
    if not history:
        return
    last = history[-1][0]
    # Several at once describe several things, such as a proxy's servers.
    if len(current := {n for at, n in history if at == last}) > 1:
        return
    new = said(found[current.pop()])
    earlier = [(at, n) for at, n in history if said(found[n]) != new]
    # Going back to what it mostly was is somebody's fix.
    held = Counter(
        frozenset(said(found[n]).items()) for at, n in history if earlier and at <= earlier[-1][0]
    )
    if not earlier:
        return
    at, old = min(when for when, _ in history if when > earlier[-1][0]), said(found[earlier[-1][1]])
    if held.most_common(1)[0][0] == frozenset(new.items()):
        if any(_RELEASE.search(label) for label in new if new[label] != old.get(label)):
            replica.set_now("went_back_at", at, {}, clock, Signal.CHANGE)
        return
    for label in sorted(name for name in new if new[name] != old.get(name, new[name])):
        if _RELEASE.search(label) and "release" not in replica.words:
            replica.words |= {"release": new[label], "previous_release": old[label]}
            replica.set_now("released_at", at, {}, clock, Signal.CHANGE)
        elif not _RELEASE.search(label):
            shown = {"setting": label, "old": old[label], "new": new[label]}
            replica.set_now("setting_changed_at", at, shown, clock, Signal.CHANGE)


def _note_left_behind(running: dict[Replica, set[str]], clock: Clock) -> None:
    """Those that run the release which a sibling has just left."""
    for ahead in (it for it in running if "release" in it.words):
        old, new = ahead.words["previous_release"], ahead.words["release"]
        at = Part(ahead, clock).values("released_at")[-1]
        for other, releases in running.items():
            if other.job == ahead.job and old in releases and new not in releases:
                other.words |= {"own_release": old, "siblings_release": new}
                other.set_now("left_behind_at", at, {}, clock, Signal.CHANGE)
