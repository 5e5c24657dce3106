import re
from datetime import datetime, timedelta
from statistics import median

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import AlertingRule, Labels, Prometheus, Sample, Series
from aiops.connectors.promql import Expression, Measure
from aiops.core.errors import RefusedError
from aiops.core.language import clauses, recorded
from incidents.evidence.charts import chart, chart_start
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Reading, Scope, Value
from incidents.evidence.probes.metrics import PrometheusProbe, component_of, sampled_since

_BASELINE_SPAN = timedelta(hours=1)
# How far back an instant query looks; without a fix to measure from, that is fresh enough.
_LOOKBACK = timedelta(minutes=5)
# What changes when Kubernetes replaces a pod.
_POD_LABELS = {"pod", "uid", "instance", "node", "id", "name", "image", "container_id"}
# The template's hash and the random tail, which Kubernetes spells without vowels.
_POD_SUFFIX = re.compile(r"(-[b-df-hj-np-tv-z2-9]{6,10})?-[b-df-hj-np-tv-z2-9]{5}$")


class AlertRule(PrometheusProbe):
    """Whether an alert's rule, as the configured Prometheus has it, still fires for its labels."""

    name = "alert_rule"
    gives = {
        "firing": "False only if the series that the rule watches exist and are fresh.",
        "has_rule": "Whether a configured Prometheus has a rule of that name.",
        "value": "What the rule watches, now.",
        "threshold": "The number that the rule compares it with.",
        "baseline": "Its median in the hour before the incident, while the rule did not fire.",
        "recovery": "0 at the threshold, 1 at the baseline.",
    }

    alert: str = Field("", description="The rule's name. By default, the leading alert's.")
    labels: dict[str, str] | None = Field(None, description="By default, the leading alert's.")

    def run(self, scope: Scope) -> Reading:
        labels = scope.labels if self.labels is None else self.labels
        name = self.alert or labels.get("alertname")
        if not name:
            raise RefusedError(_("The incident has no alert name. Name the rule."))
        nothing: dict[str, Value] = dict.fromkeys(self.gives)
        readable = Connection.objects.filter(kind="prometheus", access=Connection.Access.READ)
        if not readable.exists():
            return Reading(recorded("No Prometheus is configured."), nothing | {"has_rule": False})
        server = self.whole_server(scope)
        rules = _closest(server.alerting_rules(name), labels)
        if not rules:
            return Reading(
                recorded("Prometheus has no rule %(name)s.", name=name),
                nothing | {"has_rule": False},
            )
        readings = [
            _Evaluation(server.within(labels, rule.labels), rule, labels, scope).reading()
            for rule in rules
        ]
        # Rules may share a name. One that fires decides; then one that has the alert's series.
        return min(readings, key=lambda one: [True, False, None].index(one.values["firing"]))  # type: ignore[arg-type]


def _closest(rules: list[AlertingRule], labels: Labels) -> list[AlertingRule]:
    """A warning and a critical rule often share a name; their own labels tell them apart."""

    def differences(rule: AlertingRule) -> int:
        fixed = {key: value for key, value in rule.labels.items() if "{{" not in value}
        return sum(labels.get(key, value) != value for key, value in fixed.items())

    fewest = min(map(differences, rules), default=0)
    return [rule for rule in rules if differences(rule) == fewest]


