"""The five gates. No data, NaN or a sample from before the fix is unknown, and never a pass."""

from collections.abc import Iterator

from django.db.models import QuerySet

from aiops.connectors import breaker
from aiops.core.compiled import compiled
from aiops.core.language import recorded
from incidents.alerts.models import AlertStatus
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.catalog.models import Target
from incidents.catalog.resource import Resource
from incidents.catalog.targets import targets_for
from incidents.evidence.checks import Check, judge, run_check
from incidents.evidence.models import Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Signal
from incidents.evidence.replay import GATES
from incidents.models import Incident
from remediation.actions.restart_service import RestartService
from remediation.models import Execution, Gate, PolicySettings, Step
from remediation.planning.builder import scope_of
from remediation.verification import harm, recovery
from remediation.verification.judgements import Judgement, Verdict, after_the_fix, combine, judged

# A log line or a recent change drops out of its check as time passes, whether or not a fix worked.
_OF_THE_PRESENT = (Signal.STATE, Signal.NETWORK, Signal.METRIC, Signal.TRACE)


@breaker.insisting()
def run_gates(execution: Execution, settings: PolicySettings) -> dict[Gate, Judgement]:
    """In order, as far as the first gate that does not let the fix through."""
    tried = {}
    for gate, judgement in _in_order(execution, settings):
        tried[gate] = judgement
        if judgement.blocks:
            break
    return tried


def service_checks(resource: Resource) -> list[Check]:
    """That each of the service's registered processes and workloads is up, and answers."""
    if not resource.service:
        return []
    running = targets_for(resource, RestartService.target_kinds)
    # One that is only there to be posted to need not answer a GET.
    endpoints = [
        target
        for target in targets_for(resource, [Target.Kind.ENDPOINT])
        if target.config.get("path") or not target.config.get("webhook_path")
    ]
    return [check for target in running for check in RestartService().health_checks(target)] + [
        Check(
            name=recorded("%(target)s answers", target=target),
            probe="http",
            args={"target": target.name},
            field="ok",
            value=True,
        )
        for target in endpoints
    ]


def read_health(incident_id: int) -> None:
    incident = Incident.objects.get(pk=incident_id)
    observer = Observer(incident_id, scope_for(incident), asked_by=GATES)
    for check in service_checks(observer.scope.resource):
        observer.observe(check.probe, check.args)


@compiled
def _done(plan_id: int) -> QuerySet[Step]:
    steps = Step.objects.filter(plan=plan_id, state=Step.State.DONE)
    return steps.exclude(kind=Step.Kind.CONDITION)


def _in_order(execution: Execution, settings: PolicySettings) -> Iterator[tuple[Gate, Judgement]]:
    plan = execution.plan
    done = _done(plan.pk)
    results = [Judgement(Verdict.PASSED, step.result) for step in done]
    yield Gate.COMMAND, combine(results, recorded("A person made the fix."))

    leading = leading_alerts(plan.incident, recovery.MOST_ENDED)
    scope = scope_of(plan.incident, plan.diagnosis, alert=next(iter(leading), None))
    observer = after_the_fix(execution, scope)
    wanted = [*plan.checks, *(c for step in done for c in step.checks if c not in plan.checks)]
    checks = [judged(run_check(Check.model_validate(each), observer)) for each in wanted]
    health = combine(checks, recorded("The plan has no health check."))
    yield Gate.HEALTH, health

    alerts = recovery.alerts_to_clear(execution, leading)
    rules = recovery.read_rules(execution, alerts)
    recovered = recovery.recovered(execution, alerts, rules)
    if not plan.proposal.get("verify") and _rests_on_a_report(plan.incident):
        recovered.append(_seen_to_recover(execution, health, observer))
    metric = combine(recovered, recorded("The incident has no alert with a rule."))
    if health.verdict is metric.verdict is Verdict.SKIPPED:
        reason = recorded("With no health check either, nothing shows that the fix worked.")
        metric = Judgement(Verdict.UNKNOWN, f"{metric.explanation} {reason}")
    yield Gate.METRIC, metric

    yield Gate.BASELINE, recovery.near_baseline(rules, settings.baseline_tolerance)
    yield Gate.IMPACT, harm.no_new_harm(execution, alerts, settings)


def _rests_on_a_report(incident: Incident) -> bool:
    """A person reported a fault that no monitor has seen."""
    by_hand = {"source__kind": Incident.Origin.MANUAL}
    report = incident.alerts.filter(**by_hand).order_by("received_at").last()
    if report is None:
        return False
    over = {"status": AlertStatus.RESOLVED, "ends_at__lt": report.received_at}
    return not incident.alerts.exclude(**by_hand).exclude(**over).exists()


def _seen_to_recover(execution: Execution, health: Judgement, observer: Observer) -> Judgement:
    """A check that held during the fault as well says nothing of the fault."""
    plan = execution.plan
    for result in health.checks:
        check, now = Check.model_validate(result.definition), result.evidence
        earlier = Evidence.objects.filter(
            incident=plan.incident_id, probe=now.probe, target=now.target, query=now.query
        )
        if any(judge(check, each)[0] is Outcome.FAILS for each in earlier.defer("data")):
            told = recorded("This failed before, and holds now: %(check)s", check=check)
            return Judgement(Verdict.PASSED, told)
    signs = (
        plan.diagnosis.decisive_checks.filter(
            outcome=Outcome.HOLDS, evidence__signal__in=_OF_THE_PRESENT
        )
        if plan.diagnosis and plan.diagnosis.confirmed
        else []
    )
    for sign in signs:
        check = Check.model_validate(sign.definition)
        evidence = observer.observe(check.probe, check.args)
        if judge(check, evidence)[0] is Outcome.FAILS:
            told = recorded("This sign of the fault is gone: %(check)s", check=check)
            return Judgement(Verdict.PASSED, told)
    reason = recorded(
        "Nothing that was seen to fail has recovered, so nothing shows that the reported fault "
        "is gone. Look for yourself, then resolve the incident."
    )
    return Judgement(Verdict.UNKNOWN, reason, final=not signs)
