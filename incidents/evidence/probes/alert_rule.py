from collections.abc import Mapping
from functools import cache

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.models import read_connections
from aiops.connectors.prometheus import AlertingRule, Labels, Prometheus, Series
from aiops.core.errors import RefusedError
from aiops.core.language import clauses, recorded
from aiops.core.units import plain
from incidents.catalog.environments import environment_label
from incidents.catalog.reach import AlertLabels
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Reading, Scope, Value
from incidents.evidence.probes.charts import chart, chart_start
from incidents.evidence.probes.metrics import PrometheusProbe, component_of
from incidents.evidence.probes.rules import Evaluation, Index, Standing

Judged = tuple[Evaluation, Standing]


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
        "window": "For how many seconds a sample counts in the rule's value.",
        "lingering": "After a fix: it fires only since its ranges reach back before the fix.",
        "keeps_rules": "Whether the server lists any rules. VictoriaMetrics alone does not.",
    }

    alert: str = Field("", description="The rule's name. By default, the leading alert's.")
    labels: dict[str, str] | None = Field(None, description="By default, the leading alert's.")

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        name = self.alert or (self.labels or scope.labels).get("alertname", "")
        rule = AlertLabels(alertname=name)
        return [rule] if self.labels is None else [rule, self.labels]

    def run(self, scope: Scope) -> Reading:
        labels = scope.labels if self.labels is None else self.labels
        name = self.alert or labels.get("alertname")
        if not name:
            raise RefusedError(_("The incident has no alert name. Name the rule."))
        nothing: dict[str, Value] = dict.fromkeys(self.gives)
        if not read_connections("prometheus"):
            return Reading(recorded("No Prometheus is configured."), nothing | {"has_rule": False})
        server = self.whole_server(scope)
        rules = server.alerting_rules(name)
        if not rules:
            return Reading(
                recorded("Prometheus has no rule %(name)s.", name=name),
                nothing | {"has_rule": False, "keeps_rules": bool(server.alerting_rules())},
            )
        return _reading(_judge(server, rules, [labels, *scope.siblings], scope))


def _judge(
    server: Prometheus, rules: list[AlertingRule], alerts: list[Labels], scope: Scope
) -> list[Judged]:
    @cache
    def evaluation(index: int, external: tuple[tuple[str, str], ...]) -> Evaluation:
        return Evaluation(server.confined_to(dict(external)), rules[index], scope)

    def judged(rule: AlertingRule, labels: Labels) -> Judged:
        mapped = [name for name, value in labels.items() if value == scope.resource.cluster]
        external = server.external_labels(
            labels, [*rule.labels, *mapped], environment_label(labels)
        )
        shared = evaluation(rules.index(rule), tuple(external.items()))
        return shared, shared.standing(labels)

    # Rules may share a name. One that fires decides; then one that has the alert's series.
    return [
        min(
            (judged(rule, labels) for rule in _closest(rules, labels)),
            key=lambda one: [True, False, None].index(one[1].firing),
        )
        for labels in alerts
    ]


def _closest(rules: list[AlertingRule], labels: Labels) -> list[AlertingRule]:
    """A warning and a critical rule often share a name; their own labels tell them apart."""

    def differences(rule: AlertingRule) -> int:
        fixed = {key: value for key, value in rule.labels.items() if "{{" not in value}
        return sum(labels.get(key, value) != value for key, value in fixed.items())

    fewest = min(map(differences, rules), default=0)
    return [rule for rule in rules if differences(rule) == fewest]


def _reading(judged: list[Judged]) -> Reading:
    """Of the alert that is furthest from recovery."""

    def order(one: Judged) -> tuple[int, bool, float]:
        evaluation, standing = one
        recovery = standing.recovery if standing.recovery is not None else float("inf")
        gravity = [True, None, False].index(standing.firing)
        return gravity, evaluation.fires_on_the_past(standing), recovery

    evaluation, worst = min(judged, key=order)
    measure, value = worst.measure, worst.value
    parts = [
        _summary(evaluation.rule.name, worst),
        recorded("the value is %(value)s.", value=plain(value)) if value is not None else "",
    ]
    summary = clauses(*parts)
    if len(judged) > 1:
        alike = sum(standing.firing is worst.firing for _evaluation, standing in judged)
        count = recorded("That goes for %(some)d of %(all)d alerts.", some=alike, all=len(judged))
        summary = f"{summary} {count}"
    return Reading(
        summary,
        {
            "firing": worst.firing,
            "has_rule": True,
            "value": value,
            "threshold": measure.threshold,
            "baseline": worst.baseline,
            "recovery": worst.recovery,
            "window": evaluation.window.total_seconds(),
            "lingering": evaluation.fires_on_the_past(worst),
            "keeps_rules": True,
        },
        query=evaluation.rule.query,
        component=component_of(measure.text, [sample.labels for sample in worst.samples]),
        shape=Evidence.Shape.CHART,
        data=chart(_up_to_now(evaluation, worst)) | {"threshold": measure.threshold},
    )


def _summary(rule: str, standing: Standing) -> str:
    if standing.firing:
        return recorded("%(rule)s still fires", rule=rule)
    if standing.value is not None:
        return recorded("%(rule)s does not fire", rule=rule)
    if standing.firing is False:
        return recorded(
            "%(rule)s does not fire: its series exist only in a fault, and their exporter is up",
            rule=rule,
        )
    if standing.samples:
        return recorded(
            "%(rule)s cannot be judged: its series are NaN or have no new sample", rule=rule
        )
    return recorded("%(rule)s cannot be judged: the series that it watches are gone", rule=rule)


def _up_to_now(evaluation: Evaluation, standing: Standing) -> list[Series]:
    """A range ends at its last whole step, which can be from before the recovery."""
    scope = evaluation.scope
    now = scope.now.timestamp()
    history = evaluation.server.query_range(standing.measure.text, chart_start(scope), scope.now)
    ours = Index(history).of(standing.subject)
    points = {frozenset(one.labels.items()): one.points for one in ours}
    for sample in standing.samples:
        labels = frozenset(sample.labels.items())
        earlier = [point for point in points.get(labels, []) if point[0] < now]
        points[labels] = [*earlier, (now, sample.value)]
    return [Series(dict(sorted(labels)), line) for labels, line in points.items()]
