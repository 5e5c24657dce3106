"""Works out who must be told what about an incident. Nothing here touches the network."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from aiops.connectors.cards import Card, Phase
from aiops.core import clock
from aiops.core.language import in_language, recorded, term
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify import outbox
from incidents.notify.acknowledgements import end_snooze, lapse_acknowledgement
from incidents.notify.corrections import send_corrections, send_first_cause
from incidents.notify.escalation import Pager
from incidents.notify.firing import Firing
from incidents.notify.holding import Holds
from incidents.notify.models import Announcement, Escalation, Page, Route
from incidents.notify.rounds import Round, paging
from incidents.notify.routing import (
    is_superseded,
    route_to_a_person,
    routes_in_charge,
    routes_to_tell,
    usable_routes,
)
from incidents.states import GATHERING, Event, Severity, Status

logger = logging.getLogger(__name__)

# Stored as they stand here, and translated where they are shown.
NO_ROUTE = gettext_noop("No paging route covers it.")
ALL_DOWN = gettext_noop("Every channel that could be paged is failing.")
NOBODY_ON_CALL = gettext_noop("Nobody who can be paged is on call.")
_MOST_SYMPTOMS = 1000
Reason = Page.Reason


@dataclass(frozen=True)
class Call:
    """The product cannot go on without a person. Each key is told to a route once."""

    key: str
    reason: Reason
    text: str
    since: datetime
    # It rings those who have rung already. Any other call only updates their page.
    rings_again: bool = False
    # For a decision: when it rings after all, if nothing shows that it was seen.
    unseen_at: datetime | None = None


def announce(
    round: Round,
    calls: Mapping[int, Sequence[Call]],
    firing: Mapping[int, Firing],
    draw_card: Callable[[Pager], Card],
) -> None:
    """Queue the pages and updates that each incident's present state asks for."""
    holds, behind = Holds(round), set()
    for pager in round.pagers:
        pk = pager.incident.pk
        if pager.told.pk is None:
            round.changes.add(pager.told)
        if pager.incident.status == Status.RESOLVED:
            _close(pager)
        else:
            _page_open_incident(pager, holds, calls[pk], firing[pk])
        cards = _cards(pager, draw_card)
        send_corrections(pager, cards)
        send_first_cause(pager, cards)
        behind |= outbox.show(pager, cards)
    for channel in sorted(behind):
        round.changes.add(outbox.DELIVER.job(channel, round.now))
    round.changes.save()


@transaction.atomic
def page_next_level(incident_id: int, reason: str) -> None:
    """Page one level higher, acknowledged or not; at the top, page that level again."""
    incident = lifecycle.lock_one(incident_id)
    if incident.status == Status.RESOLVED or incident.origin == Incident.Origin.IMPORT:
        return
    with paging(incident) as pager:
        if not (routes := pager.routes_in_charge()):
            _record_miss(pager, f"{recorded(NO_ROUTE)} {reason}")
        for escalation in map(pager.escalation_on, routes):
            if not pager.step_up(escalation, reason):
                pager.repeat_level(escalation, Reason.NEXT_LEVEL, reason)
            lapse_acknowledgement(pager)
        pager.announce_at(pager.now)


def review() -> None:
    """Announce again the incidents whose silence may have ended, or that now have a route."""
    silenced = Announcement.objects.filter(silenced=True).values_list("incident", flat=True)
    queue.enqueue_all(stages.ANNOUNCE.job(pk, clock.now()) for pk in silenced)
    if routes := usable_routes():
        unrouted = Announcement.objects.filter(unreached=NO_ROUTE).values("incident")
        for incident in Incident.objects.filter(pk__in=unrouted).prefetch_related("affected_teams"):
            if routes_in_charge(incident, routes, [it.pk for it in incident.affected_teams.all()]):
                queue.enqueue(stages.ANNOUNCE, incident.pk)


def _cards(pager: Pager, draw_card: Callable[[Pager], Card]) -> dict[int, Card]:
    """Each channel's card, in its language."""
    languages = {pk: message.channel.language for pk, message in pager.messages.items()}
    drawn = {}
    for language in set(languages.values()):
        with in_language(language):
            drawn[language] = draw_card(pager)
    return {pk: drawn[language] for pk, language in languages.items()}


def _page_open_incident(pager: Pager, holds: Holds, calls: Sequence[Call], firing: Firing) -> None:
    incident, told = pager.incident, pager.told
    if told.relapses != incident.relapses:
        _forget(pager)
    pager.withdraw([Reason.CLOSED])
    told.silenced = firing.silenced
    if incident.snoozed_until and incident.snoozed_until <= pager.now and not firing.calm:
        end_snooze(pager)
    if not incident.awaits_acknowledgement:
        pager.stop()
        pager.ring_later_channels()
    held = set() if firing.calm else _page_news(pager, holds, firing)
    in_charge = pager.routes_in_charge() if calls else set()
    for call in calls:
        _page_call(pager, in_charge - held, call, firing)
    if pager.ringing:
        pager.reopen_acknowledgement()
    if incident.awaits_acknowledgement:
        _pass_on(pager, firing)
    unrouted = [] if in_charge else calls
    _note_who_was_missed(pager, unrouted, page_is_due=not (firing.calm or held))


