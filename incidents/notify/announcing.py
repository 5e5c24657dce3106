"""Works out who must be told what about an incident. Nothing here touches the network."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from django.db import transaction

from aiops.connectors.cards import Card
from aiops.core import audit, clock, jobs
from aiops.core.models import AuditEntry
from aiops.core.roles import SYSTEM
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify import outbox
from incidents.notify.climbing import Pager
from incidents.notify.models import Announcement, Climb, Message, Page, Route
from incidents.notify.routing import route_for, route_to_a_person, usable_routes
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
    """The product cannot go on without a person. Each key pages once."""

    key: str
    reason: Reason
    text: str


def announce(incident: Incident, card: Card, calls: Sequence[Call]) -> None:
    """Queue the pages and updates that a locked incident's present state asks for."""
    told, _ = Announcement.objects.get_or_create(incident=incident)
    pager = Pager(incident, clock.now())
    _send_corrections(pager, told, card)
    if incident.status == Status.RESOLVED:
        _close(pager, told)
    else:
        if told.pullbacks != incident.pullbacks:
            _forget(told, incident)
        if incident.acknowledged_at:
            Climb.objects.filter(incident=incident).update(next_at=None)
        routes = usable_routes()
        _page_news(pager, told, routes)
        for call in calls:
            _page_call(pager, told, routes, call)
        _ask_for_acknowledgement(pager)
        _pass_on(pager, told, routes)
    told.save()


@transaction.atomic
def page_next_level(incident_id: int, reason: str) -> None:
    """Page one level higher, acknowledged or not; at the top, page that level again."""
    incident = lifecycle.lock_one(incident_id)
    if incident.status == Status.RESOLVED:
        return
    told, _ = Announcement.objects.get_or_create(incident=incident)
    pager = Pager(incident, clock.now())
    for route in _routes_in_charge(incident, told, usable_routes()):
        climb, _ = Climb.objects.get_or_create(incident=incident, route=route)
        if not pager.step_up(climb, reason):
            pager.repeat_last(climb, reason)
    _ask_for_acknowledgement(pager)
    told.save()
    jobs.enqueue(stages.ANNOUNCE, incident_id)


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

    wanted = {route_for(routes, team, severity) for team in _teams(incident)} - {None}
    started = {climb.route for climb in pager.climbs()}
    if not wanted and not started and severity == Severity.CRITICAL:
        _set_unreached(incident, told, "" if incident.acknowledged_at else NO_ROUTE)
    for route in filter(None, wanted):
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
    as_bad = [other for other in Severity if other.rank >= Severity(incident.severity).rank]
    merged = Message.objects.filter(incident__merged_into=incident, shown__severity__in=as_bad)
    reached = Climb.objects.filter(incident=incident, level__gt=0)
    return {
        *(() if incident.pullbacks else merged.values_list("channel", flat=True)),
        *(
            channel
            for climb in reached
            for channel in climb.route.levels.filter(number__lte=climb.level).values_list(
                "channels", flat=True
            )
        ),
    }


def _page_call(pager: Pager, told: Announcement, routes: list[Route], call: Call) -> None:
    if call.key not in told.calls:
        for route in _routes_in_charge(pager.incident, told, routes):
            pager.start(route, call.reason, call.text)
        told.calls.append(call.key)


def _routes_in_charge(incident: Incident, told: Announcement, routes: list[Route]) -> set[Route]:
    """The owner's route, or else the affected teams'. Finding none is recorded."""
    severity = Severity(incident.severity)
    for teams in ([incident.team_id] if incident.team_id else [], _teams(incident)):
        if found := set(filter(None, (route_to_a_person(routes, t, severity) for t in teams))):
            return found
    _set_unreached(incident, told, NO_ROUTE)
    return set()


def _teams(incident: Incident) -> list[int | None]:
    affected = incident.affected_teams.values_list("pk", flat=True)
    return list({incident.team_id, *affected} - {None}) or [None]


