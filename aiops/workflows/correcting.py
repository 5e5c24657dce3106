"""A responder says what the cause really was, in one step."""

from django.db import transaction

from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.workflows.diagnoses import store_diagnosis
from aiops.workflows.responding import finding_of
from incidents import lifecycle
from incidents.actions import lock_for
from incidents.catalog.models import Host, Service
from incidents.context import IncidentContext
from incidents.evidence.models import CheckResult
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.states import WORKING, Event, Status
from learning import feedback


@transaction.atomic
def correct_cause(
    incident_id: int,
    *,
    actor: Actor,
    summary: str,
    component: str = "",
    failure_mode: str = "",
    diagnosis_id: int | None = None,
) -> Diagnosis:
    """Rejects the cause that stands, and names and confirms another. Work on the old one stops."""
    incident = lock_for(incident_id, actor)
    wrong = feedback.shown_diagnosis(incident, diagnosis_id)
    finding = finding_of(incident, actor, summary, component, failure_mode)
    if (str(finding.resource), finding.failure_mode) != (wrong.component, wrong.failure_mode):
        # What was pinned to show the old cause is no evidence for the new one.
        CheckResult.objects.filter(diagnoses=wrong).update(pinned_by="")
        finding = finding_of(incident, actor, summary, component, failure_mode)
    feedback.record_verdict(wrong, actor, "", accepted=False)
    # The gates go on judging a fix that has been made, whatever it was made for.
    if incident.status in WORKING and incident.status != Status.VERIFYING:
        reason = recorded("The cause was corrected.")
        incident = lifecycle.transition(
            incident_id, Event.HUMAN_TOOK_OVER, actor=actor, reason=reason
        )
    right = store_diagnosis(incident, finding, confirmed=True)
    feedback.record_verdict(right, actor, "", accepted=True)
    told = recorded(
        "Cause corrected: %(new)s It was: %(old)s", new=right.summary, old=wrong.summary
    )
    feedback.audit_verdict(right, "cause_corrected", actor, told)
    return right


def read_correction(incident: Incident, text: str) -> tuple[str, str]:
    """The component and the summary of "payments: its ledger was slow", as typed on a card."""
    name, colon, rest = (part.strip() for part in text.replace("：", ":", 1).partition(":"))
    known = [
        *IncidentContext.model_validate(incident.context).services,
        *Service.objects.filter(name__iexact=name).values_list("name", flat=True),
        *Host.objects.filter(name__iexact=name).values_list("name", flat=True),
    ]
    component = next((each for each in known if each.casefold() == name.casefold()), "")
    return (component, rest) if component and colon else ("", text)
