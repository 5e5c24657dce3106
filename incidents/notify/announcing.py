"""Works out who must be told what about an incident. Nothing here touches the network."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from aiops.audit import trail
from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.language import in_language, recorded, term
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.notify import outbox
from incidents.notify.acknowledgements import end_snooze, lapse_acknowledgement
from incidents.notify.corrections import send_corrections, send_first_cause
from incidents.notify.escalation import Pager
from incidents.notify.firing import Firing
from incidents.notify.holding import held_routes
from incidents.notify.models import Announcement, Escalation, Page, Route
from incidents.notify.routing import (
    is_superseded,
    route_to_a_person,
    routes_in_charge,
    routes_to_tell,
    usable_routes,
)
from incidents.states import GATHERING, Severity, Status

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
    incident: Incident, calls: Sequence[Call], firing: Firing, draw_card: Callable[[], Card]
) -> None:
    """Queue the pages and updates that a locked incident's present state asks for."""
    told, _created = Announcement.objects.get_or_create(incident=incident)
    pager = Pager(incident, clock.now())
    if incident.status == Status.RESOLVED:
        _close(pager, told)
    else:
        _page_open_incident(pager, told, calls, firing)
    if incident.messages.exists():
        cards = _cards(incident, draw_card)
        send_corrections(pager, told, cards)
        send_first_cause(pager, cards)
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
        escalation, _created = Escalation.objects.get_or_create(incident=incident, route=route)
        if not pager.step_up(escalation, reason):
            pager.repeat_level(escalation, Reason.NEXT_LEVEL, reason)
        lapse_acknowledgement(incident)
    queue.enqueue(stages.ANNOUNCE, incident_id)


def review() -> None:
    """Announce again the incidents whose silence may have ended, or that now have a route."""
    silenced = Announcement.objects.filter(silenced=True).values_list("incident", flat=True)
    queue.enqueue_all(stages.ANNOUNCE.job(pk, clock.now()) for pk in silenced)
    if routes := usable_routes():
        for told in Announcement.objects.filter(unreached=NO_ROUTE).select_related("incident"):
            if routes_in_charge(told.incident, routes):
                queue.enqueue(stages.ANNOUNCE, told.incident_id)


def _cards(incident: Incident, draw_card: Callable[[], Card]) -> dict[int, Card]:
    """Each message's card, in its channel's language."""
    languages = dict(incident.messages.values_list("pk", "channel__language"))
    drawn = {}
    for language in set(languages.values()):
        with in_language(language):
            drawn[language] = draw_card()
    return {pk: drawn[language] for pk, language in languages.items()}


def _page_open_incident(
    pager: Pager, told: Announcement, calls: Sequence[Call], firing: Firing
) -> None:
    incident, routes = pager.incident, usable_routes()
    if told.relapses != incident.relapses:
        _forget(told, incident)
    outbox.withdraw_pages(incident, [Reason.CLOSED])
    told.silenced = firing.silenced
    if incident.snoozed_until and incident.snoozed_until <= pager.now and not firing.calm:
        end_snooze(pager, routes)
    if not incident.awaits_acknowledgement:
        Escalation.objects.filter(incident=incident).update(next_at=None)
        pager.leave_people_alone()
        pager.ring_later_channels()
    held = set() if firing.calm else _page_news(pager, told, routes, firing)
    in_charge = routes_in_charge(incident, routes) if calls else set()
    for call in calls:
        _page_call(pager, told, in_charge - held, call, firing)
    if incident.acknowledged_at and pager.ringing:
        # The acknowledgement stands, but it was not given by those who are paged now.
        incident.paged_since_acknowledged = True
        incident.save(update_fields=["paged_since_acknowledged"])
    if incident.awaits_acknowledgement:
        _pass_on(pager, routes, firing)
    unrouted = [] if in_charge else calls
    _note_who_was_missed(pager, told, unrouted, page_is_due=not (firing.calm or held))


def _page_news(pager: Pager, told: Announcement, routes: list[Route], firing: Firing) -> set[Route]:
    """Page each team once, and again if things have got worse. Returns the routes that wait."""
    incident, severity = pager.incident, Severity(pager.incident.severity)
    gathering = incident.status in GATHERING
    if gathering and severity != Severity.CRITICAL and not incident.acknowledged_at:
        return set()
    started = {escalation.route for escalation in pager.escalations()}
    # Somebody saw it in the console before it paged.
    seen_first = incident.acknowledged_at and not told.severity and not started
    risen, graver = _risen(told, severity), _graver_alert(told, severity, firing)
    if risen or not told.severity:
        told.severity = severity
    _remember(told, firing)

    # Empty for a rise, unless it came with an incident that had rung and was merged into this.
    informed = pager.channels_rung(severity)
    to_tell = routes_to_tell(incident, routes, (graver and firing.severity) or severity)
    held = held_routes(pager, told, to_tell - started) if firing.severity and not graver else set()
    for route in to_tell - held:
        if seen_first:
            Escalation.objects.get_or_create(incident=incident, route=route)
        elif risen and not pager.has_told(route, informed):
            pager.start(route, Reason.WORSE, risen, skip=informed)
            lapse_acknowledgement(incident)
        elif graver and not risen:
            pager.start(route, Reason.WORSE, graver)
            lapse_acknowledgement(incident)
        elif route not in started:
            text = (
                recorded("It is back (relapse %(relapses)s).", relapses=incident.relapses)
                if incident.relapses
                else ""
            )
            pager.start(route, Reason.OPENED, text, skip=informed)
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


