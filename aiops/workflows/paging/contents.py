"""Reads what the cards of a batch of incidents are made from, and only the parts that exist."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from aiops.core.bulk import Reading, Rows, Values
from aiops.core.types import JsonObject
from aiops.workflows.runbook_links import drafts_of, url_of
from incidents.alerts import firing
from incidents.alerts.links import agreed_links, links_of
from incidents.alerts.scope import leading_alerts
from incidents.evidence.models import Outcome
from incidents.facts.fold import State
from incidents.facts.store import LATEST_SNAPSHOTS
from incidents.investigation.conversation import waiting_question
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.models import Diagnosis, Look, Question, Suspect
from incidents.investigation.models.diagnoses import WITHOUT_SIGHT
from incidents.models import Incident
from incidents.notify.models import KnownIssue
from remediation.approvals import pending_request
from remediation.execution.tasks import waiting_tasks
from remediation.models import ApprovalRequest, Execution, GateResult, Plan, Step
from runbooks.models import RunbookVersion

_FEW = 5
_OURS = "incident_id = incident.id"
# The `+ 0` keeps the planner from walking a whole table backwards for an incident that has none.
_OUTLINE = Values(f"""
    SELECT id, (SELECT name FROM catalog_team WHERE id = team_id) AS owner,
        (SELECT max(id + 0) FROM investigation_diagnosis WHERE {_OURS}) AS diagnosis,
        (SELECT max(id + 0) FROM investigation_look WHERE {_OURS}) AS look,
        (SELECT max(id + 0) FROM remediation_plan WHERE {_OURS}) AS plan,
        (SELECT id FROM notify_knownissue WHERE {_OURS} AND ended_at IS NULL) AS known_issue,
        (SELECT count(*) FROM investigation_question
         WHERE {_OURS} AND closed_at IS NULL) AS questions,
        (SELECT count(*) FROM runbooks_runbookversion WHERE source_{_OURS}) AS drafts,
        (SELECT count(*) FROM core_auditentry
         WHERE {_OURS} AND event = 'acknowledgement_lapsed') AS lapses
    FROM incidents_incident incident WHERE id = ANY(%(incidents)s)
""")
# A reading for cards also needs `firing.SUMMARY`.
QUERIES = _OUTLINE, LATEST_SNAPSHOTS

_DIAGNOSES = Rows.where(Diagnosis, "id = ANY(%(diagnosis)s)")
_LOOKS = Rows(Look, f"{WITHOUT_SIGHT} WHERE id = ANY(%(look)s)")
_SUSPECTS = Rows.where(Suspect, "incident_id = ANY(%(incidents)s) ORDER BY rank")
# A finding is the cause's own sentence.
_READINGS = Values(f"""
    SELECT diagnosis_id, result.definition ->> 'name' AS name, evidence.summary
    FROM investigation_diagnosis_decisive_checks
    JOIN evidence_checkresult result ON result.id = checkresult_id
    JOIN evidence_evidence evidence ON evidence.id = evidence_id
    WHERE diagnosis_id = ANY(%(diagnosis)s)
      AND result.outcome = '{Outcome.HOLDS}' AND probe <> '{FindingProbe.name}'
    ORDER BY result.id
""")
_FEEDBACK = Values(
    "SELECT diagnosis_id FROM learning_feedback WHERE diagnosis_id = ANY(%(diagnosis)s)"
)
_RUNBOOKS = Values("""
    SELECT diagnosis_id, number, (SELECT name FROM runbooks_runbook WHERE id = runbook_id)
    FROM runbooks_runbookmatch JOIN runbooks_runbookversion version ON version.id = version_id
    WHERE diagnosis_id = ANY(%(diagnosis)s)
