"""Makes a follow-up's ticket at most once.

No tracker takes a key that would make a repeat harmless. So the intent is stored before the
request, and a request whose outcome is unknown is never sent again unasked: the ticket is looked
for, by a marker in its description.
"""

from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError, RejectedError, UnreachableError
from aiops.connectors.guard import guarded
from aiops.connectors.kinds import connection_kind, integrated_kinds
from aiops.connectors.models import Connection
from aiops.connectors.trackers import Draft, Ticket, Tracker
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.followups import items
from incidents.followups.models import FollowUp

# Keyed by follow-up. Only this queue's workers can use write credentials.
MAKE = JobKind("tickets.make", Queue.REMEDIATION)
LOOK_EVERY = timedelta(seconds=30)
# A tracker's search can lag behind.
LOOK_FOR = timedelta(minutes=10)
_CLOCKS_DIFFER = timedelta(hours=1)
_LONGEST_TITLE = 250
State = FollowUp.TicketState


def trackers() -> list[Connection]:
    kinds = [name for name, kind in integrated_kinds().items() if kind.tracker]
    return list(Connection.objects.filter(kind__in=kinds, access=Connection.Access.WRITE))


@transaction.atomic
def request(incident_id: int, item_id: int, tracker_name: str, *, actor: Actor) -> None:
    item = items.lock_for(incident_id, item_id, actor)
    if not item.lacks_ticket:
        return
    tracker = _tracker_named(tracker_name)
    if item.ticket_sent_at and item.tracker not in (None, tracker):
        raise ConflictError(
            _("%(tracker)s may have the ticket already, so ask for it there.")
            % {"tracker": item.tracker}
        )
    item.tracker, item.ticket_state, item.ticket_error = tracker, State.REQUESTED, ""
    item.save(update_fields=["tracker", "ticket_state", "ticket_error"])
    summary = recorded("Asked %(tracker)s for a ticket: %(title)s", tracker=tracker, title=item)
    items.record(item, "ticket_requested", actor, summary)
    queue.enqueue(MAKE, item.pk)


def make(item_id: int) -> None:
    waiting = FollowUp.objects.filter(pk=item_id, ticket_state__in=[State.REQUESTED, State.SENT])
    if (item := waiting.first()) is None:
        return
    with guarded(read_only=False) as guard, in_language():
        try:
            ticket, problem = _find_or_create(item), ""
        except ConnectorError as error:
            ticket, problem = None, redact(guard.scrub(str(error)))
    _settle(waiting, ticket, problem)


def _tracker_named(name: str) -> Connection:
    known = trackers()
    if not known:
        raise RefusedError(_("No tracker has a write connection. An admin can add one."))
    if len(fitting := [each for each in known if name in ("", each.name)]) != 1:
        names = ", ".join(map(str, known))
        raise RefusedError(_("Name one of the trackers: %(names)s.") % {"names": names})
    return fitting[0]


def _find_or_create(item: FollowUp) -> Ticket | None:
    opener = item.tracker and connection_kind(item.tracker.kind).tracker
    if not opener:
        raise ConnectorError(_("The tracker's connection was removed."))
    tracker: Tracker = opener(item.tracker)
    draft, row = _draft(item), FollowUp.objects.filter(pk=item.pk)
    since = item.created_at - _CLOCKS_DIFFER
    if item.ticket_sent_at and (found := tracker.find(draft.marker, since)):
        return found
    requested = row.filter(ticket_state=State.REQUESTED)
    if not requested.update(ticket_state=State.SENT, ticket_sent_at=clock.now()):
        return None
    try:
        return tracker.create(draft)
    except (RejectedError, UnreachableError):
        row.update(ticket_state=State.REQUESTED, ticket_sent_at=item.ticket_sent_at)
        raise


@transaction.atomic
def _settle(waiting: QuerySet[FollowUp], ticket: Ticket | None, problem: str) -> None:
    if (item := waiting.select_for_update().first()) is None:
        return
    now, sent_at = clock.now(), item.ticket_state == State.SENT and item.ticket_sent_at
    if ticket:
        item.ticket_state, item.ticket_key, item.ticket_error = State.MADE, ticket.key, ""
        is_web = str(ticket.url).startswith(("https://", "http://"))
        item.ticket_url = ticket.url if is_web else ""
        summary = recorded("Made the ticket %(key)s: %(title)s", key=ticket.key, title=item)
        items.record(item, "ticket_made", SYSTEM, summary)
    elif sent_at and now - sent_at < LOOK_FOR:
        item.ticket_error = problem or item.ticket_error
        queue.enqueue(MAKE, item.pk, due_at=now + LOOK_EVERY)
    else:
        unknown = recorded("No answer came, and the ticket was not found. Ask again to make it.")
        item.ticket_state = State.FAILED
        item.ticket_error = f"{unknown} {problem}".strip() if sent_at else problem
        summary = recorded("No ticket was made. %(error)s", error=item.ticket_error)
        items.record(item, "ticket_failed", SYSTEM, summary)
    item.save()


def _draft(item: FollowUp) -> Draft:
    lines = [
        item.title,
        _("Owner: %(owner)s") % {"owner": item.owner or "?"},
        _("Due: %(date)s") % {"date": item.due_on},
        _("From the incident %(incident)s") % {"incident": redact(str(item.incident))[:500]},
    ]
    link, marker = settings.PUBLIC_URL + item.get_absolute_url(), f"aiops{item.ticket_marker.hex}"
    return Draft(item.title[:_LONGEST_TITLE], lines, item.due_on, link, marker)
