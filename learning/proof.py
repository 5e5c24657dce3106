"""What an incident may teach. Tier 2, drafts and the golden set all ask here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, Q, QuerySet

from aiops.audit.models import AuditEntry
from aiops.core.compiled import compiled
from aiops.core.types import JsonObject
from incidents.facts import store
from incidents.facts.fold import Standing
from incidents.facts.models import FactSnapshot
from incidents.facts.rules import Field
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Feedback
from remediation.verification.outcomes import latest_outcome


@dataclass(frozen=True)
class Proof:
    diagnosis: Diagnosis
    # The `Proposal` that ran. None if the fix was made by hand, or for another cause.
    proposal: JsonObject | None


def proof_of(incident: Incident) -> Proof | None:
    """Only if the gates closed the incident, and a person's confirmation of its cause stands."""
    if incident.last_event != Event.VERIFY_PASSED:
        return None
    diagnosis = confirmed_cause(incident)
    outcome = latest_outcome(incident.pk) if diagnosis else None
    if not (diagnosis and outcome and outcome.verified):
        return None
    ran = outcome.diagnosis == diagnosis and outcome.proposal.steps
    return Proof(diagnosis, outcome.proposal.model_dump(mode="json") if ran else None)


def confirmed_cause(incident: Incident) -> Diagnosis | None:
    return confirmed_causes([incident]).get(incident.pk)


def confirmed_causes(incidents: Sequence[Incident]) -> dict[int, Diagnosis]:
    """By the id of each incident that has one."""
    latest = _with_feedback([it.pk for it in incidents if not it.merged_into_id])
    verdicts = _verdicts([diagnosis for diagnosis in latest if hasattr(diagnosis, "feedback")])
    return {diagnosis.incident_id: diagnosis for diagnosis in latest if verdicts.get(diagnosis.pk)}


@compiled
def _with_feedback(incident_ids: list[int]) -> QuerySet[Diagnosis]:
    theirs = Diagnosis.objects.filter(incident__in=incident_ids)
    return theirs.only_current().select_related("feedback")


def verdict_on(diagnosis: Diagnosis) -> bool | None:
    """Whether a person accepts it. A yes lapses when the incident reopens or is corrected."""
    return _verdicts([diagnosis]).get(diagnosis.pk)


@compiled
def _standing(diagnosis_ids: list[int]) -> QuerySet[Feedback, tuple[int, bool]]:
    since = reopenings(OuterRef("diagnosis__incident")).filter(at__gt=OuterRef("at"))
    given = Feedback.objects.filter(Q(accepted=False) | ~Exists(since), diagnosis__in=diagnosis_ids)
    return given.values_list("diagnosis", "accepted")


def _verdicts(diagnoses: list[Diagnosis]) -> dict[int, bool]:
    if not diagnoses:
        return {}
    verdicts = dict(_standing([diagnosis.pk for diagnosis in diagnoses]))
    accepted = [diagnosis for diagnosis in diagnoses if verdicts.get(diagnosis.pk)]
    snapshots = store.current_of_each([diagnosis.incident_id for diagnosis in accepted])
    for diagnosis in accepted:
        if _contradicts(snapshots[diagnosis.incident_id], diagnosis):
            del verdicts[diagnosis.pk]
    return verdicts


def is_overruled(diagnosis: Diagnosis) -> bool:
    """A person has corrected or retracted a fact that it states."""
    return _contradicts(store.current(diagnosis.incident_id), diagnosis)


def _contradicts(snapshot: FactSnapshot, diagnosis: Diagnosis) -> bool:
    facts = snapshot.state.facts
    stated = [
        (facts[Field.COMPONENT], diagnosis.component),
        (facts[Field.FAILURE_MODE], diagnosis.failure_mode),
    ]
    return any(
        fact.standing is Standing.CONFLICT or fact.value.casefold() != value.casefold()
        for fact, value in stated
        if value and fact.by_person
    )


def reopenings(incident_id: int | OuterRef) -> QuerySet[AuditEntry, datetime]:
    """When the incident relapsed, or a person reopened it."""
    moves = AuditEntry.objects.filter(incident_id=incident_id, kind=AuditEntry.Kind.TRANSITION)
    return moves.filter(before=Status.RESOLVED).order_by("pk").values_list("at", flat=True)
