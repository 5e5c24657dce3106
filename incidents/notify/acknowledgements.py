"""How an acknowledgement ends: with news, or with the snooze that it was given for."""

from aiops.core.language import recorded
from incidents.notify.escalation import Pager
from incidents.notify.models import Page


def lapse_acknowledgement(pager: Pager, why: str = "") -> None:
    """For the few things that ring again: an earlier acknowledgement does not answer them."""
    if (incident := pager.incident).acknowledged_at:
        summary = why or recorded(
            "There is news since %(acknowledged_by)s acknowledged it.",
            acknowledged_by=incident.acknowledged_by,
        )
        pager.record("acknowledgement_lapsed", summary)
        pager.lapses += 1
        incident.acknowledged_at, incident.acknowledged_by = None, ""
        incident.paged_since_acknowledged, incident.snoozed_until = False, None
        lapsed = ["acknowledged_at", "acknowledged_by", "paged_since_acknowledged", "snoozed_until"]
        incident.save(update_fields=lapsed)


def end_snooze(pager: Pager) -> None:
    incident, text = pager.incident, recorded("The snooze is over.")
    lapse_acknowledgement(pager, text)
    for route in pager.routes_in_charge():
        pager.start(route, Page.Reason.REMINDER, text)
    for user in pager.directory.reachable([*filter(None, [incident.assignee_id])], pager.teams):
        pager.ring_person(user, Page.Reason.REMINDER, text)