""")
_KNOWN_ISSUES = Rows.where(KnownIssue, "id = ANY(%(known_issue)s)")
_PLANS = Rows.where(Plan, "id = ANY(%(plan)s)")
_OF_PLANS = "plan_id = ANY(%(plan)s)"
_STEPS = Rows.where(Step, f"{_OF_PLANS} ORDER BY position")
_REQUESTS = Values(
    f"SELECT plan_id FROM remediation_approvalrequest WHERE {_OF_PLANS} AND state = 'pending'"
)
_EXECUTIONS = Rows.where(Execution, _OF_PLANS)
_GATES = Rows.where(
    GateResult,
    f"execution_id = ANY(ARRAY(SELECT id FROM remediation_execution WHERE {_OF_PLANS})) "
    "ORDER BY gate",
)
# What to read if an incident of the batch has that part.
_PARTS: dict[str, list[Any]] = {
    "diagnosis": [_DIAGNOSES, _SUSPECTS, _READINGS, _FEEDBACK, _RUNBOOKS],
    "look": [_LOOKS],
    "known_issue": [_KNOWN_ISSUES],
    "plan": [_PLANS, _STEPS, _REQUESTS, _EXECUTIONS, _GATES],
}


@dataclass
class Content:
    incident: Incident
    owner: str
    facts: State
    # How often its acknowledgement has lapsed.
    lapses: int
    alerts: list[JsonObject]
    question: Question | None
    drafts: list[RunbookVersion]
    look: Look | None = None
    known_issue: KnownIssue | None = None

    # The latest, and what belongs to it.
    diagnosis: Diagnosis | None = None
    suspects: list[Suspect] = field(default_factory=list)
    readings: list[tuple[str | None, str]] = field(default_factory=list)
    runbook_url: str = ""
    # A person has given a verdict on it, or has stated a fact.
    judged: bool = False

    # The latest, and what belongs to it.
    plan: Plan | None = None
    steps: list[Step] = field(default_factory=list)
    request: ApprovalRequest | None = None
    tasks: list[Step] = field(default_factory=list)
    execution: Execution | None = None
    gates: list[GateResult] = field(default_factory=list)

    @cached_property
    def links(self) -> dict[str, str]:
        if (agreed := agreed_links(self.alerts)) is not None:
            return agreed
        return links_of(leading_alerts(self.incident, _FEW, symptoms=_FEW * _FEW))


def of(incident: Incident) -> Content:
    reading = Reading([*QUERIES, firing.SUMMARY], incidents=[incident.pk])
    return of_each([incident], reading)[incident.pk]


def of_each(incidents: Sequence[Incident], reading: Reading) -> dict[int, Content]:
    outlines = {row["id"]: row for row in reading.values(_OUTLINE)}
    facts = {it.incident_id: it.state for it in reading.rows(LATEST_SNAPSHOTS)}
    alerts = reading.values_by("incident_id", firing.SUMMARY)
    found = {
        it.pk: Content(
            incident=it,
            owner=outlines[it.pk]["owner"] or "",
            facts=facts.get(it.pk) or State(),
            lapses=outlines[it.pk]["lapses"],
            alerts=alerts[it.pk],
            question=waiting_question(it.pk) if outlines[it.pk]["questions"] else None,
            drafts=drafts_of(it) if outlines[it.pk]["drafts"] else [],
        )
        for it in incidents
    }
    ids = {part: [row[part] for row in outlines.values() if row[part]] for part in _PARTS}
    if queries := [query for part, queries in _PARTS.items() if ids[part] for query in queries]:
        parts = Reading(queries, incidents=list(found), **ids)
        for look in parts.rows(_LOOKS) if ids["look"] else ():
            found[look.incident_id].look = look
        for issue in parts.rows(_KNOWN_ISSUES) if ids["known_issue"] else ():
            found[issue.incident_id].known_issue = issue
        if ids["diagnosis"]:
            _add_diagnoses(found, parts)
        if ids["plan"]:
            _add_plans(found, parts)
    return found


def _add_diagnoses(found: dict[int, Content], parts: Reading) -> None:
    suspects = parts.rows_by("incident_id", _SUSPECTS)
    readings, feedback, runbooks = (
        parts.values_by("diagnosis_id", query) for query in (_READINGS, _FEEDBACK, _RUNBOOKS)
    )
    for diagnosis in parts.rows(_DIAGNOSES):
        content, pk = found[diagnosis.incident_id], diagnosis.pk
        content.diagnosis, content.suspects = diagnosis, suspects[diagnosis.incident_id][:3]
        content.readings = [(row["name"], row["summary"]) for row in readings[pk][:_FEW]]
        for version in runbooks[pk]:
            content.runbook_url = url_of(version["name"], version["number"])
        stated = any(fact.by_person for fact in content.facts.facts.values())
        content.judged = stated or bool(feedback[pk])


def _add_plans(found: dict[int, Content], parts: Reading) -> None:
    steps, executions = parts.rows_by("plan_id", _STEPS), parts.rows_by("plan_id", _EXECUTIONS)
    requests, gates = parts.values_by("plan_id", _REQUESTS), parts.rows_by("execution_id", _GATES)
    for plan in parts.rows(_PLANS):
        content = found[plan.incident_id]
        content.plan, content.steps = plan, steps[plan.pk]
        if requests[plan.pk]:
            content.request = pending_request(plan.incident_id)
        if any(step.state == Step.State.WAITING for step in content.steps):
            content.tasks = waiting_tasks(plan.incident_id)
        for execution in executions[plan.pk]:
            content.execution, content.gates = execution, gates[execution.pk]
