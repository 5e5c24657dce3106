"""What people say of a cause or a fix."""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.errors import ConflictError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import Event, Status
from learning.models import Feedback, Match
from learning.proof import is_overruled
from learning.similar import reinstate, rule_out

# The events of the audit log that are feedback.
EVENTS = (
    "cause_confirmed",
    "cause_rejected",
    "cause_corrected",
    "fact_corrected",
    "approval_denied",
    Event.HUMAN_FIXED,
    Event.HUMAN_RESOLVED,
)


@transaction.atomic
def confirm_cause(
    incident_id: int, *, actor: Actor, note: str = "", diagnosis_id: int | None = None
) -> None:
    diagnosis = shown_diagnosis(lock_for(incident_id, actor), diagnosis_id)
    if is_overruled(diagnosis):
        raise ConflictError(_("A person has corrected a fact of this cause. Correct the cause."))
    record_verdict(diagnosis, actor, note, accepted=True)
    summary = recorded("Cause confirmed: %(cause)s", cause=diagnosis.summary)
    audit_verdict(diagnosis, "cause_confirmed", actor, f"{summary} {note}")


@transaction.atomic
def reject_cause(
    incident_id: int, *, actor: Actor, note: str = "", diagnosis_id: int | None = None
) -> None:
    """A waiting plan is void, and the next investigation does not offer this cause again."""
    incident = lock_for(incident_id, actor)
    diagnosis = shown_diagnosis(incident, diagnosis_id)
    record_verdict(diagnosis, actor, note, accepted=False)
    summary = recorded("Cause rejected: %(cause)s", cause=diagnosis.summary)
    audit_verdict(diagnosis, "cause_rejected", actor, f"{summary} {note}")
    if incident.status == Status.RCA_READY:
        lifecycle.transition(incident_id, Event.RCA_REJECTED, actor=actor, reason=note)
    elif incident.status == Status.REMEDIATING:
        reason = recorded("The cause was rejected while its fix was running.")
        lifecycle.transition(incident_id, Event.HUMAN_TOOK_OVER, actor=actor, reason=reason)


def rejected_diagnoses(incident: Incident) -> list[Diagnosis]:
    judged = incident.diagnoses.exclude(feedback=None).select_related("feedback").order_by("pk")
    return last_rejections(judged)


def last_rejections(diagnoses: Iterable[Diagnosis]) -> list[Diagnosis]:
    """Of diagnoses in their order, without those that a person only put in other words."""
    judged = [each for each in diagnoses if hasattr(each, "feedback")]
    last_word = {(each.component, each.failure_mode): each for each in judged}
    return [diagnosis for diagnosis in last_word.values() if not diagnosis.feedback.accepted]


def feedback_on(incident_id: int) -> QuerySet[AuditEntry]:
    """Verdicts, corrections, why a fix was denied, and what people concluded."""
    return AuditEntry.objects.filter(incident_id=incident_id, event__in=EVENTS)


def shown_diagnosis(incident: Incident, seen_id: int | None) -> Diagnosis:
    """The latest, which must be the one that the person was looking at."""
    diagnosis = incident.diagnoses.current()
    if diagnosis is None:
        raise ConflictError(
            _("No cause has been named for incident #%(id)d yet.") % {"id": incident.pk}
        )
    if seen_id not in (None, diagnosis.pk):
        raise ConflictError(_("Another cause has been named since; look at that one first."))
    return diagnosis


def record_verdict(diagnosis: Diagnosis, actor: Actor, note: str, *, accepted: bool) -> None:
    """Call it under the incident's lock. The past incident that was matched answers for it."""
    verdict = {"accepted": accepted, "author": actor.name, "note": redact(note), "at": clock.now()}
    Feedback.objects.update_or_create(diagnosis=diagnosis, defaults=verdict)
    matches = Match.objects.filter(incident=diagnosis.incident_id).select_related("entry")
    sources = list(matches.filter(entry__incident=diagnosis.past_incident_id))
    if accepted:
        reinstate(sources, recorded("%(name)s confirmed it.", name=actor.name))
    else:
        rule_out(sources, recorded("%(name)s rejected it.", name=actor.name))
    queue.enqueue(stages.LEARN, diagnosis.incident_id)
    queue.enqueue(stages.ANNOUNCE, diagnosis.incident_id)


def audit_verdict(diagnosis: Diagnosis, event: str, actor: Actor, summary: str) -> None:
    trail.record(
        trail.Kind.RESPONSE,
        event,
        actor,
        summary.strip(),
        incident_id=diagnosis.incident_id,
        subject=diagnosis,
    )
