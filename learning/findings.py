"""What the look had found when an incident's cause was named, and that cause in lasting words."""

from django.db.models import F, QuerySet

from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.language import labelled, recorded_failure_mode
from incidents.catalog.resource import Resource
from incidents.evidence.binding import PLACEHOLDER
from incidents.investigation.look.relations import is_hint
from incidents.investigation.looking import finding_of, look_behind
from incidents.investigation.models import Diagnosis, Look
from learning.models import Feedback
from learning.retargeting import retarget


def telling_look(diagnosis: Diagnosis) -> Look | None:
    """The look behind it, if that found a mechanism which no person has rejected."""
    look = look_behind(diagnosis)
    if look is None or (found := finding_of(look)) is None:
        return None
    latest = _last_verdict(diagnosis.incident_id, look.component, look.failure_mode)
    rejected = latest is not None and not latest.accepted
    return None if rejected or (is_hint(found) and not look.confirmed) else look


@compiled_first
def _last_verdict(incident_id: int, component: str, failure_mode: str) -> QuerySet[Feedback]:
    return Feedback.objects.filter(
        diagnosis__incident=incident_id,
        diagnosis__component=component,
        diagnosis__failure_mode=failure_mode,
    ).order_by((F("diagnosis") + 0).desc())


@compiled_first
def _that_said(incident_id: int, summary: str) -> QuerySet[Diagnosis]:
    return Diagnosis.objects.filter(incident=incident_id, summary=summary).order_by(BY_ID)


def lasting_words(diagnosis: Diagnosis) -> str:
    """A summary that the look or tier 2 wrote has the figures and the times of one day."""
    incident = diagnosis.incident
    # A person who adopts a cause keeps its summary.
    first = _that_said(incident.pk, diagnosis.summary) or diagnosis
    if first.source == Diagnosis.Source.SIMILAR:
        recalled = incident.matches.filter(entry__incident=first.past_incident_id)
        for match in recalled.select_related("entry__diagnosis"):
            if old := match.entry.diagnosis:
                return _moved(match.entry.cause or old.summary, old.resource, diagnosis.resource)
    by_look = incident.looks.filter(account__summary=diagnosis.summary).exists()
    if by_look or first.source in (Diagnosis.Source.LOOK, Diagnosis.Source.SIMILAR):
        return labelled(diagnosis.component, recorded_failure_mode(diagnosis.failure_mode))
    return diagnosis.summary


def _moved(text: str, old: Resource, new: Resource) -> str:
    parts = new.named_parts()
    return PLACEHOLDER.sub(lambda found: parts.get(found[1], found[0]), retarget(text, old, new))