def _page_news(pager: Pager, holds: Holds, firing: Firing) -> set[Route]:
    """Page each team once, and again if things have got worse. Returns the routes that wait."""
    incident, told, severity = pager.incident, pager.told, Severity(pager.incident.severity)
    gathering = incident.status in GATHERING
    if gathering and severity != Severity.CRITICAL and not incident.acknowledged_at:
        return set()
    started = set(pager.escalations)
    # Somebody saw it in the console before it paged.
    seen_first = incident.acknowledged_at and not told.severity and not started
    risen, graver = _risen(told, severity), _graver_alert(told, severity, firing)
    if risen or not told.severity:
        told.severity = severity
    _remember(told, firing)

    # Empty for a rise, unless it came with an incident that had rung and was merged into this.
    informed, routes = pager.channels_rung(severity), pager.directory.usable_routes
    to_tell = routes_to_tell(routes, pager.teams, (graver and firing.severity) or severity)
    held = holds.held_routes(pager, to_tell - started) if firing.severity and not graver else set()
    for route in to_tell - held:
        if seen_first:
            pager.escalation_on(route)
        elif risen and not pager.has_told(route, informed):
            pager.start(route, Reason.WORSE, risen, skip=informed)
            lapse_acknowledgement(pager)
        elif graver and not risen:
            pager.start(route, Reason.WORSE, graver)
            lapse_acknowledgement(pager)
        elif route not in started:
            text = (
                recorded("It is back (relapse %(relapses)s).", relapses=incident.relapses)
                if incident.relapses
                else ""
            )
            pager.start(route, Reason.OPENED, text, skip=informed)
            if started and not pager.has_told(route, informed):
                pager.await_answer(route)
    return held


def _risen(told: Announcement, severity: Severity) -> str:
    if not told.severity or severity.rank <= Severity(told.severity).rank:
        return ""
    return recorded(
        "It was %(old)s and is now %(new)s.", old=term(Severity(told.severity)), new=term(severity)
    )


def _graver_alert(told: Announcement, severity: Severity, firing: Firing) -> str:
    """A new alert can be a rise although the incident's severity stays as it is.

    A person may have lowered that, or it may be due to an alert that has recovered.
    """
    if not (firing.severity and told.firing and firing.symptoms - set(told.symptoms)):
        return ""
    rank, before = firing.severity.rank, Severity(told.firing).rank
    if rank > severity.rank or before < rank == severity.rank:
        return recorded("A new %(severity)s alert is firing.", severity=term(firing.severity))
    return ""


def _remember(told: Announcement, firing: Firing) -> None:
    told.firing = firing.severity or told.firing
    # The gravest sort first.
    told.symptoms = sorted({*told.symptoms, *firing.symptoms})[:_MOST_SYMPTOMS]


def _page_call(pager: Pager, in_charge: set[Route], call: Call, firing: Firing) -> None:
    """Once for each route, so that a call follows the incident to a new owner."""
    incident, told, escalations = pager.incident, pager.told, set(pager.escalations)
    # What a failed fix left behind needs a person whatever the alerts say.
    may_ring = not firing.calm or (call.rings_again and incident.needs_person)
    made_before = _is_made(call, told)
    for route in in_charge:
        if (made := f"{call.key} on route {route.pk}") in told.calls:
            continue
        if call.rings_again and may_ring:
            pager.start(route, call.reason, call.text)
            lapse_acknowledgement(pager)
        elif route not in escalations and (escalations or not incident.acknowledged_at):
            if not may_ring:
                continue
            pager.start(route, call.reason, call.text, skip=pager.channels_rung())
        told.calls = [*told.calls, made]
    if _is_made(call, told) and not made_before:
        pager.update(call.reason, call.text)
        if call.unseen_at:
            pager.announce_at(call.unseen_at)
    if may_ring and _has_gone_unseen(pager, call):
        for route in in_charge:
            pager.repeat_level(pager.escalation_on(route), call.reason, call.text)
            lapse_acknowledgement(pager)


def _is_made(call: Call, told: Announcement) -> bool:
    return any(made.startswith(f"{call.key} on route ") for made in told.calls)


