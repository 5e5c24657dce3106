"""Reads an incident into a report, whose size does not depend on the incident's."""

from collections.abc import Iterable

from django.db.models import Count, Exists, OuterRef

from aiops.audit.models import AuditEntry
from incidents.evidence.models import CheckResult
from incidents.evidence.replay import GATES
from incidents.followups.models import FollowUp
from incidents.history import timeline_of
from incidents.investigation.models import Diagnosis
from incidents.investigation.notes import notes_of
from incidents.models import Incident
from learning.feedback import feedback_on
from learning.proof import proof_of, verdict_on
from learning.reports import content
from learning.reports.content import Content, Some
from remediation.models import Plan

MOST_ALERT_NAMES = 20
MOST_READINGS = 20
MOST_FIXES = 10
MOST_FEEDBACK = 50
MOST_REASONS = 10
# From the start, and as many from the end.
TIMELINE_HALF = 75


def gather(incident: Incident) -> Content:
    diagnosis = incident.diagnoses.current()
    return Content(
        title=incident.title,
        status=incident.status,
        last_event=incident.last_event,
        status_reason=incident.status_reason,
        severity=incident.severity,
        team=str(incident.team or ""),
        impact=round(incident.impact, 2),
        relapses=incident.relapses,
        opened_at=incident.created_at,
        resolved_at=incident.resolved_at,
        alert_count=incident.alerts.count(),
        alerts=_alerts(incident),
        cause=_cause(diagnosis) if diagnosis else None,
        notes=notes_of(incident.looks.defer("sight").order_by("pk").last(), diagnosis),
        evidence=_evidence(incident, diagnosis),
        fixes=_fixes(incident),
        feedback=_feedback(incident),
        follow_ups=_follow_ups(incident),
        knowledge=_knowledge(incident),
        timeline=_timeline(incident),
    )


def _alerts(incident: Incident) -> Some[content.AlertCount]:
    groups = incident.alerts.values("name", "service").annotate(count=Count("pk"))
    largest = groups.order_by("-count", "name", "service")[:MOST_ALERT_NAMES]
    items = [content.AlertCount(**group) for group in largest]
    return Some(items=items, left_out=groups.count() - len(items))


def _cause(diagnosis: Diagnosis) -> content.Cause:
    accepted = verdict_on(diagnosis)
    return content.Cause(
        summary=diagnosis.summary,
        advice=diagnosis.advice,
        component=diagnosis.component,
        failure_mode=diagnosis.failure_mode,
        source=diagnosis.source,
        reference=diagnosis.reference,
        confidence=diagnosis.confidence,
        confirmed=diagnosis.confirmed,
        reasons=diagnosis.reasons[:MOST_REASONS],
        accepted=accepted,
        judged_by="" if accepted is None else diagnosis.feedback.author,
    )


def _evidence(incident: Incident, diagnosis: Diagnosis | None) -> Some[content.Reading]:
    """What the cause rests on comes first. The gates' readings are told with the gates."""
    checks = CheckResult.objects.filter(evidence=OuterRef("pk"))
    readings = incident.evidence.defer("data").exclude(asked_by=GATES)
    decisive = Exists(checks.filter(diagnoses=diagnosis.pk if diagnosis else 0))
    ordered = readings.annotate(decisive=decisive).order_by("-decisive", "pk")
    items = [
        content.Reading(
            id=reading.pk,
            at=reading.at,
            probe=reading.probe,
            summary=reading.error or reading.summary,
            query=reading.query,
            checks=[
                content.CheckMade(
                    name=result.definition.get("name", ""),
                    outcome=result.outcome,
                    explanation=result.explanation,
                )
                for result in sorted(reading.checks.all(), key=lambda c: c.pk)[:MOST_REASONS]
            ],
        )
        for reading in ordered.prefetch_related("checks")[:MOST_READINGS]
    ]
    return Some(items=items, left_out=readings.count() - len(items))


def _fixes(incident: Incident) -> Some[content.Fix]:
    plans = incident.plans.select_related("request", "execution").order_by("-pk")
    latest = list(plans.prefetch_related("steps", "execution__gates")[:MOST_FIXES])
    return Some(items=[_fix(plan) for plan in latest[::-1]], left_out=plans.count() - len(latest))


def _fix(plan: Plan) -> content.Fix:
    request, execution = getattr(plan, "request", None), getattr(plan, "execution", None)
    return content.Fix(
        at=plan.created_at,
        summary=plan.summary,
        approval=request.state if request else "",
        decided_by=request.decided_by if request else "",
        state=execution.state if execution else "",
        unattended=bool(execution and execution.unattended),
        reason=getattr(execution or request, "reason", ""),
        steps=[
            content.StepTaken(
                change=step.change,
                state=step.state,
                result=f"{step.result} {step.undo_result}".strip(),
            )
            for step in plan.steps.all()
        ],
        gates=[
            content.GateTried(gate=gate.gate, verdict=gate.verdict, explanation=gate.explanation)
            for gate in (execution.gates.all() if execution else [])
        ],
    )


def _feedback(incident: Incident) -> Some[content.Entry]:
    said = feedback_on(incident.pk)
    items = _entries(said.order_by("-pk")[:MOST_FEEDBACK])[::-1]
    return Some(items=items, left_out=said.count() - len(items))


def _follow_ups(incident: Incident) -> list[content.ActionItem]:
    return [
        content.ActionItem(
            title=item.title,
            owner=str(item.owner or "?"),
            due_on=item.due_on,
            done=item.done_at is not None,
            ticket_key=item.ticket_key,
            ticket_url=item.ticket_url,
        )
        for item in FollowUp.objects.of(incident.pk).select_related("owner")
    ]


def _knowledge(incident: Incident) -> content.Knowledge:
    entry = incident.corpus_entries.order_by("version").last()
    drafts = incident.runbook_drafts.select_related("runbook").order_by("pk")
    return content.Knowledge(
        remembered=bool(entry and incident.resolved_at),
        proven=bool(entry and entry.proven and proof_of(incident)),
        retired=bool(entry and entry.retired),
        runbooks=[str(version) for version in drafts[:MOST_REASONS]],
    )


def _timeline(incident: Incident) -> Some[content.Entry]:
    entries = timeline_of(incident.pk)
    entries = entries.exclude(kind=AuditEntry.Kind.MODEL_CALL).only("at", "actor", "summary")
    ends = {*entries.order_by("pk")[:TIMELINE_HALF], *entries.order_by("-pk")[:TIMELINE_HALF]}
    items = _entries(sorted(ends, key=lambda entry: entry.pk))
    return Some(items=items, left_out=entries.count() - len(items))


def _entries(entries: Iterable[AuditEntry]) -> list[content.Entry]:
    return [content.Entry(at=each.at, actor=each.actor, text=each.summary) for each in entries]
