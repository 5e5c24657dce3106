"""Reads an incident into a report, whose size does not depend on the incident's."""

from datetime import datetime
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Coalesce, Left

from aiops.core.bulk import Reading, Rows, Values
from aiops.core.compiled import BY_ID, compiled
from incidents.alerts.models import Alert, AlertStatus
from incidents.context import IncidentContext
from incidents.evidence.models import Evidence
from incidents.evidence.replay import GATES
from incidents.followups.models import FollowUp
from incidents.investigation.models import Diagnosis, Look
from incidents.investigation.models.diagnoses import WITHOUT_SIGHT
from incidents.investigation.notes import notes_of
from incidents.models import Incident
from incidents.states import Severity
from learning.feedback import EVENTS as FEEDBACK_EVENTS
from learning.feedback import feedback_on, last_rejections
from learning.models import CorpusEntry
from learning.proof import is_overruled, proof_of, verdict_on
from learning.reports import content
from learning.reports.charts import charts_of
from learning.reports.content import Content, Item, Some
from learning.reports.timeline import key_events
from remediation.models import ApprovalRequest, Execution, GateResult, Plan, Step

MOST_ALERT_NAMES = 20
MOST_SERVICES = 12
MOST_DIAGNOSES = 50
MOST_READINGS = 20
MOST_FIXES = 10
MOST_FEEDBACK = 50
MOST_REASONS = 10
LONGEST_SYMPTOM = 300

_OURS = "incident_id = %(incident)s"
# The small parts, and which of the rare ones exist.
_OUTLINE = Values(f"""
    SELECT (SELECT min(id + 0) FROM incidents_incident
            WHERE previous_id = %(incident)s) AS recurred_as,
        ARRAY(SELECT name FROM catalog_team team
              JOIN incidents_incident_affected_teams ON team_id = team.id
              WHERE {_OURS} AND team.id <> %(team)s
              ORDER BY name LIMIT {MOST_SERVICES}) AS other_teams,
        EXISTS (SELECT FROM evidence_evidence
                WHERE {_OURS} AND shape = '{Evidence.Shape.CHART}') AS charts,
        EXISTS (SELECT FROM learning_citation WHERE {_OURS}) AS citations,
        EXISTS (SELECT FROM core_auditentry
                WHERE {_OURS} AND event = ANY(%(feedback)s)) AS feedback,
        EXISTS (SELECT FROM followups_followup WHERE {_OURS}) OR EXISTS (
            SELECT FROM incidents_incident WHERE merged_into_id = %(incident)s) AS follow_ups,
        EXISTS (SELECT FROM runbooks_runbookversion WHERE source_{_OURS}) AS drafts
""")
_LOOK = Rows(Look, f"{WITHOUT_SIGHT} WHERE {_OURS} ORDER BY id + 0 DESC LIMIT 1")
_ENTRY = Rows.where(CorpusEntry, f"{_OURS} ORDER BY version DESC LIMIT 1")
# What the cause rests on comes first. The gates' readings are told with the gates.
_READINGS = Values(f"""
    SELECT id, at, probe, coalesce(nullif(error, ''), summary) AS summary, query, decisive, (
        SELECT coalesce(json_agg(made), '[]') FROM (
            SELECT coalesce(definition ->> 'name', '') AS name, outcome, explanation
            FROM evidence_checkresult WHERE evidence_id = reading.id
            ORDER BY id + 0 LIMIT {MOST_REASONS}) made) AS checks
    FROM (
        SELECT *, id = ANY(ARRAY(
            SELECT evidence_id FROM investigation_diagnosis_decisive_checks
            JOIN evidence_checkresult result ON result.id = checkresult_id
            WHERE diagnosis_id = %(diagnosis)s)) AS decisive
        FROM evidence_evidence WHERE {_OURS} AND asked_by <> '{GATES}'
        ORDER BY decisive DESC, id LIMIT {MOST_READINGS}) reading
    ORDER BY decisive DESC, id
""")
_LATEST_PLANS = f"""ANY(ARRAY(
    SELECT id FROM remediation_plan WHERE {_OURS} ORDER BY id + 0 DESC LIMIT {MOST_FIXES}))"""
_PLANS = Rows.where(Plan, f"id = {_LATEST_PLANS} ORDER BY id")
_REQUESTS = Rows.where(ApprovalRequest, f"plan_id = {_LATEST_PLANS}")
_EXECUTIONS = Rows.where(Execution, f"plan_id = {_LATEST_PLANS}")
_STEPS = Rows.where(Step, f"plan_id = {_LATEST_PLANS} ORDER BY position")
_GATES = Rows.where(
    GateResult,
    "execution_id = ANY(ARRAY("
    f"SELECT id FROM remediation_execution WHERE plan_id = {_LATEST_PLANS})) ORDER BY gate",
)
_QUERIES = _OUTLINE, _LOOK, _ENTRY, _READINGS, _PLANS, _REQUESTS, _EXECUTIONS, _STEPS, _GATES


