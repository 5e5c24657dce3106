"""Schedules, who is on call in them, and a person's own channels."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import F, Q, QuerySet
from django.utils.translation import gettext as _

from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.base import one
from incidents.models import Incident
from incidents.notify import coverage
from incidents.notify.coverage import Flag
from incidents.notify.models import Channel, Level, Route
from incidents.notify.routing import usable_routes
from incidents.oncall.export import as_icalendar
from incidents.oncall.models import Override, Schedule
from incidents.oncall.resolver import spans_of
from incidents.oncall.shifts import shifts_of

# Far enough for the next person in a monthly rotation.
_NEXT_WITHIN = timedelta(days=62)


@dataclass(frozen=True)
class Duty:
    """A shift as it is shown. With no users, it is a gap."""

    starts_at: datetime
    ends_at: datetime
    users: list[User]
    overridden: bool
    # Why its people could not answer a page.
    troubles: list[str]


@dataclass(frozen=True)
class Standing:
    schedule: Schedule
    now: Duty
    next: Duty | None
    flags: list[Flag]


@dataclass(frozen=True)
class Overview:
    schedules: list[Standing]
    route_flags: list[Flag]

    @property
    def flags(self) -> list[Flag]:
        return [*self.route_flags, *(flag for each in self.schedules for flag in each.flags)]


def visible_schedules(actor: Actor) -> QuerySet[Schedule]:
    schedules = Schedule.objects.select_related("team", "feed")
    if actor.team_ids is None:
        return schedules
    theirs = _own(actor) | Q(team=None) | Q(levels__route__team__in=actor.team_ids)
    return schedules.filter(pk__in=Schedule.objects.filter(theirs).values("pk"))


def may_override(schedule: Schedule, actor: Actor) -> bool:
    """Somebody who is confined may in their teams' schedules, and in those they take turns in."""
    if not actor.can(Role.RESPONDER) or actor.team_ids is None:
        return actor.can(Role.RESPONDER)
    theirs = _own(actor) | Q(team=None, levels__route__team__in=actor.team_ids)
    return Schedule.objects.filter(theirs, pk=schedule.pk).exists()


def schedule_named(name: str, actor: Actor) -> Schedule:
    return one(visible_schedules(actor), name=name.replace("\0", " "))


def visible_routes(actor: Actor) -> QuerySet[Route]:
    named = (f"levels__{whom}" for whom in Level.WHOM)
    routes = Route.objects.select_related("team").prefetch_related(*named)
    if actor.team_ids is None:
        return routes
    return routes.filter(Q(team=None) | Q(team__in=actor.team_ids))


def duties(schedule: Schedule, start: datetime, end: datetime) -> list[Duty]:
    shifts = shifts_of(schedule, start, end)
    users = User.objects.in_bulk({pk for shift in shifts for pk in shift.users})
    troubles = coverage.troubles_in(schedule, shifts)
    return [
        Duty(
            shift.start,
            shift.end,
            sorted((users[pk] for pk in shift.users), key=str),
            shift.overridden,
            [troubles[pk] for pk in sorted(shift.users) if pk in troubles],
        )
        for shift in shifts
    ]


def standing(schedule: Schedule) -> Standing:
    now = clock.now()
    first, *later = duties(schedule, now, now + _NEXT_WITHIN)
    following = next((duty for duty in later if duty.users != first.users), None)
    return Standing(schedule, first, following, coverage.schedule_flags(schedule, now))


def overview(actor: Actor) -> Overview:
    schedules = [standing(schedule) for schedule in visible_schedules(actor)]
    return Overview(schedules, list(coverage.route_flags(visible_routes(actor))))


def spans(
    schedule: Schedule, start: datetime, end: datetime
) -> list[tuple[User, datetime, datetime]]:
    """Each person's unbroken times on call."""
    found = spans_of(shifts_of(schedule, start, end))
    users = User.objects.in_bulk({span.user for span in found})
    return [(users[span.user], span.start, span.end) for span in found]


def colleagues(actor: Actor) -> QuerySet[User]:
    """Those whom the actor is offered for an override."""
    users = User.objects.filter(is_active=True).order_by("username")
    if actor.team_ids is None:
        return users
    return users.filter(Q(pk=actor.user_id) | Q(teams__in=actor.team_ids)).distinct()


def responders_of(incident: Incident) -> QuerySet[User]:
    """Those who could work on it."""
    teams = [incident.team_id, *incident.affected_teams.values_list("pk", flat=True)]
    sees = Q(profile__confined=False) | Q(profile__role=Role.ADMIN) | Q(teams__in=teams)
    responds = Q(profile__role__in=[role for role in Role if role.includes(Role.RESPONDER)])
    users = User.objects.filter(Q(is_superuser=True) | (responds & sees), is_active=True)
    return users.distinct().order_by("username")


def teams_with_a_route() -> list[str]:
    return sorted({route.team.name for route in usable_routes() if route.team})


def coming_overrides(schedule: Schedule) -> QuerySet[Override]:
    standing = schedule.overrides.filter(ends_at__gt=clock.now())
    return standing.select_related("user", "replaces").order_by("starts_at")


def calendar_file(actor: Actor, name: str = "") -> bytes:
    """Of one schedule or, without a name, of the actor's own shifts."""
    if name:
        return as_icalendar(name, [schedule_named(name, actor)], clock.now())
    only = person_behind(actor).pk
    return as_icalendar(_("On call"), visible_schedules(actor), clock.now(), only)


def person_behind(actor: Actor) -> User:
    if actor.user_id is None:
        raise RefusedError(_("This needs a token that belongs to a user."))
    return User.objects.get(pk=actor.user_id)


def own_channels(actor: Actor) -> QuerySet[Channel]:
    """In the order in which they ring."""
    return person_behind(actor).channels.order_by(F("after").asc(nulls_first=True), "pk")


def _own(actor: Actor) -> Q:
    return Q(team__in=actor.team_ids) | Q(rotations__members__user=actor.user_id)
