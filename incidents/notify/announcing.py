"""Works out who must be told what about an incident. Nothing here touches the network."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from django.db import transaction
from django.db.models import F

from aiops.connectors.cards import Card
from aiops.core import audit, clock, jobs
from aiops.core.models import AuditEntry
from aiops.core.roles import SYSTEM
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify import outbox
from incidents.notify.climbing import Pager
from incidents.notify.models import Announcement, Climb, Message, Page, Route
from incidents.notify.routing import (
    route_to_a_person,
    routes_in_charge,
    routes_to_tell,
    usable_routes,
)
from incidents.states import Event, Severity, Status

logger = logging.getLogger(__name__)

NO_ROUTE = "No paging route covers it."
ALL_DOWN = "Every channel that could be paged is failing."
# An acknowledged incident whose impact grows by this much is no longer what was acknowledged.
_MUCH_MORE_IMPACT = 0.3
_CORRECTING = ["fact_corrected", Event.RCA_REJECTED]
Reason = Page.Reason


@dataclass(frozen=True)
class Call:
    """The product cannot go on without a person. Each key pages a route once."""

    key: str
    reason: Reason
    text: str
    since: datetime


def announce(incident: Incident, calls: Sequence[Call], draw_card: Callable[[], Card]) -> None:
    """Queue the pages and updates that a locked incident's present state asks for."""
    told, _ = Announcement.objects.get_or_create(incident=incident)
    pager = Pager(incident, clock.now())
    if incident.status == Status.RESOLVED:
        _close(pager, told)
    else:
        if told.pullbacks != incident.pullbacks:
            _forget(told, incident)
        outbox.withdraw_pages(incident, [Reason.CLOSED])
        if incident.acknowledged_at:
            Climb.objects.filter(incident=incident).update(next_at=None)
        routes = usable_routes()
        _page_news(pager, told, routes)
        in_charge = routes_in_charge(incident, routes) if calls else set()
        for route, call in product(in_charge, calls):
            _page_call(pager, told, route, call)
        _ask_for_acknowledgement(pager)
        _pass_on(pager, routes)
        _note_who_was_missed(pager, told, [] if in_charge else calls)
    if incident.messages.exists():
        card = draw_card()
        _send_corrections(pager, told, card)
        outbox.show(incident, card)
    told.save()


@transaction.atomic
def page_next_level(incident_id: int, reason: str) -> None:
    """Page one level higher, acknowledged or not; at the top, page that level again."""
    incident = lifecycle.lock_one(incident_id)
    if incident.status == Status.RESOLVED or incident.origin == Incident.Origin.IMPORT:
        return
    pager, routes = Pager(incident, clock.now()), routes_in_charge(incident, usable_routes())
    if not routes:
        _record_miss(incident, f"{NO_ROUTE} {reason}")
    for route in routes:
        climb, _ = Climb.objects.get_or_create(incident=incident, route=route)
        if not pager.step_up(climb, reason):
            pager.repeat_last(climb, reason)
    _ask_for_acknowledgement(pager)
    jobs.enqueue(stages.ANNOUNCE, incident_id)


def retry_unrouted() -> None:
    """Announce again the incidents that found no route, once there is one for them."""
    if routes := usable_routes():
        for told in Announcement.objects.filter(unreached=NO_ROUTE).select_related("incident"):
            if routes_in_charge(told.incident, routes):
                jobs.enqueue(stages.ANNOUNCE, told.incident_id)


def acknowledgement_round(incident: Incident) -> int:
    """Rises whenever an acknowledgement lapses, so that an old card cannot give a new one."""
    lapses = AuditEntry.objects.filter(incident_id=incident.pk, event="acknowledgement_lapsed")
    return incident.pullbacks + lapses.count()


def _page_news(pager: Pager, told: Announcement, routes: list[Route]) -> None:
    """Page each team once, and again if things have got worse."""
    incident, severity = pager.incident, Severity(pager.incident.severity)
    if severity != Severity.CRITICAL and incident.status in (Status.DETECTED, Status.TRIAGING):
        return
    first, worse = not told.severity, _how_much_worse(incident, told)
    if first or severity.rank > Severity(told.severity).rank:
        told.severity = severity
    if first or worse or not incident.acknowledged_at:
        told.impact = incident.impact

    started = {climb.route for climb in pager.climbs()}
    for route in routes_to_tell(incident, routes):
        if first and incident.acknowledged_at:
            Climb.objects.get_or_create(incident=incident, route=route)
        elif worse:
            pager.start(route, Reason.WORSE, worse)
        elif route not in started:
            text = f"It is back (relapse {incident.pullbacks})." if incident.pullbacks else ""
            pager.start(route, Reason.OPENED, text, skip=_already_paged(incident))


def _how_much_worse(incident: Incident, told: Announcement) -> str:
    if not told.severity:
        return ""
    if Severity(incident.severity).rank > Severity(told.severity).rank:
        return f"It was {told.severity} and is now {incident.severity}."
    if incident.acknowledged_at and incident.impact - told.impact >= _MUCH_MORE_IMPACT:
        return f"Its impact has grown from {told.impact:.2f} to {incident.impact:.2f}."
    return ""


