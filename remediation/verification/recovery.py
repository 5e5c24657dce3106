"""The two metric gates: the incident's alerts are quiet, and their values back to normal."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet

from aiops.core import clock
from aiops.core.compiled import compiled
from aiops.core.durations import format_duration
from aiops.core.language import recorded, term
from aiops.core.units import plain
from incidents.alerts.ingest.inspections import inspection_behind
from incidents.alerts.models import Alert, AlertStatus, Inspection
from incidents.alerts.scope import load_source, scope_for
from incidents.evidence.checks import Check, record_check, run_check
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Scope
from incidents.models import Incident
from remediation.models import Execution
from remediation.verification.judgements import Judgement, Verdict, after_the_fix, combine, judged

# Of the alerts that had ended before the fix, this many leading ones are considered.
MOST_ENDED = 20


@dataclass(frozen=True)
class RuleReading:
    alerts: list[Alert]
    # None where they do not come from a rule that a configured Prometheus shows.
    evidence: Evidence | None
    # While the rule's ranges still reach back before the fix, how long they are.
    window: timedelta = timedelta(0)

    def __str__(self) -> str:
        return str(self.alerts[0]) if len(self.alerts) == 1 else self.alerts[0].name


def is_new(incident_id: int, began: datetime) -> Q:
    """The alert came after the fix began, and is no new episode of what was firing already."""
    earlier = Alert.objects.filter(
        Q(incident=incident_id) | Q(ends_at__gte=began),
        source=OuterRef("source"),
        fingerprint=OuterRef("fingerprint"),
        received_at__lt=began,
    )
    return Q(~Exists(earlier), received_at__gte=began)


def _known(incident_id: int, began: datetime) -> QuerySet[Alert]:
    known = Alert.objects.filter(~is_new(incident_id, began), incident=incident_id)
    # A person's report never resolves by itself, so it can show neither recovery nor harm.
    monitored = known.exclude(source__kind=Incident.Origin.MANUAL)
    return monitored.defer("annotations", "links").order_by("starts_at", "pk")


@compiled
def _open_at_the_fix(incident_id: int, began: datetime, leading: list[int]) -> QuerySet[Alert]:
    return _known(incident_id, began).filter(
        Q(status=AlertStatus.FIRING)
        | Q(status=AlertStatus.RESOLVED, ends_at__gte=began)
        | (Q(pk__in=leading) & ~Q(status=AlertStatus.RESOLVED))
    )


def _leading(incident_id: int, began: datetime, leading: list[int]) -> QuerySet[Alert]:
    return _known(incident_id, began).filter(pk__in=leading)


def alerts_to_clear(execution: Execution, foremost: list[Alert]) -> list[Alert]:
    """The latest episode of each. One that had recovered before the fix counts only if all had."""
    for wanted in (_open_at_the_fix, _leading):
        found = wanted(execution.plan.incident_id, execution.created_at, [it.pk for it in foremost])
        if latest := {(alert.source_id, alert.fingerprint): alert for alert in found}:
            for alert in latest.values():
                alert.source = load_source(alert.source_id)
            return list(latest.values())
    return []


def read_rules(execution: Execution, alerts: list[Alert]) -> list[RuleReading]:
    """Each rule is read once, however many alerts it has."""
    by_rule = defaultdict(list)
    for alert in alerts:
        if not alert.source.built_in:
            by_rule[alert.source.prometheus_id, alert.name].append(alert)
    return [_read_rule(execution, theirs) for theirs in by_rule.values()]


def recovered(
    execution: Execution, alerts: list[Alert], rules: list[RuleReading]
) -> list[Judgement]:
    own = (alert for alert in alerts if alert.source.built_in)
    inspections = filter(None, map(inspection_behind, own))
    return [*map(_quiet, rules), *(_inspect(execution, found) for found in inspections)]


def near_baseline(rules: list[RuleReading], tolerance: float) -> Judgement:
    near = [
        _near_baseline(rule, rule.evidence, tolerance)
        for rule in rules
        if rule.evidence and rule.evidence.values.get("recovery") is not None
    ]
    return combine(near, recorded("No rule has a threshold and a healthy hour to compare."))


def _read_rule(execution: Execution, alerts: list[Alert]) -> RuleReading:
    first, *others = ({"alertname": alert.name} | alert.labels for alert in alerts)
    scope = replace(scope_for(execution.plan.incident, alerts[0]), labels=first, siblings=others)
    evidence = after_the_fix(execution, scope).observe("alert_rule", {})
    if evidence.values.get("has_rule") is False and not _has_lost_its_rule(alerts[0], evidence):
        return RuleReading(alerts, None)
    window = timedelta(seconds=evidence.values.get("window") or 0)
    reaches_back = execution.fixed_at and evidence.at < execution.fixed_at + window
    return RuleReading(alerts, evidence, window if reaches_back else timedelta(0))


def _has_lost_its_rule(alert: Alert, evidence: Evidence) -> bool:
    """Deleting a rule resolves its alerts, and is no recovery."""
    if not alert.source.prometheus:
        return False
    earlier = Evidence.objects.filter(incident=alert.incident_id, probe=evidence.probe)
    return evidence.values.get("keeps_rules") or earlier.filter(values__keeps_rules=True).exists()


def _quiet(rule: RuleReading) -> Judgement:
    if rule.evidence is None:
        return _by_its_sender(rule)
    name = recorded("%(alert)s is quiet", alert=rule)
    check = Check(name=name, probe="alert_rule", field="firing", value=False)
    judgement = judged(record_check(check, rule.evidence))
    if judgement.verdict is Verdict.FAILED and len(rule.alerts) > 1:
        judgement = replace(judgement, explanation=rule.evidence.summary)
    return _too_early(judgement, rule) if rule.evidence.values.get("lingering") else judgement


def _by_its_sender(rule: RuleReading) -> Judgement:
    for alert in rule.alerts:
        if alert.status != AlertStatus.RESOLVED:
            reason = recorded(
                "%(alert)s has no rule to read, and is %(status)s.",
                alert=alert,
                status=term(AlertStatus(alert.status)),
            )
            return Judgement(Verdict.UNKNOWN, reason, awaits_news=True)
    reason = recorded("%(alert)s has no rule to read; its sender resolved it.", alert=rule)
    return Judgement(Verdict.SKIPPED, reason)


def _too_early(judgement: Judgement, rule: RuleReading) -> Judgement:
    """What a range remembers of the fault must not undo a good fix."""
    if judgement.verdict is not Verdict.FAILED or not rule.window:
        return judgement
    reason = recorded(
        "The rule of %(alert)s looks back %(window)s, and so still sees the time before the fix.",
        alert=rule,
        window=format_duration(rule.window),
    )
    return Judgement(Verdict.UNKNOWN, reason, judgement.checks, rule.window)


def _inspect(execution: Execution, inspection: Inspection) -> Judgement:
    scope = Scope(inspection.resource, clock.now(), execution.plan.incident.created_at)
    check = Check.model_validate(inspection.definition)
    return judged(run_check(check, after_the_fix(execution, scope)))


def _near_baseline(rule: RuleReading, evidence: Evidence, tolerance: float) -> Judgement:
    check = Check(
        name=recorded(
            "%(alert)s is at %(value)s, and its baseline at %(baseline)s",
            alert=rule,
            value=plain(evidence.values["value"], 4),
            baseline=plain(evidence.values["baseline"], 4),
        ),
        probe="alert_rule",
        field="recovery",
        op=">=",
        value=round(1 - tolerance, 6),
    )
    return _too_early(judged(record_check(check, evidence)), rule)
