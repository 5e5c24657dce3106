"""How metrics that no sign reads have moved: the one that an alert watches, and any that leapt.

It needs no list. A name is too little to blame anything by, so this only fills in a vague cause.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus, Series
from aiops.core.language import recorded
from aiops.core.units import roughly
from incidents.investigation.look import metrics, wording
from incidents.investigation.look.changes import series_name
from incidents.investigation.look.conditions import FUNCTIONS, Clock, Floats
from incidents.investigation.look.counters import Counted
from incidents.investigation.look.question import Alarm, Labels
from incidents.investigation.look.replicas import Replica

_MOST_METRICS, _MOST_SERIES, _MOST_POINTS = 3, 50, 24
# Of the larger of the two values.
_LEAST_MOVE = 0.3
# So many times as far as it ever went before.
_LEAP = 3
# By unit, what is noise in a gauge. In a counter it is a twentieth of that a second.
_NOISE = {"bytes": 2e6, "seconds": 0.5, "ms": 500, "milliseconds": 500, "usec": 5e5}
_USUAL_NOISE = 4
# The signs of requests and of scrapes say these better.
_COMMON = "up|probe_success|.*_bucket|.*(request|response).*_(total|count|sum)"
_IDLE_TALK = ".*(_created|_info|:.*|timestamp.*)|(ALERTS|scrape_|promhttp_|go_memstats_).*"
_OF_AN_EXPORTER = re.compile("(go|process|python|jvm)_.*|.*(exporter|scrape).*")
_COUNTER = "_total", "_count", "_sum"


@dataclass(frozen=True)
class Move:
    metric: str
    labels: Labels
    replica: Replica
    old: float
    new: float
    is_rate: bool
    # The larger, the sooner it is told.
    size: tuple[float, ...]


def read_watched(
    source: Prometheus,
    alarm: Alarm,
    rule: str,
    replicas: Sequence[Replica],
    clock: Clock,
    told: Collection[str],
) -> list[Counted]:
    """The series of the alerting `replicas` that has moved most, if any. Raises ConnectorError."""
    names = sorted(it for it in metrics.metrics_in(rule) if not re.fullmatch(_COMMON, it))
    moves = [
        move
        for name in [it for it in names if it not in told][:_MOST_METRICS]
        for move in _watched(source, name, rule, replicas, clock)
        if all(alarm.labels.get(label, text) == text for label, text in move.labels.items())
    ]
    return [_told(source, it, leapt=False) for it in _largest(moves)[:1]]


def _watched(
    source: Prometheus, name: str, rule: str, replicas: Sequence[Replica], clock: Clock
) -> Iterator[Move]:
    query = f"{name}{{{metrics.selector_for(replicas)}}}"
    if is_rate := bool(re.search(rf"(rate|increase)\s*\(\s*{re.escape(name)}\b", rule)):
        query = f"rate({query}[{math.ceil(4 * clock.step)}s])"
    found = metrics.read_range(source, f"topk({_MOST_SERIES}, {query})", clock)
    for replica, series in _of_each(replicas, found):
        values = metrics.on_grid(series, clock)
        old, new = FUNCTIONS["typical"](values, clock)[-1], values[-1]
        if np.isfinite([old, new]).all() and old != new:
            share = abs(new - old) / max(abs(old), abs(new))
            if share >= _LEAST_MOVE:
                size = round(share, 1), abs(new - old)
                yield Move(name, series.labels, replica, old, new, is_rate, size)


def read_leaps(
    source: Prometheus, replica: Replica, clock: Clock, told: Collection[str]
) -> list[Counted]:
    """Those of its metrics that have left their range furthest. Raises ConnectorError."""
    now = float(clock.times[-1])
    span = now - max(clock.onset - 3 * clock.lead, float(clock.times[0]))
    step = math.ceil(max(span / _MOST_POINTS, 2 * clock.step))
    coarse = replace(clock, times=now - step * np.arange(span // step, -1, -1))
    if len(coarse.times) < 6:
        return []
    query = f'{{__name__!~"{_COMMON}|{_IDLE_TALK}",quantile="",{metrics.selector_for([replica])}}}'
    found = metrics.read_range(source, query, coarse)
    moves = (it for it in leaps(replica, found, coarse) if it.metric not in told)
    return [_told(source, it, leapt=True) for it in _largest(list(moves))[:_MOST_METRICS]]


def leaps(replica: Replica, found: Sequence[Series], clock: Clock) -> Iterator[Move]:
    grid = [(it, metrics.on_grid(it, clock)) for it in found]
    scraped = np.isfinite([values for _, values in grid] or [clock.unknown()]).any(axis=0)
    # Much falls when a program starts anew, and none of it is a cause.
    restarted = any(
        it.labels["__name__"].endswith("_total") and (np.diff(values) < 0).any()
        for it, values in grid
    )
    earlier = clock.times < clock.onset - clock.lead / 2
    for series, values in grid:
        name = series.labels["__name__"]
        if replica.exported and _OF_AN_EXPORTER.fullmatch(name):
            continue
        noise = _NOISE.get(_unit(name), _USUAL_NOISE)
        if is_rate := name.endswith(_COUNTER) or _only_rises(values):
            # Many a counter has no series until it first counts.
            counts = np.where(scraped & np.isnan(values), 0, values)
            rises = np.diff(counts, prepend=np.nan)
            values, noise = np.where(rises < 0, np.nan, rises) / clock.step, noise / 20
        before, new = values[earlier & np.isfinite(values)], values[-1]
        if len(before) < 3 or not new >= 0 or before.min() < 0:
            continue
        rise, fall = (new + noise) / (before.max() + noise), (before.min() + noise) / (new + noise)
        if rise >= _LEAP or (fall >= _LEAP and not restarted):
            size = rise >= _LEAP, max(rise, fall)
            yield Move(name, series.labels, replica, float(np.median(before)), new, is_rate, size)


def _only_rises(values: Floats) -> bool:
    """The exporters of databases give counters under any name."""
    steps = np.diff(values[np.isfinite(values)])
    return bool((steps >= 0).all() and (steps > 0).sum() > len(steps) / 2)


def _of_each(replicas: Sequence[Replica], found: list[Series]) -> Iterator[tuple[Replica, Series]]:
    by_target = {(it.job, it.instance): it for it in replicas}
    for series in found:
        labels = series.labels
        if replica := by_target.get((labels.get("job", ""), labels.get("instance", ""))):
            yield replica, series


def _largest(moves: list[Move]) -> list[Move]:
    """One of each metric."""
    largest: dict[str, Move] = {}
    for move in sorted(moves, key=lambda it: it.size, reverse=True):
        largest.setdefault(move.metric, move)
    return list(largest.values())


def _unit(metric: str) -> str:
    return metric.removesuffix("_total").removesuffix("_sum").rpartition("_")[2]


def _told(source: Prometheus, move: Move, *, leapt: bool) -> Counted:
    words = {
        "metric": wording.shortened(series_name(move.metric, move.labels, move.replica)),
        "service": wording.called([move.replica]),
        "old": _shown(move.old, move),
        "new": _shown(move.new, move),
    }
    if not leapt:
        sentence = recorded(
            "%(metric)s of %(service)s, which the alert watches, went from %(old)s to %(new)s.",
            **words,
        )
    else:
        sentence = recorded("%(metric)s of %(service)s went from %(old)s to %(new)s.", **words)
    # Only a server that scrapes knows it.
    with suppress(ConnectorError):
        meaning = wording.shortened(source.help_of(move.metric).rstrip(". "), 140)
        # Many only say the name again, or that the exporter does not know it.
        if len(meaning.split()) > 2 and not meaning.startswith(("Generic ", "Unknown ")):
            sentence = recorded("%(move)s It is “%(meaning)s”.", move=sentence, meaning=meaning)
    return Counted(move.replica.name, sentence, frozenset([move.replica.key]), move.metric, leapt)


def _shown(value: float, move: Move) -> str:
    unit = _unit(move.metric)
    shown = wording.with_unit(value, unit, 0) if unit in ("bytes", "seconds") else roughly(value)
    return recorded("%(count)s a second", count=shown) if move.is_rate else shown
