"""Holds a first page for a moment, in case it is a second symptom of a fault that has rung."""

from collections import defaultdict
from datetime import timedelta

from aiops.audit import trail
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents import stages
from incidents.models import Incident
from incidents.notify.escalation import Pager
from incidents.notify.models import Announcement, Page, Route
from incidents.states import GATHERING, SEEKING, Severity, Status

LONGEST_HOLD = timedelta(seconds=10)
RECENTLY = timedelta(minutes=10)
_RECHECK = timedelta(seconds=1)
# In a storm, only the newest of the other incidents are waited for.
_MOST_OTHERS = 20


def held_routes(pager: Pager, told: Announcement, routes: set[Route]) -> set[Route]:
    """Those of `routes` that are not to be paged yet."""
    incident = pager.incident
    if told.held_until:
        if told.held_until <= pager.now:
            return set()
    elif not routes or incident.relapses or incident.acknowledged_at or pager.escalations():
        return set()
    # Of two incidents that open together, the second must see the first one's page.
    lock_name("first page")
    awake = _recently_rung(pager)
    held = {route for route in routes if pager.has_told(route, awake)}
    ids = {pk for route in held for channel in pager.first_channels(route) for pk in awake[channel]}
    others = list(Incident.objects.filter(pk__in=ids).order_by("-pk")[:_MOST_OTHERS])
    concluded = incident.status not in SEEKING
    if not held or (concluded and all(map(_has_been_looked_at, others))):
        told.held_until = told.held_until and pager.now
        return set()
    if not told.held_until:
        told.held_until = pager.now + LONGEST_HOLD
        queue.enqueue(stages.ANNOUNCE, incident.pk, due_at=told.held_until)
        _begin(pager, others)
    if concluded:
        # Nothing announces this incident when the others conclude.
        queue.enqueue(stages.ANNOUNCE, incident.pk, due_at=pager.now + _RECHECK)
    return held


def _recently_rung(pager: Pager) -> dict[int, set[int]]:
    """For each channel, the other open incidents that have rung it at no lower severity."""
    incident = pager.incident
    others = Incident.objects.open().filter(environment=incident.environment)
    pages = Page.objects.ringing().filter(
        withdrawn=False,
        created_at__gte=pager.now - RECENTLY,
        message__incident__in=others.exclude(pk=incident.pk),
        message__rung_as__in=Severity(incident.severity).and_worse,
        message__failures=0,
    )
    found = defaultdict(set)
    for channel, other in pages.values_list("message__channel", "message__incident"):
        found[channel].add(other)
    return found


def _has_been_looked_at(incident: Incident) -> bool:
    has_cause = incident.status == Status.INVESTIGATING and bool(incident.cause_key)
    return has_cause or incident.status not in SEEKING


def _begin(pager: Pager, others: list[Incident]) -> None:
    """The group wait is longer than the hold, so it is cut short."""
    waiting = [each for each in (*others, pager.incident) if each.status in GATHERING]
    queue.enqueue_all(stages.END_GROUP_WAIT.job(each.pk, pager.now) for each in waiting)
    summary = recorded(
        "The page waits up to %(seconds)s s, in case this is the fault that #%(other)s rang for.",
        seconds=LONGEST_HOLD.seconds,
        other=others[0].pk,
    )
    trail.record(
        trail.Kind.NOTIFICATION, "page_held", SYSTEM, summary, incident_id=pager.incident.pk
    )
