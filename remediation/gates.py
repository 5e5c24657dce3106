"""The five gates. No data, NaN or a sample from before the fix is unknown, and never a pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Exists, OuterRef, Q, QuerySet

from aiops.core import clock
from aiops.core.language import recorded, term
from incidents.alerts.inspecting import inspection_behind
from incidents.alerts.models import Alert, AlertStatus, Inspection
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.catalog.topology import load_topology
from incidents.evidence.checks import Check, record_check, run_check
from incidents.evidence.models import CheckResult, Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.evidence.replay import GATES
from incidents.models import Incident
from remediation.decisions import targets_of
from remediation.models import Execution, Gate, GateResult, PolicySettings, Step
from remediation.plans import scope_of, sentence

Verdict = GateResult.Verdict

# The rules of this many alerts are read, the likeliest causes first.
MOST_RULES = 20
# A person's report never resolves by itself, so it can show neither recovery nor harm.
_REPORT = Incident.Origin.MANUAL
_OF_OUTCOME = {
    Outcome.HOLDS: Verdict.PASSED,
    Outcome.FAILS: Verdict.FAILED,
    Outcome.UNKNOWN: Verdict.UNKNOWN,
}
_GRAVEST_FIRST = [Verdict.FAILED, Verdict.UNKNOWN, Verdict.PASSED, Verdict.SKIPPED]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    explanation: str
    checks: list[CheckResult] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.UNKNOWN)


def run_gates(execution: Execution, settings: PolicySettings) -> dict[Gate, Judgement]:
    """In order, as far as the first gate that does not let the fix through."""
    judged = {}
    for gate, judgement in _in_order(execution, settings):
        judged[gate] = judgement
        if judgement.blocks:
            break
    return judged


def combine(parts: Sequence[Judgement], if_none: str) -> Judgement:
    if not parts:
        return Judgement(Verdict.SKIPPED, if_none)
    verdict = min((part.verdict for part in parts), key=_GRAVEST_FIRST.index)
    told = " ".join(sentence(part.explanation) for part in parts if part.verdict is verdict)
    return Judgement(verdict, told, [check for part in parts for check in part.checks])


def _in_order(execution: Execution, settings: PolicySettings) -> Iterator[tuple[Gate, Judgement]]:
    plan = execution.plan
    done = plan.steps.filter(state=Step.State.DONE).exclude(kind=Step.Kind.CONDITION)
    results = [Judgement(Verdict.PASSED, step.result) for step in done]
    yield Gate.COMMAND, combine(results, recorded("A person made the fix."))

    observer = _observer(execution, scope_of(plan.incident, plan.diagnosis))
    wanted = [*plan.checks, *(c for step in done for c in step.checks if c not in plan.checks)]
    checks = [_judged(run_check(Check.model_validate(each), observer)) for each in wanted]
    health = combine(checks, recorded("The plan has no health check."))
    yield Gate.HEALTH, health

    alerts, unread = _alerts_to_clear(execution)
    rules = {alert: _read_rule(execution, alert) for alert in alerts if not alert.source.built_in}
    recovered = [_recovered(alert, evidence) for alert, evidence in rules.items()]
    recovered += [_inspect(execution, found) for found in map(inspection_behind, alerts) if found]
    if unread:
        reason = recorded(
            "Only %(most)d rules are read, and more alerts are still firing, such as %(alert)s.",
            most=MOST_RULES,
            alert=unread[0],
        )
        recovered.append(Judgement(Verdict.UNKNOWN, reason))
    metric = combine(recovered, recorded("The incident has no alert with a rule."))
    if health.verdict is metric.verdict is Verdict.SKIPPED:
        reason = recorded("With no health check either, nothing shows that the fix worked.")
        metric = Judgement(Verdict.UNKNOWN, f"{metric.explanation} {reason}")
    yield Gate.METRIC, metric

    near = [
        _near_baseline(alert, evidence, settings.baseline_tolerance)
        for alert, evidence in rules.items()
        if evidence and evidence.values.get("recovery") is not None
    ]
    yield (
        Gate.BASELINE,
        combine(near, recorded("No rule has a threshold and a healthy hour to compare.")),
    )
    yield Gate.IMPACT, _no_new_harm(execution)


def _observer(execution: Execution, scope: Scope) -> Observer:
    after_the_fix = replace(scope, not_before=execution.fixed_at)
    return Observer(execution.plan.incident_id, after_the_fix, asked_by=GATES)


def _judged(result: CheckResult) -> Judgement:
    told = f"{Check.model_validate(result.definition)}: {result.explanation}"
    return Judgement(_OF_OUTCOME[Outcome(result.outcome)], told, [result])


def _alerts_to_clear(execution: Execution) -> tuple[list[Alert], list[Alert]]:
    """Those whose rules are read, and some of the firing ones for which there is no room.

    One that had ended before the fix was made is no test of it, unless all of them had.
    """
    incident = execution.plan.incident
    leading = leading_alerts(incident, MOST_RULES)
    new = set(_new_alerts(execution).filter(pk__in=[alert.pk for alert in leading]))
    known = [alert for alert in leading if alert not in new and alert.source.kind != _REPORT]
    firing = _telling().filter(~_is_new(execution), incident=incident, status=AlertStatus.FIRING)
    others = firing.exclude(pk__in=[alert.pk for alert in known]).order_by("symptom")
    alerts = [
        alert
        for alert in (*known, *others[: MOST_RULES + 1])
        if alert.status != AlertStatus.RESOLVED
        or (alert.ends_at or alert.last_seen_at) >= execution.created_at
    ] or known
    alerts.sort(key=lambda alert: not alert.firing)
    return alerts[:MOST_RULES], [alert for alert in alerts[MOST_RULES:] if alert.firing]


def _read_rule(execution: Execution, alert: Alert) -> Evidence | None:
    """None where the alert does not come from a rule of a configured Prometheus."""
    named = alert.source.prometheus
    scope = replace(
        scope_for(execution.plan.incident, alert),
        labels={"alertname": alert.name} | alert.labels,
        prometheus=named.name if named else "",
    )
    evidence = _observer(execution, scope).observe("alert_rule", {})
    # A rule that has gone from the source's own Prometheus is unknown, not recovered.
    return None if evidence.values.get("has_rule") is False and not named else evidence


def _recovered(alert: Alert, evidence: Evidence | None) -> Judgement:
    if evidence:
        check = Check(
            name=recorded("%(alert)s is quiet", alert=alert),
            probe="alert_rule",
            field="firing",
            value=False,
        )
        return _judged(record_check(check, evidence))
    if alert.status == AlertStatus.RESOLVED:
        return Judgement(
            Verdict.SKIPPED,
            recorded("%(alert)s has no rule to read; its sender resolved it.", alert=alert),
        )
    return Judgement(
        Verdict.UNKNOWN,
        recorded(
            "%(alert)s has no rule to read, and is %(status)s.",
            alert=alert,
            status=term(AlertStatus(alert.status)),
        ),
    )


def _inspect(execution: Execution, inspection: Inspection) -> Judgement:
    incident = execution.plan.incident
    observer = _observer(execution, Scope(inspection.resource, clock.now(), incident.created_at))
    return _judged(run_check(Check.model_validate(inspection.definition), observer))


def _near_baseline(alert: Alert, evidence: Evidence, tolerance: float) -> Judgement:
    value, baseline = evidence.values["value"], evidence.values["baseline"]
    check = Check(
        name=recorded(
            "%(alert)s is at %(value).4g, and its baseline at %(baseline).4g",
            alert=alert,
            value=value,
            baseline=baseline,
        ),
        probe="alert_rule",
        field="recovery",
        op=">=",
        value=round(1 - tolerance, 6),
    )
    return _judged(record_check(check, evidence))


def _new_alerts(execution: Execution) -> QuerySet[Alert]:
    return _telling().filter(_is_new(execution))


def _is_new(execution: Execution) -> Q:
    """It came after the fix began, and is no new episode of what was firing already."""
    began = execution.created_at
    earlier = Alert.objects.filter(
        Q(incident=execution.plan.incident_id) | Q(ends_at__gte=began),
        source=OuterRef("source"),
        fingerprint=OuterRef("fingerprint"),
        received_at__lt=began,
    )
    return Q(~Exists(earlier), received_at__gte=began)


def _telling() -> QuerySet[Alert]:
    return Alert.objects.filter(muted_by="").exclude(source__kind=_REPORT)


def _no_new_harm(execution: Execution) -> Judgement:
    plan = execution.plan
    if execution.soak_until:
        # A crash between two looks leaves nothing behind but its alert.
        began = execution.soak_until - plan.soak
        if relapse := _telling().filter(incident=plan.incident_id, starts_at__gt=began).first():
            return Judgement(
                Verdict.FAILED, recorded("%(relapse)s fired during the soak.", relapse=relapse)
            )
    targets, topology = targets_of(plan), load_topology(*plan.incident.resource.place)
    touched = [target.resource for target in targets] or [plan.incident.resource]
    services = {resource.service for resource in touched} - {""}
    services = services.union(*map(topology.neighbours, services))
    machines = {name for resource in touched for name in (resource.host, resource.node)} - {""}
    nearby = Q(service__in=services) | Q(host__in=machines) | Q(node__in=machines)
    environments = {resource.environment for resource in touched} - {""}
    nearby &= Q(environment__in=environments) if environments else Q()
    nearby &= Q(starts_at__gte=execution.created_at)
    firing = _new_alerts(execution).filter(status=AlertStatus.FIRING)
    harm = firing.filter(Q(incident=plan.incident_id) | nearby)
    if names := ", ".join(map(str, harm.order_by("pk")[:5])):
        return Judgement(
            Verdict.FAILED, recorded("Firing since the fix began: %(names)s.", names=names)
        )
    return Judgement(Verdict.PASSED, recorded("No new alert is firing here or on a neighbour."))
