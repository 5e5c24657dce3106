"""The best explanation so far. The incident's page, its cards and the API all lead with it."""

from dataclasses import dataclass

from django.db.models import QuerySet, TextChoices
from django.utils.translation import gettext_lazy

from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.language import recorded
from aiops.workflows.investigation.thresholds import Thresholds
from incidents.catalog.resource import Resource
from incidents.facts import store
from incidents.investigation.conclusions import Conclusion
from incidents.investigation.looking import HINTED, LIKELY
from incidents.investigation.models import Diagnosis, Look
from incidents.models import Incident
from incidents.states import SEEKING, Event, Status
from learning.feedback import rejected_diagnoses
from learning.proof import is_overruled, verdict_on

# The id of a diagnosis that is only the look's so far, and is not stored.
PROVISIONAL = 0


class Certainty(TextChoices):
    CONFIRMED = "confirmed", gettext_lazy("Confirmed")
    LIKELY = "likely", gettext_lazy("Likely, not confirmed")
    LEAD = "lead", gettext_lazy("A lead, not confirmed")
    UNKNOWN = "unknown", gettext_lazy("No cause found")
    REJECTED = "rejected", gettext_lazy("Rejected")


@dataclass(frozen=True)
class Headline:
    diagnosis: Diagnosis
    certainty: Certainty
    # The person who has confirmed or rejected it.
    judged_by: str = ""

    @property
    def names_a_cause(self) -> bool:
        return self.certainty not in (Certainty.UNKNOWN, Certainty.REJECTED)

    @property
    def advice(self) -> str:
        return self.diagnosis.advice if self.names_a_cause else ""

    def outdates(self, incident: Incident) -> bool:
        """It came after the incident was handed over for want of a cause."""
        wanting = incident.last_event == Event.RCA_INSUFFICIENT
        return wanting and self.diagnosis.created_at > incident.status_since

    def rest_of(self, reason: str) -> str:
        """A status's reason often repeats the cause, its certainty and the advice."""
        shown = [
            self.diagnosis.summary,
            self.advice,
            recorded("The evidence is not enough to act on."),
        ]
        for said in filter(None, shown):
            reason = reason.replace(f" {said}", "").replace(said, "")
        return reason.strip()


def latest_look(incident: Incident) -> Look | None:
    if look := _latest_look(incident.pk):
        look.incident = incident
    return look


@compiled_first
def _latest_look(incident_id: int) -> QuerySet[Look]:
    return Look.objects.filter(incident=incident_id).defer("sight").order_by(BY_ID.desc())


def wants_advice(incident: Incident) -> bool:
    """Nobody should fix by hand what a plan is fixing, or has fixed."""
    return incident.status not in (Status.REMEDIATING, Status.VERIFYING, Status.RESOLVED)


def headline_of(
    incident: Incident, stored: Diagnosis | None, look: Look | None, *, judged: bool = True
) -> Headline | None:
    """`stored` and `look` are the incident's latest. Not `judged`: no person has had a say."""
    if look and _is_ahead(look, stored, incident) and (seen := _provisional(incident, look)):
        return Headline(seen, _certainty(seen))
    if stored is None:
        return None
    if not judged:
        return Headline(stored, _certainty(stored))
    if (accepted := verdict_on(stored)) is not None:
        certainty = Certainty.CONFIRMED if accepted else Certainty.REJECTED
        return Headline(stored, certainty, stored.feedback.author)
    return Headline(stored, Certainty.REJECTED if is_overruled(stored) else _certainty(stored))


def _is_ahead(look: Look, stored: Diagnosis | None, incident: Incident) -> bool:
    """The investigation that made it has yet to end, and it says something new."""
    if stored is None:
        return True
    same = (stored.component, stored.failure_mode) == (look.component, look.failure_mode)
    return incident.status in SEEKING and look.at >= incident.status_since and not same


def _certainty(diagnosis: Diagnosis) -> Certainty:
    if diagnosis.confirmed:
        return Certainty.CONFIRMED
    if not diagnosis.confidence:
        return Certainty.UNKNOWN
    return Certainty.LIKELY if diagnosis.confidence >= LIKELY else Certainty.LEAD


def _provisional(incident: Incident, look: Look) -> Diagnosis | None:
    """Never confirmed: only the end of the investigation does that."""
    if not look.component:
        return None
    seen = Conclusion(
        Diagnosis.Source.LOOK,
        look.account["summary"],
        LIKELY if look.confirmed else HINTED,
        resource=Resource(service=look.component),
        failure_mode=look.failure_mode,
    )
    facts = store.current(incident.pk).state
    if Thresholds(incident.impact, facts, rejected_diagnoses(incident)).contradiction(seen):
        return None
    return Diagnosis(
        id=PROVISIONAL,
        created_at=look.at,
        source=seen.source,
        tier=1,
        confirmed=False,
        component=look.component,
        failure_mode=look.failure_mode,
        summary=seen.summary,
        advice=look.account["advice"],
        confidence=seen.confidence,
    )