def _ask_for_acknowledgement(pager: Pager) -> None:
    """An earlier acknowledgement does not answer a new page."""
    incident = pager.incident
    if incident.acknowledged_at and any(why != Reason.CORRECTION for _, why in pager.paged):
        summary = f"There is news since {incident.acknowledged_by} acknowledged it."
        _record(incident, "acknowledgement_lapsed", summary)
        incident.acknowledged_at, incident.acknowledged_by = None, ""
        incident.save(update_fields=["acknowledged_at", "acknowledged_by"])


def _pass_on(pager: Pager, told: Announcement, routes: list[Route]) -> None:
    """Go up a level where the wait is over, and at once where the level cannot be reached."""
    incident = pager.incident
    for climb in (climb for climb in pager.climbs() if climb.next_at):
        if pager.level_is_down(climb):
            text = f"{climb.route} could not be reached at level {climb.level}."
            fallback = route_to_a_person(routes, None, Severity(incident.severity))
            untried = fallback not in {other.route for other in pager.climbs()}
            if not pager.step_up(climb, text) and fallback and untried:
                pager.start(fallback, Reason.NEXT_LEVEL, text)
        elif climb.next_at and climb.next_at <= pager.now:
            text = f"Nobody on {climb.route} acknowledged it at level {climb.level}."
            if not pager.step_up(climb, text):
                _record(incident, "levels_exhausted", f"{text} There is no level above.")
                climb.next_at = None
                climb.save()

    climbing = [climb for climb in pager.climbs() if climb.next_at]
    if climbing and all(map(pager.level_is_down, climbing)):
        _set_unreached(incident, told, ALL_DOWN)
    elif climbing or told.unreached == ALL_DOWN or _answered(incident):
        told.unreached = ""


def _answered(incident: Incident) -> bool:
    return bool(incident.acknowledged_at and incident.acknowledged_at >= incident.status_since)


def _send_corrections(pager: Pager, told: Announcement, card: Card) -> None:
    """Tell the channels that were shown what a person has since corrected."""
    entries = AuditEntry.objects.filter(incident_id=pager.incident.pk, event__in=_CORRECTING)
    if (count := entries.count()) == told.corrections:
        return
    told.corrections = count
    for message in pager.incident.messages.filter(shown__isnull=False):
        changes = [
            f"{name} was given as {was}; it is {card.facts.get(name) or 'not known'}."
            for name, was in Card.model_validate(message.shown).facts.items()
            if was and was != card.facts.get(name)
        ]
        if changes:
            pager.page(message, Reason.CORRECTION, " ".join(changes))


def _close(pager: Pager, told: Announcement) -> None:
    incident = pager.incident
    _forget(told, incident)
    outbox.withdraw_pages(incident)
    for message in incident.messages.filter(shown__isnull=False).exclude(shown__phase="closed"):
        if not message.pages.waiting().filter(reason=Reason.CLOSED).exists():
            pager.page(message, Reason.CLOSED, closing_words(incident))


def closing_words(incident: Incident) -> str:
    if incident.merged_into_id:
        return f"Merged into #{incident.merged_into_id}."
    return f"{incident.get_last_event_display() or 'Resolved'}. {incident.status_reason}".strip()


def _forget(told: Announcement, incident: Incident) -> None:
    """A relapse is news to everybody."""
    Climb.objects.filter(incident=incident).delete()
    told.pullbacks, told.severity, told.unreached = incident.pullbacks, "", ""


def _set_unreached(incident: Incident, told: Announcement, why: str) -> None:
    if why and why != told.unreached:
        logger.error("Nobody was paged for incident #%d. %s", incident.pk, why)
        _record(incident, "nobody_paged", f"Nobody was paged. {why}")
    told.unreached = why


def _record(incident: Incident, event: str, summary: str) -> None:
    audit.record(audit.Kind.NOTIFICATION, event, SYSTEM, summary, incident_id=incident.pk)