class _Evaluation:
    def __init__(
        self, server: Prometheus, rule: AlertingRule, labels: Labels, scope: Scope
    ) -> None:
        self.server, self.rule, self.scope = server, rule, scope
        # The rule overwrites its own labels, so they say nothing of the series.
        self.labels = {key: value for key, value in labels.items() if key not in rule.labels}
        self.pod_replaced = False

    def reading(self) -> Reading:
        measure, samples = self._watched()
        numbers = [sample.value for sample in samples if sample.value is not None]
        fresh = len(numbers) == len(samples) > 0 and all(
            self._fresh(measure, sample) for sample in samples[:20]
        )
        fires = any(self._ours(sample.labels) for sample in self.server.query(self.rule.query))
        threshold, baseline = measure.threshold, self._baseline(measure)
        value = recovery = None
        if fresh:
            # Of several series, the one nearest to the threshold.
            value = min(numbers, key=lambda number: abs(number - (threshold or 0)))
        if value is not None and threshold is not None and baseline not in (None, threshold):
            recovery = (value - threshold) / (baseline - threshold)
        rule = self.rule.name
        if fires:
            summary = recorded("%(rule)s still fires", rule=rule)
        elif fresh:
            summary = recorded("%(rule)s does not fire", rule=rule)
        elif samples:
            summary = recorded(
                "%(rule)s cannot be judged: its series are NaN or have no new sample", rule=rule
            )
        else:
            summary = recorded(
                "%(rule)s cannot be judged: the series that it watches are gone", rule=rule
            )
        now = recorded("the value is %(value).6g.", value=value) if value is not None else ""
        return Reading(
            clauses(summary, now),
            {
                "firing": True if fires else False if fresh else None,
                "has_rule": True,
                "value": value,
                "threshold": threshold,
                "baseline": baseline,
                "recovery": recovery,
            },
            query=self.rule.query,
            component=component_of(measure.text, [sample.labels for sample in samples]),
            shape=Evidence.Shape.CHART,
            data=chart(self._up_to_now(measure, samples)) | {"threshold": threshold},
        )

    def _up_to_now(self, measure: Measure, samples: list[Sample]) -> list[Series]:
        """A range ends at its last whole step, which can be from before the recovery."""
        now = self.scope.now.timestamp()
        history = self._history(measure.text, chart_start(self.scope), self.scope.now)
        points = {frozenset(one.labels.items()): one.points for one in history}
        for sample in samples:
            labels = frozenset(sample.labels.items())
            earlier = [point for point in points.get(labels, []) if point[0] < now]
            points[labels] = [*earlier, (now, sample.value)]
        return [Series(dict(sorted(labels)), line) for labels, line in points.items()]

    def _watched(self) -> tuple[Measure, list[Sample]]:
        """The alert's series. If its pod is gone, those of the same workload's other pods."""
        measures = Expression(self.rule.query).measures()
        results = [(measure, self.server.query(measure.text)) for measure in measures]
        for replaced in (False, True) if "pod" in self.labels else (False,):
            self.pod_replaced = replaced
            for measure, samples in results:
                if ours := [sample for sample in samples if self._ours(sample.labels)]:
                    return measure, ours
        return measures[0], []

    def _ours(self, series: Labels) -> bool:
        ignored = _POD_LABELS if self.pod_replaced else set()
        if self.pod_replaced and _workload(series.get("pod", "")) != _workload(self.labels["pod"]):
            return False
        shared = (series.keys() & self.labels.keys()) - ignored
        return all(series[key] == self.labels[key] for key in shared)

    def _fresh(self, measure: Measure, sample: Sample) -> bool:
        labels = {key: value for key, value in sample.labels.items() if key != "__name__"}
        oldest = self.scope.not_before or self.scope.now - _LOOKBACK
        return sampled_since(self.server, measure.text, oldest, labels)

    def _baseline(self, measure: Measure) -> float | None:
        end = self.scope.since
        firing = self._history(self.rule.query, end - _BASELINE_SPAN, end, step=10)
        fired_at = {at for series in firing for at, _ in series.points}
        quiet = [
            value
            for series in self._history(measure.text, end - _BASELINE_SPAN, end, step=10)
            for at, value in series.points
            if value is not None and at not in fired_at
        ]
        return median(quiet) if quiet else None

    def _history(
        self, query: str, start: datetime, end: datetime, step: int | None = None
    ) -> list[Series]:
        found = self.server.query_range(query, start, end, step)
        return [series for series in found if self._ours(series.labels)]


def _workload(pod: str) -> str:
    return _POD_SUFFIX.sub("", pod)
