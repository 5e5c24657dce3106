"""Turns shifts, logs, traces and changes into a ranking. docs/diagnosis.md outlines it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from aiops.core.language import recorded
from incidents.investigation.ranker.case import Case, Series
from incidents.investigation.ranker.logs import bursts, reply_delays
from incidents.investigation.ranker.metric_names import Kind, meaning
from incidents.investigation.ranker.shifts import Shift, shifts, silences

# The first service stands out if it scores this much, and this many times the second.
SURE_SCORE = 1.5
SURE_LEAD = 1.5
# A change this many seconds before the onset counts half.
CHANGE_HALF_LIFE = 900
# A service that stops reporting counts like a large shift.
SILENCE_STRENGTH = 4
_WORTH_TELLING = 0.1


@dataclass(frozen=True)
class Weights:
    """Beside a symptom of the kind that the alert names, which weighs 1."""

    saturation: float = 1.5
    logs: float = 1.5
    traces: float = 2
    other_symptom: float = 0.5
    # How much of a symptom is handed to a callee that shares it.
    handed_down: float = 0.6
    # For weak evidence: other metrics, slow callers, and being the service that alerts.
    hint: float = 0.25
    # A factor for a service that the alerting one does not depend on.
    unrelated: float = 0.3


class Contribution(NamedTuple):
    service: str
    points: float
    text: str
    series: Series | None = None


@dataclass(frozen=True)
class Ranked:
    service: str
    score: float
    reason: str
    # The series that shows it best.
    series: Series | None


@dataclass(frozen=True)
class Ranking:
    services: list[Ranked]

    @property
    def sure(self) -> bool:
        first, second, *_ = [ranked.score for ranked in self.services[:2]] + [0, 0]
        return first >= max(SURE_SCORE, SURE_LEAD * second)


class _Graph:
    def __init__(self, calls: Iterable[tuple[str, str]]) -> None:
        self.callees: dict[str, list[str]] = defaultdict(list)
        self.callers: dict[str, list[str]] = defaultdict(list)
        for caller, callee in sorted(set(calls)):
            if caller != callee:
                self.callees[caller].append(callee)
                self.callers[callee].append(caller)


def _depths(starts: list[str], links: dict[str, list[str]]) -> dict[str, int]:
    depths, queue = dict.fromkeys(starts, 0), list(starts)
    for service in queue:
        for linked in links.get(service, []):
            if linked not in depths:
                depths[linked] = depths[service] + 1
                queue.append(linked)
    return depths


def rank(case: Case, weights: Weights = Weights()) -> Ranking:
    graph = _Graph(case.calls)
    depths = _depths([case.alert_service, *case.also_alerting], graph.callees)
    # Unless its calls are known, nothing can be said to be out of the alerting service's reach.
    mapped = any(case.alert_service in call for call in case.calls)
    contributions = defaultdict(list)
    for contribution in _contributions(case, graph, weights):
        if contribution.points:
            contributions[contribution.service].append(contribution)
    ranked = []
    for service in case.services:
        own = sorted(contributions[service], key=lambda contribution: -contribution.points)
        score = max(sum(contribution.points for contribution in own), 0)
        # The three that count most for it, and all that count against it.
        told = [
            contribution.text
            for place, contribution in enumerate(own)
            if (place < 3 or contribution.points < 0) and abs(contribution.points) >= _WORTH_TELLING
        ]
        unrelated = mapped and service not in depths
        if unrelated:
            score *= weights.unrelated
        if unrelated and told:
            told.append(
                recorded(
                    "%(alert_service)s is not known to depend on it",
                    alert_service=case.alert_service,
                )
            )
        series = next((contribution.series for contribution in own if contribution.series), None)
        ranked.append(
            Ranked(service, score, "; ".join(told) or recorded("nothing unusual"), series)
        )
    ranked.sort(key=lambda each: (-each.score, depths.get(each.service, len(depths))))
    return Ranking(ranked)


def _contributions(case: Case, graph: _Graph, weights: Weights) -> Iterator[Contribution]:
    worst = _worst_shifts(case, [*shifts(case), *reply_delays(case)])
    for service, share in silences(case).items():
        silent = Contribution(service, SILENCE_STRENGTH * share, recorded("its metrics stopped"))
        worst[Kind.ERRORS][service] = _strongest([silent, worst[Kind.ERRORS].get(service, silent)])
    alerted = meaning(case.alert_metric).kind
    fronted = _possibly_fronted(graph, measured=worst[Kind.SATURATION].keys())
    for kind, other in ((Kind.LATENCY, Kind.ERRORS), (Kind.ERRORS, Kind.LATENCY)):
        weight = weights.other_symptom if alerted == other else 1
        yield from _weighted(_symptoms(worst[kind], graph, fronted, weights.handed_down), weight)
    yield from _weighted(worst[Kind.SATURATION].values(), weights.saturation)
    yield from _weighted(_log_contributions(case), weights.logs)
    yield from _weighted(_trace_contributions(case), weights.traces)
    yield from _change_contributions(case)
    yield from _weighted(worst[Kind.OTHER].values(), weights.hint)
    yield from _weighted(_awaited(worst[Kind.LATENCY], worst[Kind.WAITING], graph), weights.hint)
    yield Contribution(case.alert_service, weights.hint, recorded("the alert is about it"))


def _worst_shifts(case: Case, found: list[Shift]) -> dict[Kind, dict[str, Contribution]]:
    """Each service's largest shift of each kind."""
    seen_by = defaultdict(list)
    for shift in found:
        told = case.meaning_of(shift.series)
        seen_by[told.seen_by, told.kind].append(shift)
    worst: dict[Kind, dict[str, Contribution]] = {kind: {} for kind in Kind}
    for (caller, kind), views in seen_by.items():
        # A caller to which all its callees seem slow is slow itself.
        common = median(view.strength for view in views) if caller and len(views) > 2 else 0
        for view in views:
            service = view.series.service
            contribution = Contribution(
                service, max(view.strength - common, 0), str(view), view.series
            )
            worst[kind][service] = _strongest(
                [contribution, worst[kind].get(service, contribution)]
            )
    return worst


