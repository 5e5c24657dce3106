"""Reads an incident into a report, whose size does not depend on the incident's."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Exists, Max, Min, OuterRef, Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, Left

from incidents.alerts.models import AlertStatus
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult
from incidents.evidence.replay import GATES
from incidents.followups.models import FollowUp
from incidents.investigation.models import Diagnosis
from incidents.investigation.notes import notes_of
from incidents.models import Incident
from incidents.states import Severity
from learning.feedback import feedback_on, last_rejections
from learning.proof import is_overruled, proof_of, verdict_on
from learning.reports import content
from learning.reports.charts import charts_of
from learning.reports.content import Content, Item, Some
from learning.reports.timeline import key_events
from remediation.models import Plan

MOST_ALERT_NAMES = 20
MOST_SERVICES = 12
MOST_DIAGNOSES = 50
MOST_READINGS = 20
MOST_FIXES = 10
MOST_FEEDBACK = 50
MOST_REASONS = 10
LONGEST_SYMPTOM = 300


def gather(incident: Incident) -> Content:
    """From stored rows alone, and without the words that people wrote into earlier versions."""
    context = IncidentContext.model_validate(incident.context)
    stored = incident.diagnoses.select_related("feedback").order_by("-pk")
    diagnoses = list(stored[:MOST_DIAGNOSES])[::-1]
    diagnosis, rejected = diagnoses[-1] if diagnoses else None, last_rejections(diagnoses)
    cause = _cause(diagnosis, rejected) if diagnosis else None
    standing = diagnosis if cause and cause.stands else None
    alerts = _alerts(incident)
    cause_chart, alert_chart = charts_of(incident, standing)
    return Content(
        title=incident.title,
        status=incident.status,
        last_event=incident.last_event,
        status_reason=incident.status_reason,
        severity=incident.severity,
        team=str(incident.team or ""),
        impact=incident.impact,
        relapses=incident.relapses,
        opened_at=incident.created_at,
        resolved_at=incident.resolved_at,
        merged_into=incident.merged_into_id,
        previous=incident.previous_id,
        recurred_as=incident.recurrences.order_by("pk").values_list("pk", flat=True).first(),
        **alerts,
        **_reach(incident, context),
        cause=cause,
        rejected_causes=[
            content.RejectedCause(summary=it.summary, by=it.feedback.author, note=it.feedback.note)
            for it in rejected[-MOST_REASONS:]
        ],
        cause_chart=cause_chart,
        alert_chart=alert_chart,
        documents=_documents(incident),
        notes=notes_of(incident.looks.defer("sight").order_by("pk").last(), diagnosis),
        evidence=_evidence(incident, diagnosis),
        fixes=_fixes(incident),
        feedback=_feedback(incident),
        follow_ups=_follow_ups(incident),
        knowledge=_knowledge(incident),
        timeline=key_events(incident, alerts["began_at"], context.changes, diagnoses),
    )


def _alerts(incident: Incident) -> dict[str, Any]:
    """One row for each name and service, of which even a storm has few."""
    texts = [KT(f"annotations__{key}") for key in ("summary", "description", "message")]
    recovered = Q(status__in=[AlertStatus.RESOLVED, AlertStatus.SUPERSEDED])
    # The names of its columns are also those of properties of an alert.
    alerts: Any = incident.alerts
    groups = list(
        alerts.values("name", "service")
        .annotate(
            count=Count("pk"),
            summary=Min(Left(Coalesce(*texts, output_field=TextField()), LONGEST_SYMPTOM)),
            critical=Count("pk", filter=Q(severity=Severity.CRITICAL)),
            firing=Count("pk", filter=Q(status=AlertStatus.FIRING)),
            recovered=Count("pk", filter=recovered),
            start=Min("starts_at"),
            end=Max("ends_at"),
        )
        .order_by("-count", "name", "service")
    )
    items = [
        content.AlertCount(**group | {"summary": group["summary"] or ""})
        for group in groups[:MOST_ALERT_NAMES]
    ]
    began: datetime = min([incident.created_at, *(group["start"] for group in groups)])
    over = groups and all(it["recovered"] == it["count"] and it["end"] for it in groups)
    gravest = sorted(groups, key=lambda it: (not it["critical"], it["start"]))
    said = [incident.description[:LONGEST_SYMPTOM], *(it["summary"] for it in gravest)]
    return {
        "alert_count": sum(group["count"] for group in groups),
        "firing_count": sum(group["firing"] for group in groups),
        "alerts": Some(items=items, left_out=len(groups) - len(items)),
        "began_at": began,
        # A sender's clock may be behind ours.
        "recovered_at": max(began, *(group["end"] for group in groups)) if over else None,
        "symptom": next(filter(None, said), ""),
    }


def _reach(incident: Incident, context: IncidentContext) -> dict[str, Any]:
    def some(names: list[str]) -> Some[str]:
        return Some(items=names[:MOST_SERVICES], left_out=len(names[MOST_SERVICES:]))

    resource = incident.resource
    services = context.services or [*filter(None, [resource.service or resource.host])]
    alerting = set(services)
    callers = {caller for caller, callee in context.calls if callee in alerting} - alerting
    teams = incident.affected_teams.exclude(pk=incident.team_id or 0).order_by("name")
    return {
        "environment": resource.environment,
        "services": some(services),
        "callers": some(sorted(callers)),
        "other_teams": list(teams.values_list("name", flat=True)[:MOST_SERVICES]),
        "impact_reasons": context.impact_reasons,
    }


def _cause(diagnosis: Diagnosis, rejected: list[Diagnosis]) -> content.Cause:
    accepted, stated = verdict_on(diagnosis), (diagnosis.component, diagnosis.failure_mode)
    by_machine = diagnosis.source != Diagnosis.Source.PERSON
    again = by_machine and any((it.component, it.failure_mode) == stated for it in rejected)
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
        overruled=accepted is None and (again or is_overruled(diagnosis)),
    )


def _documents(incident: Incident) -> list[content.CitedDocument]:
    cited = incident.citations.values_list("document", "document__name").order_by("pk")
    return [content.CitedDocument(id=pk, name=name) for pk, name in cited[:MOST_REASONS]]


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
            decisive=reading.decisive,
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
    return _some(items, MOST_READINGS, readings)


def _fixes(incident: Incident) -> Some[content.Fix]:
    plans = incident.plans.select_related("request", "execution").order_by("-pk")
    latest = list(plans.prefetch_related("steps", "execution__gates")[:MOST_FIXES])
    return _some([_fix(plan) for plan in latest[::-1]], MOST_FIXES, plans)


def _fix(plan: Plan) -> content.Fix:
    request, execution = getattr(plan, "request", None), getattr(plan, "execution", None)
    return content.Fix(
        at=plan.created_at,
        started_at=execution and execution.created_at,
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
                purpose=step.approved.get("detail", {}).get("description", ""),
                warnings=step.warnings,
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
    items = [
        content.Entry(at=each.at, actor=each.actor, text=each.summary, event=each.event)
        for each in said.order_by("-pk")[:MOST_FEEDBACK]
    ]
    return _some(items[::-1], MOST_FEEDBACK, said)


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


def _some(items: list[Item], most: int, rows: QuerySet[Any]) -> Some[Item]:
    return Some(items=items, left_out=rows.count() - most if len(items) == most else 0)