def _already_paged(incident: Incident) -> set[int]:
    """The channels that were woken for this fault, also as an incident merged into this one."""
    levels = Climb.objects.filter(incident=incident, route__levels__number__lte=F("level"))
    channels = set(levels.values_list("route__levels__channels", flat=True))
    if not incident.pullbacks:
        as_bad = Severity.values[Severity(incident.severity).rank :]
        merged = Message.objects.filter(incident__merged_into=incident, shown__severity__in=as_bad)
        channels.update(merged.values_list("channel", flat=True))
    return channels


def _page_call(pager: Pager, told: Announcement, route: Route, call: Call) -> None:
    """Once for each route, so that a call follows the incident to a new owner."""
    if (made := f"{call.key} on route {route.pk}") not in told.calls:
        pager.start(route, call.reason, call.text)
        told.calls.append(made)


def _ask_for_acknowledgement(pager: Pager) -> None:
    """An earlier acknowledgement does not answer a new page."""
    incident = pager.incident
    if incident.acknowledged_at and pager.paged:
        summary = f"There is news since {incident.acknowledged_by} acknowledged it."
        _record(incident, "acknowledgement_lapsed", summary)
        incident.acknowledged_at, incident.acknowledged_by = None, ""
        incident.save(update_fields=["acknowledged_at", "acknowledged_by"])


def _pass_on(pager: Pager, routes: list[Route]) -> None:
    """Go up a level where the wait is over, and at once where the level cannot be reached."""
    incident = pager.incident
    for climb in pager.climbs():
        if climb.next_at is None:
            continue
        if pager.level_is_down(climb):
            text = f"Route {climb.route} could not be reached at level {climb.level}."
            fallback = route_to_a_person(routes, None, Severity(incident.severity))
            untried = fallback not in {other.route for other in pager.climbs()}
            if not pager.step_up(climb, text) and fallback and untried:
                pager.start(fallback, Reason.NEXT_LEVEL, text)
        elif climb.next_at <= pager.now:
            text = f"Nobody on route {climb.route} acknowledged it at level {climb.level}."
            if not pager.step_up(climb, text):
                _record(incident, "levels_exhausted", f"{text} There is no level above.")
                climb.next_at = None
                climb.save()


def _note_who_was_missed(pager: Pager, told: Announcement, unrouted: Sequence[Call]) -> None:
    incident, seen_at = pager.incident, pager.incident.acknowledged_at
    unheard = any(not seen_at or seen_at < call.since for call in unrouted)
    if unheard or (incident.severity == Severity.CRITICAL and not seen_at and not pager.climbs()):
        why = NO_ROUTE
    else:
        why = ALL_DOWN if not seen_at and pager.reaches_nobody() else ""
    if why and why != told.unreached:
        _record_miss(incident, why)
    told.unreached = why


def _send_corrections(pager: Pager, told: Announcement, card: Card) -> None:
    """Tell the channels that were shown what a person has since corrected."""
    entries = AuditEntry.objects.filter(incident_id=pager.incident.pk, event__in=_CORRECTING)
    if (count := entries.count()) == told.corrections:
        return
    told.corrections = count
    for message in pager.incident.messages.filter(shown__isnull=False):
        changes = [
            f"{name} was given as {was}; it is now {card.facts.get(name) or 'not known'}."
            for name, was in Card.model_validate(message.shown).facts.items()
            if was and was != card.facts.get(name)
        ]
        if changes:
            pager.page(message, Reason.CORRECTION, " ".join(changes))


def _close(pager: Pager, told: Announcement) -> None:
    incident = pager.incident
    _forget(told, incident)
    outbox.withdraw_pages(incident, Page.RINGING)
    for message in incident.messages.filter(shown__isnull=False).exclude(shown__phase="closed"):
        if not message.pages.waiting().filter(reason=Reason.CLOSED).exists():
            pager.page(message, Reason.CLOSED, last_step(incident))


def last_step(incident: Incident) -> str:
    """How the incident came to its present state."""
    if incident.merged_into_id:
        return f"Merged into #{incident.merged_into_id}."
    return f"{incident.get_last_event_display()}. {incident.status_reason}".strip()


def _forget(told: Announcement, incident: Incident) -> None:
    """A relapse is news to everybody."""
    Climb.objects.filter(incident=incident).delete()
    told.pullbacks, told.severity, told.unreached = incident.pullbacks, "", ""


def _record_miss(incident: Incident, why: str) -> None:
    logger.warning("Nobody was paged for incident #%d. %s", incident.pk, why)
    _record(incident, "nobody_paged", f"Nobody was paged. {why}")


def _record(incident: Incident, event: str, summary: str) -> None:
    audit.record(audit.Kind.NOTIFICATION, event, SYSTEM, summary, incident_id=incident.pk)