def _has_gone_unseen(pager: Pager, call: Call) -> bool:
    """It came quietly, after the acknowledgement or with no page left to follow it."""
    if not call.unseen_at or pager.now < call.unseen_at or pager.has_rung_since(call.since):
        return False
    if seen_at := pager.incident.acknowledged_at:
        return seen_at <= call.since
    escalations = pager.escalations.values()
    return not any(it.level and it.next_at and it.next_at > pager.now for it in escalations)


def _pass_on(pager: Pager, firing: Firing) -> None:
    """Go up a level where the wait is over, and at once where the level cannot be reached.

    While the alerts are calm an escalation stays due, and so goes on if one fires again.
    """
    if firing.calm:
        pager.ring_later_channels([Reason.ASKED])
        return
    for escalation in list(pager.escalations.values()):
        if escalation.next_at is None:
            continue
        if escalation.level and pager.level_is_down(escalation) and _go_round(pager, escalation):
            continue
        if escalation.next_at <= pager.now:
            if escalation.level:
                _after_the_wait(pager, escalation, firing)
            else:
                pager.start_when_staffed(escalation)
    pager.ring_later_channels()


def _go_round(pager: Pager, escalation: Escalation) -> bool:
    """Page the next level or else the fallback. False if this escalation has nowhere to go."""
    text = recorded(
        "Route %(route)s could not be reached at level %(level)s.",
        route=escalation.route,
        level=escalation.level,
    )
    if pager.step_up(escalation, text):
        return True
    routes = pager.directory.usable_routes
    fallback = route_to_a_person(routes, None, Severity(pager.incident.severity))
    if fallback and fallback not in pager.escalations:
        pager.start(fallback, Reason.NEXT_LEVEL, text)
    return False


def _after_the_wait(pager: Pager, escalation: Escalation, firing: Firing) -> None:
    text = recorded(
        "Nobody on route %(route)s acknowledged it at level %(level)s.",
        route=escalation.route,
        level=escalation.level,
    )
    skip = pager.still_ringing(escalation.reached_at)
    if pager.step_up(escalation, text, skip):
        return
    superseded = is_superseded(escalation.route, pager.escalations)
    if firing.severity == Severity.CRITICAL and not superseded:
        again = recorded("%(text)s The route starts again.", text=text)
        pager.start(escalation.route, Reason.NEXT_LEVEL, again, skip)
    elif superseded or not (firing.severity and pager.incident.severity == Severity.CRITICAL):
        ended = recorded("%(text)s There is no level above.", text=text)
        pager.record("levels_exhausted", ended)
        escalation.next_at = None
    # Otherwise only lesser alerts fire for now, and the escalation stays due for the critical one.


def _note_who_was_missed(pager: Pager, unrouted: Sequence[Call], *, page_is_due: bool) -> None:
    incident, told, seen_at = pager.incident, pager.told, pager.incident.acknowledged_at
    unheard = any(not seen_at or (call.rings_again and seen_at < call.since) for call in unrouted)
    unpaged = incident.severity == Severity.CRITICAL and not seen_at and not pager.escalations
    if unheard or (unpaged and page_is_due):
        why = NO_ROUTE
    elif page_is_due and incident.awaits_acknowledgement and _finds_nobody(pager):
        why = NOBODY_ON_CALL
    else:
        why = ALL_DOWN if incident.awaits_acknowledgement and pager.reaches_nobody() else ""
    if why and why != told.unreached:
        _record_miss(pager, recorded(why))
    told.unreached = why


def _finds_nobody(pager: Pager) -> bool:
    under_way = [escalation for escalation in pager.escalations.values() if escalation.next_at]
    return bool(under_way) and not any(escalation.level for escalation in under_way)


def _close(pager: Pager) -> None:
    _forget(pager)
    pager.withdraw(Page.RINGING)
    for message in pager.messages.values():
        is_told = any(page.reason == Reason.CLOSED for page in pager.waiting(message))
        if message.shown and message.shown["phase"] != Phase.CLOSED and not is_told:
            pager.page(message, Reason.CLOSED, last_step(pager.incident))


def last_step(incident: Incident) -> str:
    """How the incident came to its present state."""
    if incident.merged_into_id:
        return _("Merged into #%(incident)s.") % {"incident": incident.merged_into_id}
    event = Event(incident.last_event).label if incident.last_event else ""
    return (_("%(first)s. %(rest)s") % {"first": event, "rest": incident.status_reason}).strip()


def _forget(pager: Pager) -> None:
    """A relapse is news to everybody."""
    pager.forget()
    told = pager.told
    told.relapses, told.severity, told.unreached = pager.incident.relapses, "", ""
    told.firing, told.symptoms, told.silenced = "", [], False


def _record_miss(pager: Pager, why: str) -> None:
    logger.warning("Nobody was paged for incident #%d. %s", pager.incident.pk, why)
    pager.record("nobody_paged", recorded("Nobody was paged. %(why)s", why=why))