def _possibly_fronted(graph: _Graph, measured: Set[str]) -> dict[str, list[str]]:
    """A node with neither calls nor resources on record is seen only from outside.

    It may be a proxy for another service that its callers use, unless that one depends on it.
    """
    opaque = {node for node in graph.callers if not graph.callees[node] and node not in measured}
    fronted = {}
    for node in opaque:
        siblings = {other for caller in graph.callers[node] for other in graph.callees[caller]}
        fronted[node] = sorted(siblings - opaque - _depths([node], graph.callers).keys())
    return fronted


def _symptoms(
    shown: dict[str, Contribution], graph: _Graph, fronted: dict[str, list[str]], handed_down: float
) -> Iterator[Contribution]:
    """Latency and errors travel up to callers, so the blame for them travels down."""
    yield from shown.values()
    for caller, contribution in shown.items():
        behind = graph.callees[caller] or fronted.get(caller, [])
        if callees := [shown[callee] for callee in behind if callee in shown]:
            source = _strongest(callees)
            shared = handed_down * min(contribution.points, source.points)
            text = (
                recorded(
                    "it may be a proxy for %(service)s, which shows the same",
                    service=source.service,
                )
                if caller in fronted
                else recorded("it calls %(service)s, which shows the same", service=source.service)
            )
            yield Contribution(caller, -shared, text)
    for callee, contribution in shown.items():
        shares = {
            caller: min(contribution.points, shown[caller].points)
            for caller in graph.callers[callee]
            if caller in shown and shown[caller].points
        }
        # Callers corroborate a symptom, but can never count for more than it does.
        points = handed_down * min(sum(shares.values()) / 2, contribution.points)
        yield Contribution(
            callee,
            points,
            recorded(
                "its callers show the same (%(callers)s)", callers=", ".join(list(shares)[:3])
            ),
        )


def _awaited(
    slow: dict[str, Contribution], waiting: dict[str, Contribution], graph: _Graph
) -> Iterator[Contribution]:
    """Delay on the way to a service shows only in its callers, and then in all of them."""

    def points(contributions: dict[str, Contribution], service: str) -> float:
        return contributions[service].points if service in contributions else 0

    for callee, callers in list(graph.callers.items()):
        waits = [
            points(slow, caller) + min(points(slow, caller), points(waiting, caller))
            for caller in callers
        ]
        yield Contribution(callee, sum(waits) / (len(waits) + 1), recorded("its callers are slow"))


def _log_contributions(case: Case) -> Iterable[Contribution]:
    in_rising_order = sorted(bursts(case), key=lambda burst: burst.strength)
    return {
        b.service: Contribution(b.service, b.strength, str(b)) for b in in_rising_order
    }.values()


def _trace_contributions(case: Case) -> Iterator[Contribution]:
    for traced in case.traced:
        text = (
            recorded("traces show errors that begin in %(operation)s", operation=traced.operation)
            if traced.fails
            else recorded("traces show time added in %(operation)s", operation=traced.operation)
        )
        yield Contribution(traced.service, math.log1p(traced.traces), text)


def _change_contributions(case: Case) -> Iterable[Contribution]:
    """The latest change of each service."""
    contributions = {}
    for change in sorted(case.changes):
        points = 0.5 ** (max(case.onset - change.time, 0) / CHANGE_HALF_LIFE)
        contributions[change.service] = Contribution(
            change.service, points, recorded("it was changed: %(summary)s", summary=change.summary)
        )
    return contributions.values()


def _strongest(contributions: Iterable[Contribution]) -> Contribution:
    return max(contributions, key=lambda contribution: contribution.points)


def _weighted(contributions: Iterable[Contribution], weight: float) -> Iterator[Contribution]:
    return (
        contribution._replace(points=contribution.points * weight) for contribution in contributions
    )
