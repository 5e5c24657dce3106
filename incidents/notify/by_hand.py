"""What a responder does to an incident's paging: call somebody in, hand it on, or put it off."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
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
from incidents.notify.audience import reachable
from incidents.notify.escalation import Pager
from incidents.notify.models import Escalation, Page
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
    elif user.pk == actor.user_id or reachable([user.pk], incident):
        summary = recorded("Assigned to %(user)s. %(note)s", user=user, note=note)
        if user.pk != actor.user_id:
            text = recorded("%(name)s assigned it to you. %(note)s", name=actor.name, note=note)
            _pager(incident).call_in(user, text.strip())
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
    if not reachable([user.pk], incident):
        raise RefusedError(_("%(user)s has no channel, and cannot be paged.") % {"user": user})
    _pager(incident).call_in(user, _asks(actor, note))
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
    pager = _pager(incident)
    pager.start(route, Page.Reason.ASKED, _asks(actor, note))
    if not pager.ringing:
        raise RefusedError(_("Nobody who can be paged is on call."))
    summary = recorded("Paged %(whom)s. %(note)s", whom=team, note=note)
    _record(incident, "paged_by_hand", actor, summary)


@transaction.atomic
def acknowledge(incident_id: int, *, actor: Actor, user_id: int | None = None) -> Incident:
    """It also answers a call for the actor, or for the `user_id` on whose channel it was given."""
    incident = actions.lock_for(incident_id, actor)
    called = incident.paged_people.filter(user=user_id or actor.user_id, called_in=True)
    if called.update(called_in=False) and not incident.awaits_acknowledgement:
        _record(incident, "acknowledged", actor, recorded("Acknowledged"))
    return actions.acknowledge(incident_id, actor=actor)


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


def _pager(incident: Incident) -> Pager:
    """An acknowledgement stands for those who had been paged, and not for those paged now."""
    pager = Pager(incident, clock.now())
    if not incident.awaits_acknowledgement:
        Escalation.objects.filter(incident=incident).update(next_at=None)
        pager.leave_people_alone()
        incident.paged_since_acknowledged = True
        incident.save(update_fields=["paged_since_acknowledged"])
    return pager


def _asks(actor: Actor, note: str) -> str:
    return recorded("%(name)s asks for you. %(note)s", name=actor.name, note=note).strip()


def _record(incident: Incident, event: str, actor: Actor, summary: str) -> None:
    trail.record(trail.Kind.RESPONSE, event, actor, summary.strip(), incident_id=incident.pk)
    queue.enqueue(stages.ANNOUNCE, incident.pk)
