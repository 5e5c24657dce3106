"""Reads the integrations' figures from Prometheus, for all replicas of a kind at once."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import re2

from aiops.connectors.errors import ConnectorError
from aiops.connectors.prometheus import Prometheus, Series
from incidents.evidence.probes.base import Signal
from incidents.investigation.look.conditions import Clock, Floats
from incidents.investigation.look.inventory import Inventory, any_of, moment
from incidents.investigation.look.readings import Readings
from incidents.investigation.look.replicas import Replica, Row
from incidents.investigation.look.signs import Figure, Knowledge, knowledge

_MOST_IN_A_FAMILY = 12
_QUERIES_A_REQUEST = 12
# Of one figure: a host can have thousands of mounts, and a broker as many queues.
_MOST_SERIES = 300
_FAMILY = re.compile(r"\$([a-z]+)")
_TOKEN = re.compile(
    r"""(?P<kept>"[^"]*"|\b(?:by|on|without|ignoring|group_left)\s*\([^)]*\)|\[\d\w+\])
    |(?P<window>\[rate\])
    |\b(?P<aggregate>sum|max|min|avg|count)\(
    |\b(?P<metric>up|[A-Za-z]\w*_\w+)\b(?!\()(?:\{(?P<matchers>(?:"[^"]*"|[^}"])*)\})?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class _Query:
    figure: str
    text: str
    metrics: frozenset[str]


def metrics_in(query: str) -> frozenset[str]:
    return frozenset(found["metric"] for found in _TOKEN.finditer(query) if found["metric"])


def written_out(query: str, by: Sequence[str], selector: str, window: str) -> str:
    """Every metric gets `selector`, every aggregation `by`, and `[rate]` the window."""
    grouping = f"by ({', '.join(by)})"

    def rewrite(found: re.Match[str]) -> str:
        if found["aggregate"]:
            return f"{found['aggregate']} {grouping} ("
        if found["metric"]:
            return f"{found['metric']}{{{','.join(filter(None, [found['matchers'], selector]))}}}"
        return f"[{window}]" if found["window"] else found[0]

    return f"max {grouping} ({_TOKEN.sub(rewrite, ' '.join(query.split()))})"


def spellings(figure: Figure, known: Knowledge, names: set[str]) -> Iterator[str]:
    """The figure's queries whose first metric exists, with real names in place of each $family."""
    for query in figure.query:
        families = sorted(set(_FAMILY.findall(query)))
        for choice in product(*(_members(known.families[it], names) for it in families)):
            chosen = dict(zip(families, choice, strict=True))
            text = _FAMILY.sub(lambda found, chosen=chosen: chosen[found[1]], query)  # type: ignore[misc]
            if next((it["metric"] for it in _TOKEN.finditer(text) if it["metric"]), "") in names:
                yield text


def _members(patterns: Sequence[str], names: set[str]) -> list[str]:
    """A pattern's first group, if it has one, is what stands for the family. `!` excludes."""
    barred = [re2.compile(it[1:]) for it in patterns if it.startswith("!")]
    found: list[str] = []
    for pattern in (re2.compile(it) for it in patterns if not it.startswith("!")):
        hits = (pattern.fullmatch(name) for name in names)
        stems = {hit.group(pattern.groups and 1) for hit in hits if hit}
        wanted = [stem for stem in sorted(stems) if not any(it.search(stem) for it in barred)]
        found += wanted[:_MOST_IN_A_FAMILY]
    return list(dict.fromkeys(found))


def selector_for(replicas: Sequence[Replica]) -> str:
    jobs, instances = any_of(it.job for it in replicas), any_of(it.instance for it in replicas)
    return f"job=~{jobs},instance=~{instances}"


def readers_of(name: str, replicas: Sequence[Replica]) -> list[Replica]:
    """Those that an integration's queries are for."""
    everywhere = knowledge()[name].everywhere
    return [
        replica
        for replica in replicas
        if name in replica.technologies
        or everywhere == "scraped"
        or (everywhere == "instrumented" and not replica.exported)
    ]


def read_figures(
    source: Prometheus,
    replicas: Sequence[Replica],
    inventory: Inventory,
    clock: Clock,
    readings: Readings,
) -> Iterator[str]:
    """Fills in the replicas' figures. Yields what could not be read."""
    pending = []
    for name, known in knowledge().items():
        if not (theirs := readers_of(name, replicas)):
            continue
        interval = max(inventory.intervals.get(it.job, 15) for it in theirs)
        window = f"{math.ceil(max(4 * interval, clock.step, 4))}s"
        queries = [
            _Query(
                figure_name,
                written_out(text, ["job", "instance", *figure.by], selector_for(theirs), window),
                metrics_in(text),
            )
            for figure_name, figure in known.figures.items()
            for text in spellings(figure, known, inventory.metric_names)
        ]
        for start in range(0, len(queries), _QUERIES_A_REQUEST):
            batch = queries[start : start + _QUERIES_A_REQUEST]
            pending.append((batch, theirs, readings.query(_read, source, batch, clock)))
    for batch, theirs, reading in pending:
        try:
            _keep(batch, reading.result(), theirs, clock)
        except ConnectorError as error:
            yield str(error)


def _read(source: Prometheus, batch: Sequence[_Query], clock: Clock) -> list[Series]:
    tagged = (
        f'label_replace(topk({_MOST_SERIES}, {query.text}), "query", "{n}", "job", ".*")'
        for n, query in enumerate(batch)
    )
    return read_range(source, " or ".join(tagged), clock)


def read_range(source: Prometheus, query: str, clock: Clock) -> list[Series]:
    return source.query_range(query, moment(clock.times[0]), moment(clock.times[-1]), clock.step)


def _keep(
    batch: Sequence[_Query], found: list[Series], replicas: Sequence[Replica], clock: Clock
) -> None:
    by_target = {(replica.job, replica.instance): replica for replica in replicas}
    answers = defaultdict(list)
    for series in found:
        labels = dict(series.labels)
        answers[int(labels.pop("query"))].append((labels, series))
    for n, query in enumerate(batch):
        for labels, series in answers[n]:
            replica = by_target.get((labels.pop("job", ""), labels.pop("instance", "")))
            values = on_grid(series, clock)
            if replica and np.isfinite(values).any():
                row = Row(values, {Signal.METRIC}, query.text, query.metrics)
                replica.figures[query.figure].setdefault(frozenset(labels.items()), row)


def on_grid(series: Series, clock: Clock) -> Floats:
    values = clock.unknown()
    if series.points:
        at, found = np.array(series.points, dtype=float).T
        # Upwards, since a caching front end moves the steps back to round times.
        places = np.ceil((at - clock.times[0]) / clock.step - 0.01).astype(int)
        values[places.clip(0, len(values) - 1)] = np.where(np.isfinite(found), found, np.nan)
    return values