def _page_call(
    pager: Pager, told: Announcement, in_charge: set[Route], call: Call, firing: Firing
) -> None:
    """Once for each route, so that a call follows the incident to a new owner."""
    incident, escalations = (
        pager.incident,
        {escalation.route: escalation for escalation in pager.escalations()},
    )
    # What a failed fix left behind needs a person whatever the alerts say.
    may_ring = not firing.calm or (call.rings_again and incident.needs_person)
    made_before = _is_made(call, told)
    for route in in_charge:
        if (made := f"{call.key} on route {route.pk}") in told.calls:
            continue
        if call.rings_again and may_ring:
            pager.start(route, call.reason, call.text)
            lapse_acknowledgement(incident)
        elif route not in escalations and (escalations or not incident.acknowledged_at):
            if not may_ring:
                continue
            pager.start(route, call.reason, call.text, skip=pager.channels_rung())
        told.calls.append(made)
    if _is_made(call, told) and not made_before:
        pager.update(call.reason, call.text)
        if call.unseen_at:
            queue.enqueue(stages.ANNOUNCE, incident.pk, due_at=call.unseen_at)
    if may_ring and _has_gone_unseen(pager, call):
        for route in in_charge:
            escalation, _created = Escalation.objects.get_or_create(incident=incident, route=route)
            pager.repeat_level(escalation, call.reason, call.text)
            lapse_acknowledgement(incident)


def _is_made(call: Call, told: Announcement) -> bool:
    return any(made.startswith(f"{call.key} on route ") for made in told.calls)


def _has_gone_unseen(pager: Pager, call: Call) -> bool:
    """It came quietly, after the acknowledgement or with no page left to follow it."""
    if not call.unseen_at or pager.now < call.unseen_at or pager.has_rung_since(call.since):
        return False
    if seen_at := pager.incident.acknowledged_at:
        return seen_at <= call.since
    return not any(it.level and it.next_at and it.next_at > pager.now for it in pager.escalations())


def _pass_on(pager: Pager, routes: list[Route], firing: Firing) -> None:
    """Go up a level where the wait is over, and at once where the level cannot be reached.

    While the alerts are calm an escalation stays due, and so goes on if one fires again.
    """
    if firing.calm:
        pager.ring_later_channels([Reason.ASKED])
        return
    for escalation in pager.escalations():
        # Another route may have fallen back to this one meanwhile.
        escalation.refresh_from_db(fields=["level", "reached_at", "next_at"])
        if escalation.next_at is None:
            continue
        if (
            escalation.level
            and pager.level_is_down(escalation)
            and _go_round(pager, escalation, routes)
        ):
            continue
        if escalation.next_at <= pager.now:
            if escalation.level:
                _after_the_wait(pager, escalation, firing)
            else:
                pager.start_when_staffed(escalation)
    pager.ring_later_channels()


def _go_round(pager: Pager, escalation: Escalation, routes: list[Route]) -> bool:
    """Page the next level or else the fallback. False if this escalation has nowhere to go."""
    text = recorded(
        "Route %(route)s could not be reached at level %(level)s.",
        route=escalation.route,
        level=escalation.level,
    )
    if pager.step_up(escalation, text):
        return True
    fallback = route_to_a_person(routes, None, Severity(pager.incident.severity))
    if fallback and fallback not in {other.route for other in pager.escalations()}:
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
    superseded = is_superseded(escalation.route, [other.route for other in pager.escalations()])
    if firing.severity == Severity.CRITICAL and not superseded:
        again = recorded("%(text)s The route starts again.", text=text)
        pager.start(escalation.route, Reason.NEXT_LEVEL, again, skip)
    elif superseded or not (firing.severity and pager.incident.severity == Severity.CRITICAL):
        ended = recorded("%(text)s There is no level above.", text=text)
        _record(pager.incident, "levels_exhausted", ended)
        escalation.next_at = None
        escalation.save()
    # Otherwise only lesser alerts fire for now, and the escalation stays due for the critical one.


def _note_who_was_missed(
    pager: Pager, told: Announcement, unrouted: Sequence[Call], *, page_is_due: bool
) -> None:
    incident, seen_at = pager.incident, pager.incident.acknowledged_at
    unheard = any(not seen_at or (call.rings_again and seen_at < call.since) for call in unrouted)
    unpaged = incident.severity == Severity.CRITICAL and not seen_at and not pager.escalations()
    if unheard or (unpaged and page_is_due):
        why = NO_ROUTE
    elif page_is_due and incident.awaits_acknowledgement and _finds_nobody(pager):
        why = NOBODY_ON_CALL
    else:
        why = ALL_DOWN if incident.awaits_acknowledgement and pager.reaches_nobody() else ""
    if why and why != told.unreached:
        _record_miss(incident, recorded(why))
    told.unreached = why


def _finds_nobody(pager: Pager) -> bool:
    under_way = [escalation for escalation in pager.escalations() if escalation.next_at]
    return bool(under_way) and not any(escalation.level for escalation in under_way)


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
    Escalation.objects.filter(incident=incident).delete()
    incident.paged_people.all().delete()
    incident.messages.update(rung_as="")
    told.relapses, told.severity, told.unreached = incident.relapses, "", ""
    told.firing, told.symptoms, told.silenced = "", [], False


def _record_miss(incident: Incident, why: str) -> None:
    logger.warning("Nobody was paged for incident #%d. %s", incident.pk, why)
    _record(incident, "nobody_paged", recorded("Nobody was paged. %(why)s", why=why))


def _record(incident: Incident, event: str, summary: str) -> None:
    trail.record(trail.Kind.NOTIFICATION, event, SYSTEM, summary, incident_id=incident.pk)