@compiled
def _latest_diagnoses(incident_id: int) -> QuerySet[Diagnosis]:
    its = Diagnosis.objects.filter(incident=incident_id).order_by(BY_ID.desc())
    return its.select_related("feedback", "runbook_match__version__runbook")[:MOST_DIAGNOSES]


def gather(incident: Incident) -> Content:
    """From stored rows alone, and without the words that people wrote into earlier versions."""
    context = IncidentContext.model_validate(incident.context)
    diagnoses = _latest_diagnoses(incident.pk)[::-1]
    for each in diagnoses:
        each.incident = incident
    diagnosis, rejected = diagnoses[-1] if diagnoses else None, last_rejections(diagnoses)
    cause = _cause(diagnosis, rejected) if diagnosis else None
    standing = diagnosis if cause and cause.stands else None
    alerts = _alerts(incident)
    reading = Reading(
        _QUERIES,
        incident=incident.pk,
        team=incident.team_id or 0,
        diagnosis=diagnosis.pk if diagnosis else 0,
        feedback=list(map(str, FEEDBACK_EVENTS)),
    )
    (outline,) = reading.values(_OUTLINE)
    cause_chart, alert_chart = charts_of(incident, standing) if outline["charts"] else (None, None)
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
        recurred_as=outline["recurred_as"],
        other_teams=outline["other_teams"],
        **alerts,
        **_reach(incident, context),
        cause=cause,
        rejected_causes=[
            content.RejectedCause(summary=it.summary, by=it.feedback.author, note=it.feedback.note)
            for it in rejected[-MOST_REASONS:]
        ],
        cause_chart=cause_chart,
        alert_chart=alert_chart,
        documents=_documents(incident) if outline["citations"] else [],
        notes=notes_of(next(iter(reading.rows(_LOOK)), None), diagnosis),
        evidence=_evidence(incident, reading),
        fixes=_fixes(incident, reading),
        feedback=_feedback(incident) if outline["feedback"] else Some(items=[], left_out=0),
        follow_ups=_follow_ups(incident) if outline["follow_ups"] else [],
        knowledge=_knowledge(incident, reading),
        timeline=key_events(incident, alerts["began_at"], context.changes, diagnoses),
    )


@compiled
def _alert_groups(incident_id: int) -> QuerySet[Any, Any]:
    """One row for each name and service, of which even a storm has few."""
    texts = [KT(f"annotations__{key}") for key in ("summary", "description", "message")]
    recovered = Q(status__in=[AlertStatus.RESOLVED, AlertStatus.SUPERSEDED])
    # The names of its columns are also those of properties of an alert.
    alerts: Any = Alert.objects.filter(incident=incident_id)
    return (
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


def _alerts(incident: Incident) -> dict[str, Any]:
    groups = _alert_groups(incident.pk)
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
    return {
        "environment": resource.environment,
        "services": some(services),
        "callers": some(sorted(callers)),
        "impact_reasons": context.impact_reasons,
    }


def _cause(diagnosis: Diagnosis, rejected: list[Diagnosis]) -> content.Cause:
    accepted = verdict_on(diagnosis) if hasattr(diagnosis, "feedback") else None
    stated = diagnosis.component, diagnosis.failure_mode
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


def _evidence(incident: Incident, reading: Reading) -> Some[content.Reading]:
    items = list(map(content.Reading.model_validate, reading.values(_READINGS)))
    return _some(items, MOST_READINGS, incident.evidence.exclude(asked_by=GATES))


def _fixes(incident: Incident, reading: Reading) -> Some[content.Fix]:
    requests = {it.plan_id: it for it in reading.rows(_REQUESTS)}
    executions = {it.plan_id: it for it in reading.rows(_EXECUTIONS)}
    steps, gates = reading.rows_by("plan_id", _STEPS), reading.rows_by("execution_id", _GATES)
    fixes = []
    for plan in reading.rows(_PLANS):
        execution = executions.get(plan.pk)
        tried = gates[execution and execution.pk]
        fixes.append(_fix(plan, requests.get(plan.pk), execution, steps[plan.pk], tried))
    return _some(fixes, MOST_FIXES, incident.plans.all())


def _fix(
    plan: Plan,
    request: ApprovalRequest | None,
    execution: Execution | None,
    steps: list[Step],
    gates: list[GateResult],
) -> content.Fix:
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
            for step in steps
        ],
        gates=[
            content.GateTried(gate=gate.gate, verdict=gate.verdict, explanation=gate.explanation)
            for gate in gates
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


def _knowledge(incident: Incident, reading: Reading) -> content.Knowledge:
    entry = next(iter(reading.rows(_ENTRY)), None)
    drafts = incident.runbook_drafts.select_related("runbook").order_by("pk")[:MOST_REASONS]
    return content.Knowledge(
        remembered=bool(entry and incident.resolved_at),
        proven=bool(entry and entry.proven and proof_of(incident)),
        retired=bool(entry and entry.retired),
        runbooks=list(map(str, drafts)) if reading.values(_OUTLINE)[0]["drafts"] else [],
    )


def _some(items: list[Item], most: int, rows: QuerySet[Any]) -> Some[Item]:
    return Some(items=items, left_out=rows.count() - most if len(items) == most else 0)
