"""Works out who must be told what about an incident. Nothing here touches the network."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from django.db import transaction
from django.db.models import F
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from aiops.connectors.cards import Card
from aiops.core import audit, clock, jobs
from aiops.core.language import in_language, recorded, term
from aiops.core.models import AuditEntry
from aiops.core.roles import SYSTEM
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify import outbox
from incidents.notify.climbing import Pager
from incidents.notify.corrections import send_corrections
from incidents.notify.models import Announcement, Climb, Message, Page, Route
from incidents.notify.routing import (
    route_to_a_person,
    routes_in_charge,
    routes_to_tell,
    usable_routes,
)
from incidents.states import Severity, Status

logger = logging.getLogger(__name__)

# Stored as they stand here, and translated where they are shown.
NO_ROUTE = gettext_noop("No paging route covers it.")
ALL_DOWN = gettext_noop("Every channel that could be paged is failing.")
# An acknowledged incident whose impact grows by this much is no longer what was acknowledged.
_MUCH_MORE_IMPACT = 0.3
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
    told, _created = Announcement.objects.get_or_create(incident=incident)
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
        cards = _cards(incident, draw_card)
        send_corrections(pager, told, cards)
        outbox.show(incident, cards)
    told.save()


@transaction.atomic
def page_next_level(incident_id: int, reason: str) -> None:
    """Page one level higher, acknowledged or not; at the top, page that level again."""
    incident = lifecycle.lock_one(incident_id)
    if incident.status == Status.RESOLVED or incident.origin == Incident.Origin.IMPORT:
        return
    pager, routes = Pager(incident, clock.now()), routes_in_charge(incident, usable_routes())
    if not routes:
        _record_miss(incident, f"{recorded(NO_ROUTE)} {reason}")
    for route in routes:
        climb, _created = Climb.objects.get_or_create(incident=incident, route=route)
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


def _cards(incident: Incident, draw_card: Callable[[], Card]) -> dict[int, Card]:
    """Each message's card, in its channel's language."""
    languages = dict(incident.messages.values_list("pk", "channel__language"))
    drawn = {}
    for language in set(languages.values()):
        with in_language(language):
            drawn[language] = draw_card()
    return {pk: drawn[language] for pk, language in languages.items()}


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
            text = (
                recorded("It is back (relapse %(pullbacks)s).", pullbacks=incident.pullbacks)
                if incident.pullbacks
                else ""
            )
            pager.start(route, Reason.OPENED, text, skip=_already_paged(incident))


def _how_much_worse(incident: Incident, told: Announcement) -> str:
    if not told.severity:
        return ""
    if Severity(incident.severity).rank > Severity(told.severity).rank:
        return recorded(
            "It was %(old)s and is now %(new)s.",
            old=term(Severity(told.severity)),
            new=term(Severity(incident.severity)),
        )
    if incident.acknowledged_at and incident.impact - told.impact >= _MUCH_MORE_IMPACT:
        return recorded(
            "Its impact has grown from %(impact).2f to %(now).2f.",
            impact=told.impact,
            now=incident.impact,
        )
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
        summary = recorded(
            "There is news since %(acknowledged_by)s acknowledged it.",
            acknowledged_by=incident.acknowledged_by,
        )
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
            text = recorded(
                "Route %(route)s could not be reached at level %(level)s.",
                route=climb.route,
                level=climb.level,
            )
            fallback = route_to_a_person(routes, None, Severity(incident.severity))
            untried = fallback not in {other.route for other in pager.climbs()}
            if not pager.step_up(climb, text) and fallback and untried:
                pager.start(fallback, Reason.NEXT_LEVEL, text)
        elif climb.next_at <= pager.now:
            text = recorded(
                "Nobody on route %(route)s acknowledged it at level %(level)s.",
                route=climb.route,
                level=climb.level,
            )
            if not pager.step_up(climb, text):
                _record(
                    incident,
                    "levels_exhausted",
                    recorded("%(text)s There is no level above.", text=text),
                )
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
        _record_miss(incident, recorded(why))
    told.unreached = why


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
        return _("Merged into #%(incident)s.") % {"incident": incident.merged_into_id}
    return (
        _("%(first)s. %(rest)s")
        % {"first": incident.get_last_event_display(), "rest": incident.status_reason}
    ).strip()


def _forget(told: Announcement, incident: Incident) -> None:
    """A relapse is news to everybody."""
    Climb.objects.filter(incident=incident).delete()
    told.pullbacks, told.severity, told.unreached = incident.pullbacks, "", ""


def _record_miss(incident: Incident, why: str) -> None:
    logger.warning("Nobody was paged for incident #%d. %s", incident.pk, why)
    _record(incident, "nobody_paged", recorded("Nobody was paged. %(why)s", why=why))


def _record(incident: Incident, event: str, summary: str) -> None:
    audit.record(audit.Kind.NOTIFICATION, event, SYSTEM, summary, incident_id=incident.pk)
