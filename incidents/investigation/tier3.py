"""Tier 3: the ranker's suspects, and an agent that tests hypotheses about them."""

from incidents.context import IncidentContext
from incidents.evidence.observer import Observer
from incidents.investigation.findings import Finding, Passage
from incidents.investigation.models import Diagnosis
from incidents.models import Incident


def investigate(
    incident: Incident,
    observer: Observer,
    *,
    knowledge: list[Passage],
    earlier: list[Finding],
    threshold: float,
) -> Finding | None:
    """None if the agent waits for a person, or if the incident has moved on."""
    candidates = IncidentContext.model_validate(incident.context).candidates
    return Finding(
        source=Diagnosis.Source.RANKER,
        summary=f"Not sure. Suspects: {', '.join(c.name for c in candidates) or 'none'}.",
        confidence=0,
        resource=candidates[0].resource if candidates else incident.resource,
        reasons=[f"{c.name}: {' '.join(c.reasons)}" for c in candidates],
    )
