"""How an acknowledgement ends: with news, or with the snooze that it was given for."""

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM
from incidents.models import Incident
from incidents.notify.audience import reachable
from incidents.notify.escalation import Pager
from incidents.notify.models import Page, Route
from incidents.notify.routing import routes_in_charge


def acknowledgement_round(incident: Incident) -> int:
    """Rises whenever an acknowledgement lapses, so that an old card cannot give a new one."""
    lapses = AuditEntry.objects.filter(incident_id=incident.pk, event="acknowledgement_lapsed")
    return incident.relapses + lapses.count()


def lapse_acknowledgement(incident: Incident, why: str = "") -> None:
    """For the few things that ring again: an earlier acknowledgement does not answer them."""
    if incident.acknowledged_at:
        summary = why or recorded(
            "There is news since %(acknowledged_by)s acknowledged it.",
            acknowledged_by=incident.acknowledged_by,
        )
        trail.record(
            trail.Kind.NOTIFICATION,
            "acknowledgement_lapsed",
            SYSTEM,
            summary,
            incident_id=incident.pk,
        )
        incident.acknowledged_at, incident.acknowledged_by = None, ""
        incident.paged_since_acknowledged, incident.snoozed_until = False, None
        lapsed = ["acknowledged_at", "acknowledged_by", "paged_since_acknowledged", "snoozed_until"]
        incident.save(update_fields=lapsed)


def end_snooze(pager: Pager, routes: list[Route]) -> None:
    incident, text = pager.incident, recorded("The snooze is over.")
    lapse_acknowledgement(incident, text)
    for route in routes_in_charge(incident, routes):
        pager.start(route, Page.Reason.REMINDER, text)
    for user in reachable([incident.assignee_id or 0], incident):
        pager.ring_person(user, Page.Reason.REMINDER, text)
