"""Stores a finding as the incident's diagnosis, and states its cause as facts."""

from dataclasses import asdict

from aiops.core import clock
from aiops.core.redaction import redact, redact_json
from incidents.facts import store
from incidents.facts.models import FactSnapshot
from incidents.facts.rules import Field, Source
from incidents.investigation.findings import Finding
from incidents.investigation.models import Diagnosis
from incidents.models import Incident

TIER_OF = {
    Diagnosis.Source.RUNBOOK: 1,
    Diagnosis.Source.SIMILAR: 2,
    Diagnosis.Source.AGENT: 3,
    Diagnosis.Source.RANKER: 3,
}


def store_diagnosis(incident: Incident, finding: Finding, *, confirmed: bool) -> Diagnosis:
    """Call it under the incident's lock."""
    facts = store.current(incident.pk)
    # A guess that nothing supports is shown, but not stated as a fact.
    if confirmed or finding.confidence > 0:
        facts = _state_cause(facts, finding, confirmed)
    diagnosis = Diagnosis.objects.create(
        incident=incident,
        created_at=clock.now(),
        source=finding.source,
        tier=TIER_OF.get(finding.source),
        confirmed=confirmed,
        component=str(finding.resource),
        failure_mode=redact(finding.failure_mode),
        summary=redact(finding.summary),
        confidence=finding.confidence,
        reasons=redact_json(finding.reasons),
        labels=finding.labels,
        proposal=finding.proposal,
        reference=finding.reference,
        facts_version=facts.plan_version,
        **asdict(finding.resource),
    )
    diagnosis.decisive_checks.set(finding.checks)
    return diagnosis


def _state_cause(facts: FactSnapshot, finding: Finding, confirmed: bool) -> FactSnapshot:
    cause = {Field.COMPONENT: str(finding.resource), Field.FAILURE_MODE: finding.failure_mode}
    events = store.statements(
        facts,
        {field: redact(value) for field, value in cause.items() if value},
        source=Source.PERSON if finding.source == Diagnosis.Source.PERSON else Source.INVESTIGATION,
        author=finding.reference or finding.source.label,
        explicit=confirmed,
        evidence=tuple(result.evidence_id for result in finding.checks),
    )
    return store.commit(facts, events)
