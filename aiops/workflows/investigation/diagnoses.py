"""Stores a conclusion as the incident's diagnosis, and states its cause as facts."""

from aiops.core import clock, rows
from aiops.core.redaction import redact, redact_json
from incidents.context import IncidentContext
from incidents.facts import store
from incidents.facts.models import FactSnapshot
from incidents.facts.rules import Field, ScopeKind, Source
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event
from runbooks.models import RunbookMatch, RunbookProposal

TIER_OF = {
    Diagnosis.Source.LOOK: 1,
    Diagnosis.Source.RUNBOOK: 1,
    Diagnosis.Source.SIMILAR: 2,
    Diagnosis.Source.AGENT: 3,
    Diagnosis.Source.RANKER: 3,
}


def store_diagnosis(
    incident: Incident,
    conclusion: Conclusion,
    *,
    confirmed: bool,
    facts: FactSnapshot | None = None,
) -> Diagnosis:
    """Call it under the incident's lock, and give the `facts` if they were read under it."""
    facts = facts or store.current(incident.pk)
    if confirmed and _is_second_fault(incident, conclusion, facts):
        store.open_scope(incident, conclusion.summary, ScopeKind.SECOND_FAULT)
        facts = store.current(incident.pk)
    # A guess that nothing supports is shown, but not stated as a fact.
    if confirmed or conclusion.confidence > 0:
        facts = _state_cause(incident, facts, conclusion, confirmed)
    diagnosis = Diagnosis(
        incident=incident,
        created_at=clock.now(),
        source=conclusion.source,
        tier=TIER_OF.get(conclusion.source),
        confirmed=confirmed,
        component=str(conclusion.resource),
        failure_mode=redact(conclusion.failure_mode),
        summary=redact(conclusion.summary),
        advice=redact(conclusion.advice),
        confidence=conclusion.confidence,
        reasons=redact_json(conclusion.reasons),
        labels=conclusion.labels,
        proposal=conclusion.proposal,
        past_incident_id=conclusion.past_incident_id,
        agent_run_id=conclusion.agent_run_id,
        author=conclusion.reference if conclusion.source == Diagnosis.Source.PERSON else "",
        author_user_id=conclusion.author_user_id,
        facts_version=facts.plan_version,
        environment=incident.environment,
        **conclusion.resource.parts(),
    )
    link, checks = Diagnosis.decisive_checks.through, dict.fromkeys(conclusion.checks)
    with rows.together():
        rows.insert([diagnosis])
        rows.insert([link(diagnosis=diagnosis, checkresult=check) for check in checks])
        if matched := conclusion.runbook_version_id:
            rows.insert([RunbookMatch(diagnosis=diagnosis, version_id=matched)])
        if conclusion.proposal and (proposed := conclusion.fix_version_id):
            rows.insert([RunbookProposal(diagnosis=diagnosis, version_id=proposed)])
    return diagnosis


def _is_second_fault(incident: Incident, conclusion: Conclusion, facts: FactSnapshot) -> bool:
    """New alerts have led to another confirmed cause, beside one that nobody has disputed."""
    blamed = facts.state.facts[Field.COMPONENT]
    return (
        incident.last_event == Event.NEW_ALERT_MERGED
        and blamed.value not in ("", str(conclusion.resource))
        and all(event.explicit for event in blamed.because)
    )


def _state_cause(
    incident: Incident, facts: FactSnapshot, conclusion: Conclusion, confirmed: bool
) -> FactSnapshot:
    component = str(conclusion.resource)
    changes = IncidentContext.model_validate(incident.context).changes
    own_changes = sorted((c for c in changes if c.service == component), key=lambda c: c.at)
    cause = {
        Field.COMPONENT: component,
        Field.FAILURE_MODE: conclusion.failure_mode,
        Field.SUSPECTED_CHANGE: own_changes[-1].summary if own_changes else "",
    }
    by_person = conclusion.source == Diagnosis.Source.PERSON
    events = store.statements(
        facts,
        {field: redact(value) for field, value in cause.items() if value},
        source=Source.PERSON if by_person else Source.INVESTIGATION,
        author=conclusion.reference or str(conclusion.source.label),
        explicit=confirmed,
        evidence=tuple(result.evidence_id for result in conclusion.checks),
    )
    # Nobody said that the change is to blame; it only came first.
    inferred = {
        "source": Source.INVESTIGATION,
        "explicit": False,
        "author": "recent changes",
    }
    return store.add(
        facts,
        [e.model_copy(update=inferred) if e.field == Field.SUSPECTED_CHANGE else e for e in events],
    )
