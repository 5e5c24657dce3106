"""What a responder does to an incident's paging: call somebody in, hand it on, or put it off."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.core import clock
from aiops.core.durations import format_duration
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents import actions, stages
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.notify.escalation import Pager, people_of
from incidents.notify.models import Channel, Escalation, Page
from incidents.notify.rounds import paging
from incidents.notify.routing import route_to_a_person, usable_routes
from incidents.states import Severity, Status

LONGEST_SNOOZE = timedelta(days=7)


@transaction.atomic
def assign(incident_id: int, user: User | None, note: str, *, actor: Actor) -> None:
    """Somebody else's name also pages them. None takes the name off."""
    incident = _lock_open(incident_id, actor)
    if user:
        require_responder(user, incident)
    if incident.assignee == user:
        return
    incident.assignee = user
    incident.save(update_fields=["assignee"])
    if user is None:
        summary = recorded("Assigned to nobody. %(note)s", note=note)
    elif user.pk == actor.user_id or user.channels.exists():
        summary = recorded("Assigned to %(user)s. %(note)s", user=user, note=note)
        if user.pk != actor.user_id:
            text = recorded("%(name)s assigned it to you. %(note)s", name=actor.name, note=note)
            with _paging(incident) as pager:
                pager.call_in(user.pk, text.strip())
    else:
        summary = recorded(
            "Assigned to %(user)s, who has no channel and was not paged. %(note)s",
            user=user,
            note=note,
        )
    _record(incident, "assigned", actor, summary)


@transaction.atomic
def page_person(incident_id: int, user: User, note: str, *, actor: Actor) -> None:
    incident = _lock_open(incident_id, actor)
    require_responder(user, incident)
    if not user.channels.exists():
        raise RefusedError(_("%(user)s has no channel, and cannot be paged.") % {"user": user})
    with _paging(incident) as pager:
        pager.call_in(user.pk, _asks(actor, note))
    summary = recorded("Paged %(whom)s. %(note)s", whom=user, note=note)
    _record(incident, "paged_by_hand", actor, summary)


@transaction.atomic
def page_team(incident_id: int, team: Team, note: str, *, actor: Actor) -> None:
    """Starts the team's own route, and lets its members see the incident."""
    incident = _lock_open(incident_id, actor)
    own = [route for route in usable_routes() if route.team_id == team.pk]
    if (route := route_to_a_person(own, team.pk, Severity(incident.severity))) is None:
        raise RefusedError(_("The team %(team)s has no paging route.") % {"team": team})
    if team.pk != incident.team_id:
        incident.called_teams.add(team)
        incident.affected_teams.add(team)
    with _paging(incident) as pager:
        pager.start(route, Page.Reason.ASKED, _asks(actor, note))
        if not pager.ringing:
            raise RefusedError(_("Nobody who can be paged is on call."))
        pager.await_answer(route)
    summary = recorded("Paged %(whom)s. %(note)s", whom=team, note=note)
    _record(incident, "paged_by_hand", actor, summary)


@transaction.atomic
def acknowledge(incident_id: int, *, actor: Actor, on: Channel | None = None) -> Incident:
    return acknowledge_locked(actions.lock_for(incident_id, actor), actor, on)


def acknowledge_locked(incident: Incident, actor: Actor, on: Channel | None = None) -> Incident:
    """It also answers a call for the actor or their team, or for the channel that it came `on`."""
    user_id = (on and on.user_id) or actor.user_id
    for escalation in _called_teams(incident):
        route = escalation.route
        if (on and route.levels.filter(channels=on).exists()) or (
            user_id and (escalation.people.all() | people_of(route)).filter(pk=user_id).exists()
        ):
            _called_teams(incident).filter(pk=escalation.pk).update(called_in=False)
    called = incident.paged_people.filter(user=user_id, called_in=True)
    if called.update(called_in=False) and not incident.awaits_acknowledgement:
        _record(incident, "acknowledged", actor, recorded("Acknowledged"))
    return actions.acknowledge_locked(incident, actor)


@transaction.atomic
def acknowledge_for_all(incident_id: int, *, actor: Actor) -> None:
    """Also for the teams that were called in, whose routes would go on."""
    incident = _lock_open(incident_id, actor)
    if teams := [str(it.route.team) for it in _called_teams(incident)]:
        _called_teams(incident).update(called_in=False)
        summary = recorded("Acknowledged for %(teams)s.", teams=", ".join(sorted(teams)))
        _record(incident, "acknowledged_for_all", actor, summary)
    acknowledge(incident_id, actor=actor)


def awaits_another_team(incident: Incident) -> bool:
    """Whether the pages go on, after an acknowledgement, for a team that was called in."""
    under_way = _called_teams(incident).exclude(next_at=None)
    return incident.paged_since_acknowledged and under_way.exists()


def awaits_answer(incident: Incident, actor: Actor) -> bool:
    """Whether the actor's acknowledgement would stop a page."""
    called = incident.paged_people.filter(user=actor.user_id, called_in=True).exclude(next_at=None)
    return incident.status != Status.RESOLVED and (
        incident.awaits_acknowledgement or called.exists()
    )


@transaction.atomic
def snooze(incident_id: int, duration: timedelta, *, actor: Actor) -> None:
    """An acknowledgement that lapses after `duration`."""
    _lock_open(incident_id, actor)
    if not timedelta(0) < duration <= LONGEST_SNOOZE:
        raise RefusedError(_("Snooze for a time of up to 7 days, such as 30m or 2h."))
    incident = acknowledge(incident_id, actor=actor)
    incident.snoozed_until = clock.now() + duration
    incident.save(update_fields=["snoozed_until"])
    queue.enqueue(stages.ANNOUNCE, incident_id, due_at=incident.snoozed_until)
    summary = recorded("Snoozed for %(duration)s.", duration=format_duration(duration))
    _record(incident, "snoozed", actor, summary)


def require_responder(user: User, incident: Incident) -> None:
    them = actor_for(user)
    if not (user.is_active and them.can(Role.RESPONDER)):
        raise RefusedError(_("%(user)s is not an active responder.") % {"user": user})
    if not Incident.objects.visible_to(them).filter(pk=incident.pk).exists():
        raise RefusedError(
            _("%(user)s cannot see this incident. Page their team first.") % {"user": user}
        )


def _lock_open(incident_id: int, actor: Actor) -> Incident:
    incident = actions.lock_for(incident_id, actor)
    if incident.status == Status.RESOLVED:
        raise ConflictError(_("The incident is resolved. Reopen it first."))
    if incident.origin == Incident.Origin.IMPORT:
        raise ConflictError(_("An imported incident pages nobody."))
    return incident


@contextmanager
def _paging(incident: Incident) -> Iterator[Pager]:
    """An acknowledgement stands for those who had been paged, and not for those paged now."""
    with paging(incident) as pager:
        if not incident.awaits_acknowledgement:
            pager.stop()
            pager.reopen_acknowledgement()
        yield pager


def _called_teams(incident: Incident) -> QuerySet[Escalation]:
    return Escalation.objects.filter(incident=incident, called_in=True).select_related("route")


def _asks(actor: Actor, note: str) -> str:
    return recorded("%(name)s asks for you. %(note)s", name=actor.name, note=note).strip()


def _record(incident: Incident, event: str, actor: Actor, summary: str) -> None:
    trail.record(trail.Kind.RESPONSE, event, actor, summary.strip(), incident_id=incident.pk)
    queue.enqueue(stages.ANNOUNCE, incident.pk)
