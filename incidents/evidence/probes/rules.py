"""Judges an alerting rule for each of its alerts, with queries that all of them share."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache, cached_property
from statistics import median
from typing import Generic, TypeVar

from aiops.connectors import quoting
from aiops.connectors.prometheus import AlertingRule, Labels, Prometheus, Sample, Series
from aiops.connectors.promql import Expression, Measure, Selector
from incidents.evidence.probes.base import Scope

_BASELINE_SPAN = timedelta(hours=1)
# How far back an instant query looks; without a fix to measure from, that is fresh enough.
_LOOKBACK = timedelta(minutes=5)
# What changes when Kubernetes replaces a pod.
_POD_LABELS = {"pod", "uid", "instance", "node", "id", "name", "image", "container_id"}
# The template's hash and the random tail, which Kubernetes spells without vowels.
_POD_SUFFIX = re.compile(r"(-[b-df-hj-np-tv-z2-9]{6,10})?-[b-df-hj-np-tv-z2-9]{5}$")
# Exporters write a series for a state, or for a kind of error, only once it has occurred.
_STATE_LABEL = re.compile(r"(?:^|[_.])(?:state|status|code|reason|phase|result|outcome|error)$")
_ERROR_COUNTER = re.compile(r"(?:error|fail|exception|timeout|reject|drop).*_(?:total|count)$")

Labelled = TypeVar("Labelled", Sample, Series)


@dataclass(frozen=True)
class Subject:
    """What an alert says of the series behind it."""

    labels: Labels
    # Its pod is gone, and those of the same workload stand in for it.
    replaced: bool = False


@dataclass(frozen=True)
class Standing:
    """How a rule stands for one alert."""

    subject: Subject
    measure: Measure
    samples: list[Sample]
    # None if nothing proves that it does not.
    firing: bool | None
    value: float | None = None
    baseline: float | None = None

    @property
    def recovery(self) -> float | None:
        threshold = self.measure.threshold
        if self.value is None or threshold is None or self.baseline in (None, threshold):
            return None
        return (self.value - threshold) / (self.baseline - threshold)


class Index(Generic[Labelled]):
    """Finds the series that agree with an alert in each label that both have."""

    def __init__(self, found: Iterable[Labelled]) -> None:
        self._by_names: dict[frozenset[str], list[Labelled]] = defaultdict(list)
        for each in found:
            self._by_names[frozenset(each.labels)].append(each)
        self._tables: dict[object, dict[tuple[str, ...], list[Labelled]]] = {}

    def of(self, subject: Subject) -> list[Labelled]:
        def key(labels: Labels, names: list[str]) -> tuple[str, ...]:
            workload = _POD_SUFFIX.sub("", labels.get("pod", "")) if subject.replaced else ""
            return workload, *(labels[name] for name in names)

        ours: list[Labelled] = []
        for names, group in self._by_names.items():
            ignored = _POD_LABELS if subject.replaced else set()
            shared: list[str] = sorted(names.intersection(subject.labels) - ignored)
            way = (names, subject.replaced, tuple(shared))
            if way not in self._tables:
                self._tables[way] = defaultdict(list)
                for each in group:
                    self._tables[way][key(each.labels, shared)].append(each)
            ours += self._tables[way].get(key(subject.labels, shared), [])
        return ours


class Evaluation:
    def __init__(self, server: Prometheus, rule: AlertingRule, scope: Scope) -> None:
        self.server, self.rule, self.scope = server, rule, scope
        self._measures = Expression(rule.query).measures()
        self._selectors = cache(lambda text: Expression(text).selectors())
        self._now = cache(lambda query: Index(server.query(query)))
        self._hour_before = cache(self._read_hour_before)

    def standing(self, alert_labels: Labels) -> Standing:
        # The rule overwrites its own labels, so they say nothing of the series.
        labels = {key: value for key, value in alert_labels.items() if key not in self.rule.labels}
        subject, measure, samples = self._watched(labels)
        numbers = [sample.value for sample in samples if sample.value is not None]
        fresh = len(numbers) == len(samples) > 0 and all(
            self._are_fresh(self._selectors(measure.text), sample.labels) for sample in samples
        )
        firing: bool | None = bool(self._now(self.rule.query).of(subject))
        if not (firing or fresh or any(self._went_away(each, labels) for each in self._measures)):
            firing = None
        # Of several series, the one nearest to the threshold.
        value = min(numbers, key=lambda n: abs(n - (measure.threshold or 0))) if fresh else None
        return Standing(subject, measure, samples, firing, value, self._baseline(subject, measure))

    def fires_on_the_past(self, standing: Standing) -> bool:
        """Its ranges still reach back before the fix, and on the time since it would not fire."""
        if not (standing.firing and self.scope.not_before):
            return False
        passed = self.scope.now - self.scope.not_before
        if self.window <= passed:
            return False
        # The first moments after a fix can be as bad as those before it.
        lately = Expression(self.rule.query).over_at_most(passed / 2)
        return not self._now(lately).of(standing.subject)

    @cached_property
    def window(self) -> timedelta:
        return Expression(self.rule.query).window()

    @cached_property
    def _oldest(self) -> datetime:
        return self.scope.not_before or self.scope.now - _LOOKBACK

    def _watched(self, labels: Labels) -> tuple[Subject, Measure, list[Sample]]:
        subjects = [Subject(labels), *([Subject(labels, True)] if "pod" in labels else [])]
        for subject in subjects:
            for measure in self._measures:
                if samples := self._now(measure.text).of(subject):
                    return subject, measure, samples
        return subjects[-1], self._measures[0], []

    def _are_fresh(self, selectors: list[Selector], series: Labels) -> bool:
        """Some series behind this one exists, and all that do were sampled in time."""
        labels = {key: value for key, value in series.items() if key != "__name__"}
        times = [
            sample.value or 0
            for selector in selectors
            for sample in self._now(last_sampled(selector, labels)).of(Subject(labels))
        ]
        return bool(times) and min(times) >= self._oldest.timestamp()

    def _went_away(self, measure: Measure, labels: Labels) -> bool:
        """Its series are gone as those do that exist only during a fault, and not by an outage."""
        tally, subject = Expression(measure.text).tally(), Subject(labels)
        if not (tally and measure.quiet_at_zero):
            return False
        counted = tally.selector
        if self._now(counted.text).of(subject):
            return False
        span = math.ceil((self.scope.now - self.scope.since + _BASELINE_SPAN).total_seconds())
        lowest, highest = (
            self._now(f"{end}_over_time({counted.text}[{span}s])").of(subject)
            for end in ("min", "max")
        )
        # One that has ever been 0 stays when all is well.
        if not lowest or not all(sample.value for sample in lowest):
            return False
        by_nature = (
            all(sample.value == 1 for sample in (*lowest, *highest))
            or _ERROR_COUNTER.search(counted.metric)
            or all(any(map(_STATE_LABEL.search, sample.labels)) for sample in lowest)
        )
        return (
            bool(by_nature)
            and all(self._is_scraped(sample.labels) for sample in lowest)
            and all(self._has_traffic(divisor, subject) for divisor in tally.divisors)
        )

    def _is_scraped(self, series: Labels) -> bool:
        """Its exporter is up. One that ran in a pod may have a successor at another address."""
        exporter: Labels = {key: series[key] for key in ("job", "instance") if key in series}
        if "job" not in exporter:
            return False
        found = self._now("up").of(Subject(exporter))
        if not found and "pod" in series:
            found = self._now("up").of(Subject({"job": exporter["job"]}))
        up = self._selectors("up")
        return bool(found) and all(it.value == 1 and self._are_fresh(up, it.labels) for it in found)

    def _has_traffic(self, divisor: str, subject: Subject) -> bool:
        samples, selectors = self._now(divisor).of(subject), self._selectors(divisor)
        return any(it.value and self._are_fresh(selectors, it.labels) for it in samples)

    def _baseline(self, subject: Subject, measure: Measure) -> float | None:
        firing = self._hour_before(self.rule.query).of(subject)
        fired_at = {at for series in firing for at, _ in series.points}
        quiet = [
            value
            for series in self._hour_before(measure.text).of(subject)
            for at, value in series.points
            if value is not None and at not in fired_at
        ]
        return median(quiet) if quiet else None

    def _read_hour_before(self, query: str) -> Index[Series]:
        end = self.scope.since
        return Index(self.server.query_range(query, end - _BASELINE_SPAN, end, step=10))


def last_sampled(selector: Selector, by: Iterable[str]) -> str:
    """A query for the oldest of its series' latest samples.

    VictoriaMetrics also gives the time of a series that has ended, which the `and` leaves out.
    """
    names = ", ".join(map(quoting.label, by))
    return f"min by ({names}) (timestamp({selector.text}) and {selector.text})"
