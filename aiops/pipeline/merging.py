"""Makes two incidents one, with a cause that fits it."""

from django.db import transaction

from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.pipeline.diagnoses import store_diagnosis
from incidents import lifecycle
from incidents.alerts import regrouping
from incidents.alerts.describing import Site, describe
from incidents.facts import corrections
from incidents.facts.rules import Field
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import FIXING, Event, Severity, Status
from learning.proof import is_overruled, verdict_on


@transaction.atomic
def merge_by_hand(incident_id: int, into_id: int, *, actor: Actor) -> Incident:
    """Returns the survivor. A fix of it that waits or runs goes on undisturbed."""
    survivor = regrouping.merge(incident_id, into_id, actor=actor)
    if survivor.status in FIXING:
        return survivor
    absorbed = Incident.objects.get(pk=incident_id)
    if Severity(absorbed.severity).rank > Severity(survivor.severity).rank:
        # Someone had lowered the survivor's, before it had these alerts.
        note = recorded("Merged from #%(absorbed)s.", absorbed=incident_id)
        corrections.correct(into_id, Field.SEVERITY, absorbed.severity, actor=actor, note=note)
        survivor.refresh_from_db()
    _take_better_cause(survivor, absorbed)

    reason = recorded("It has taken the alerts of #%(absorbed)s.", absorbed=incident_id)
    if survivor.status == Status.INVESTIGATING:
        return lifecycle.transition(into_id, Event.NEW_ALERT_MERGED, actor=actor, reason=reason)
    unexplained = survivor.diagnoses.exists() and not _confirmed_cause(survivor)
    if survivor.status == Status.ESCALATED and unexplained and not survivor.needs_person:
        # Its guess was made for other alerts than it has now.
        return lifecycle.transition(into_id, Event.HUMAN_RETRIED, actor=actor, reason=reason)
    return survivor


def _take_better_cause(survivor: Incident, absorbed: Incident) -> None:
    """A person's cause outranks a computed one, which an investigation under way finds again."""
    theirs, ours = _confirmed_cause(absorbed), _confirmed_cause(survivor)
    if theirs is None or (ours and (_by_person(ours) or not _by_person(theirs))):
        return
    if survivor.status != Status.ESCALATED and not _by_person(theirs):
        return
    conclusion = Conclusion(
        source=Diagnosis.Source(theirs.source),
        summary=theirs.summary,
        confidence=theirs.confidence,
        resource=theirs.resource,
        failure_mode=theirs.failure_mode,
        reasons=[recorded("Merged from #%(absorbed)s.", absorbed=absorbed.pk), *theirs.reasons],
        labels=theirs.labels,
        proposal=theirs.proposal and theirs.proposal | {"trusted": False},
        reference=theirs.reference,
    )
    store_diagnosis(survivor, conclusion, confirmed=True)
    describe(survivor, Site())


def _confirmed_cause(incident: Incident) -> Diagnosis | None:
    latest = incident.diagnoses.order_by("pk").last()
    if latest is None or (accepted := verdict_on(latest)) is False or is_overruled(latest):
        return None
    return latest if latest.confirmed or accepted else None


def _by_person(diagnosis: Diagnosis) -> bool:
    return diagnosis.source == Diagnosis.Source.PERSON
