"""Whether checks single out a component, or would hold as well for a victim of another's fault."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self
from urllib.parse import parse_qs

from aiops.core.language import recorded
from incidents.alerts.models import Alert
from incidents.alerts.scope import leading_alerts
from incidents.alerts.triage.ranking import reachable
from incidents.catalog.topology import Topology, load_topology
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.probes.base import Signal
from incidents.investigation.briefing import found_healthy
from incidents.investigation.measures import Measure, measures_of
from incidents.investigation.models import AgentRun
from incidents.investigation.ranker.metric_names import Kind, meaning

_MOST_RULES = 50
_MOST_CALLEES_TOLD = 4
# By `probe` or `probe.field`. Pods are also unready when what they call is down.
_SYMPTOMS = {
    *("alert_rule", "http", "kubernetes_events"),
    *("kubernetes_workload.available", "kubernetes_workload.rolled_out"),
}


@dataclass(frozen=True)
class Surroundings:
    """What is known of an incident, apart from the checks of one hypothesis."""

    topology: Topology
    # The services and machines that alert.
    alerting: frozenset[str]
    # The PromQL of the alerts' rules, as far as their senders give it.
    rules: str
    # What the names of the other alerts say that they watch, as "cpu".
    named: frozenset[str]
    # The ranker's, for its suspects, and the one of them that stands out.
    scores: Mapping[str, float]
    outstanding: str
    # Those of all the run's hypotheses.
    checks: Sequence[CheckResult]
    # Those that the look read, and found nothing wrong with.
    healthy: frozenset[str] = frozenset()

    @classmethod
    def of(cls, run: AgentRun) -> Self:
        context = IncidentContext.model_validate(run.incident.context)
        suspects = list(run.incident.suspects.all())
        rules = {alert: _rule_of(alert) for alert in leading_alerts(run.incident, _MOST_RULES)}
        return cls(
            load_topology(*run.incident.resource.place),
            frozenset([*context.services, *(found.name for found in context.candidates)]),
            " ".join(filter(None, rules.values())),
            frozenset(meaning(alert.name).word for alert in rules if not rules[alert]) - {""},
            {suspect.component: suspect.score for suspect in suspects},
            next((suspect.component for suspect in suspects if suspect.stands_out), ""),
            list(CheckResult.objects.filter(hypotheses__run=run).select_related("evidence")),
            frozenset(found_healthy(run)),
        )

    def watches(self, measure: Measure) -> bool:
        return measure.metric in self.rules or measure.word in self.named


def _rule_of(alert: Alert) -> str:
    query = alert.links.get("Source", "").partition("?")[2]
    return parse_qs(query).get("g0.expr", [""])[0]


def why_not_singled_out(component: str, held: Sequence[CheckResult], around: Surroundings) -> str:
    """Empty if `held`, the checks that hold and are about `component`, single it out."""
    unwatched = [
        measures
        for measures in (measures_of(result.evidence) for result in held)
        if measures and not any(map(around.watches, measures))
    ]
    if any(map(_reads_own_state, held)) or any(map(_is_own_resource, unwatched)):
        return ""
    if uncleared := dict(_uncleared_callees(component, around)):
        doubt = recorded(
            "These checks may only show that %(component)s suffers from %(callees)s, on which it "
            "depends. A check on the state, resources or changes of %(component)s would settle it.",
            component=component,
            callees=", ".join(uncleared),
        )
        return " ".join([doubt, *list(uncleared.values())[:_MOST_CALLEES_TOLD]])
    # Nothing beneath it is to blame, so it is enough that the checks add to what the alerts say.
    behind_an_alert = reachable([component], around.topology.callers) & around.alerting
    found_by_ranker = component == around.outstanding and component not in around.alerting
    # Without the rules, any metric may be the one that alerts.
    new_metric = around.rules and any(_kinds(each) == {Kind.OTHER} for each in unwatched)
    if behind_an_alert or found_by_ranker or new_metric:
        return ""
    return recorded(
        "These checks only restate the symptom: none shows a fault in the state, resources or "
        "changes of %(component)s, and no service that alerts is known to depend on it.",
        component=component,
    )


def _reads_own_state(result: CheckResult) -> bool:
    evidence = result.evidence
    if evidence.probe == "finding":
        return result.definition.get("field") != "logged" and bool(evidence.data.get("own_fault"))
    names = {evidence.probe, f"{evidence.probe}.{result.definition.get('field')}"}
    own = evidence.signal in (Signal.STATE, Signal.CHANGE, Signal.NETWORK)
    return own and not names & _SYMPTOMS


def _is_own_resource(measures: list[Measure]) -> bool:
    return _kinds(measures) - {Kind.OTHER} == {Kind.SATURATION}


def _kinds(measures: list[Measure]) -> set[Kind]:
    return {measure.kind for measure in measures}


def _uncleared_callees(component: str, around: Surroundings) -> Iterator[tuple[str, str]]:
    """Each that shows trouble too or that nothing has read, with what stands in the way."""
    score = around.scores.get(component, 0)
    beneath = reachable([component], around.topology.callees)
    for callee in sorted(beneath, key=lambda name: (-around.scores.get(name, 0), name)):
        outcomes = {
            result.outcome
            for result in around.checks
            if result.evidence.component == callee
            # One sound part of its state does not clear it, but a fault in one accuses it.
            and (result.outcome == Outcome.HOLDS or not _reads_own_state(result))
        }
        healthy = callee in around.healthy
        outranks = around.scores.get(callee, 0) > score and not healthy
        looked_at = healthy or score > 0 or Outcome.FAILS in outcomes
        if callee in around.alerting or outranks or Outcome.HOLDS in outcomes:
            told = recorded("%(callee)s shows trouble too, so no check clears it.", callee=callee)
            yield callee, told
        elif callee in around.topology.callees[component] and not looked_at:
            told = recorded(
                "To clear %(callee)s, a hypothesis about it needs a check that expects errors or "
                "latency in its metrics, its log or its endpoint, and that fails.",
                callee=callee,
            )
            yield callee, told
