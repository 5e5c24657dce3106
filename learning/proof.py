"""What an incident may teach. Tier 2, drafts and the golden set all ask here."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet

from aiops.core.models import AuditEntry
from aiops.core.types import JsonObject
from incidents.facts import store
from incidents.facts.fold import Standing
from incidents.facts.rules import Field
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Feedback
from remediation.outcomes import latest_outcome


@dataclass(frozen=True)
class Proof:
    diagnosis: Diagnosis
    # The `Proposal` that ran. None if the fix was made by hand, or for another cause.
    proposal: JsonObject | None


def proof_of(incident: Incident) -> Proof | None:
    """Only if the gates closed the incident, and a person's confirmation of its cause stands."""
    if incident.last_event != Event.VERIFY_PASSED:
        return None
    diagnosis, outcome = confirmed_cause(incident), latest_outcome(incident.pk)
    if not (diagnosis and outcome and outcome.verified):
        return None
    ran = outcome.diagnosis == diagnosis and outcome.proposal.steps
    return Proof(diagnosis, outcome.proposal.model_dump(mode="json") if ran else None)


def confirmed_cause(incident: Incident) -> Diagnosis | None:
    diagnosis = incident.diagnoses.order_by("pk").last()
    return (
        diagnosis if diagnosis and not incident.merged_into_id and verdict_on(diagnosis) else None
    )


def verdict_on(diagnosis: Diagnosis) -> bool | None:
    """Whether a person accepts it. A yes lapses when the incident reopens or is corrected."""
    feedback = Feedback.objects.filter(diagnosis=diagnosis).first()
    if feedback is None or not feedback.accepted:
        return None if feedback is None else False
    lapsed = reopenings(diagnosis.incident_id).filter(at__gt=feedback.at).exists()
    return None if lapsed or is_overruled(diagnosis) else True


def is_overruled(diagnosis: Diagnosis) -> bool:
    """A person has corrected or retracted a fact that it states."""
    facts = store.current(diagnosis.incident_id).state.facts
    stated = [
        (facts[Field.COMPONENT], diagnosis.component),
        (facts[Field.FAILURE_MODE], diagnosis.failure_mode),
    ]
    return any(
        fact.standing is Standing.CONFLICT or fact.value.casefold() != value.casefold()
        for fact, value in stated
        if value and fact.by_person
    )


def reopenings(incident_id: int) -> QuerySet[AuditEntry, datetime]:
    """When the incident relapsed, or a person reopened it."""
    moves = AuditEntry.objects.filter(incident_id=incident_id, kind=AuditEntry.Kind.TRANSITION)
    return moves.filter(before=Status.RESOLVED).order_by("pk").values_list("at", flat=True)
