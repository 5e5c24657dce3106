"""A responder accepts or rejects the cause that was found."""

from django.db import transaction

from aiops.core import audit, clock, jobs
from aiops.core.errors import ConflictError
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Feedback
from learning.similar import reference_to, rule_out


@transaction.atomic
def confirm_cause(
    incident_id: int, *, actor: Actor, note: str = "", diagnosis_id: int | None = None
) -> None:
    _record(lock_for(incident_id, actor), diagnosis_id, actor, note, accepted=True)


@transaction.atomic
def reject_cause(
    incident_id: int, *, actor: Actor, note: str = "", diagnosis_id: int | None = None
) -> None:
    """A waiting plan is void, and the next investigation does not offer this cause again."""
    incident = lock_for(incident_id, actor)
    diagnosis = _record(incident, diagnosis_id, actor, note, accepted=False)
    matches = incident.matches.select_related("entry")
    wrong = [match for match in matches if reference_to(match.entry) == diagnosis.reference]
    rule_out(wrong, f"{actor.name} rejected it.")
    if incident.status == Status.RCA_READY:
        lifecycle.transition(incident_id, Event.RCA_REJECTED, actor=actor, reason=note)
    elif incident.status == Status.REMEDIATING:
        reason = "The cause was rejected while its fix was running."
        lifecycle.transition(incident_id, Event.HUMAN_TOOK_OVER, actor=actor, reason=reason)


def rejected_diagnoses(incident: Incident) -> list[Diagnosis]:
    return list(incident.diagnoses.filter(feedback__accepted=False))


def _record(
    incident: Incident, seen_id: int | None, actor: Actor, note: str, *, accepted: bool
) -> Diagnosis:
    diagnosis = incident.diagnoses.order_by("pk").last()
    if diagnosis is None:
        raise ConflictError(f"No cause has been named for incident #{incident.pk} yet.")
    if seen_id not in (None, diagnosis.pk):
        raise ConflictError("Another cause has been named since; look at that one first.")
    verdict = {"accepted": accepted, "author": actor.name, "note": redact(note), "at": clock.now()}
    Feedback.objects.update_or_create(diagnosis=diagnosis, defaults=verdict)
    word = "confirmed" if accepted else "rejected"
    audit.record(
        audit.Kind.RESPONSE,
        f"cause_{word}",
        actor,
        f"Cause {word}: {diagnosis.summary} {note}".strip(),
        incident_id=incident.pk,
        subject=diagnosis,
    )
    jobs.enqueue(stages.LEARN, incident.pk)
    return diagnosis
