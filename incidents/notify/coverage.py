"""Says beforehand where a page would find nobody."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.core.roles import Role
from incidents.notify.models import Route
from incidents.oncall.models import Schedule
from incidents.oncall.resolver import Shift
from incidents.oncall.shifts import shifts_of

AHEAD = timedelta(days=14)


@dataclass(frozen=True)
class Flag:
    # The name of a schedule or of a route.
    where: str
    # What is amiss, in any language: "gap", "feed" or a user's id.
    about: str
    text: str
    # When it first matters, and until when; None if it does all the time.
    starts_at: datetime | None = None
    ends_at: datetime | None = None


def trouble_of(user: User, routes: Collection[Route] = ()) -> str:
    """Why this person could not answer a page along these routes; empty if they could."""
    channels, actor = list(user.channels.select_related("connection")), actor_for(user)
    if not user.is_active:
        why = _("%(user)s has been deactivated.")
    elif not channels:
        why = _("%(user)s has no channel.")
    elif all(it.failing_since or (it.connection and it.connection.last_error) for it in channels):
        why = _("Every channel of %(user)s is failing.")
    elif actor.team_ids is not None and any(it.team_id not in actor.team_ids for it in routes):
        why = _("%(user)s is confined to teams, and is not paged for the incidents of others.")
    elif not actor.can(Role.RESPONDER):
        why = _("%(user)s is a viewer, and cannot acknowledge.")
    else:
        return ""
    return why % {"user": user}


def troubles_in(schedule: Schedule, shifts: Sequence[Shift]) -> dict[int, str]:
    """By user id, for those who have one."""
    routes = set(Route.objects.filter(levels__schedules=schedule))
    users = User.objects.filter(pk__in={pk for shift in shifts for pk in shift.users})
    return {user.pk: why for user in users if (why := trouble_of(user, routes))}


def schedule_flags(schedule: Schedule, now: datetime) -> list[Flag]:
    """The first gap, and each person's first shift that they could not answer."""
    shifts, flags = shifts_of(schedule, now, now + AHEAD), []
    if gaps := [shift for shift in shifts if not shift.users]:
        text = _("Nobody is on call.")
        if len(gaps) > 1:
            text = _("Nobody is on call, in the first of %(count)s gaps within two weeks.")
        text %= {"count": len(gaps)}
        flags.append(Flag(schedule.name, "gap", text, gaps[0].start, gaps[0].end))
    for user, why in troubles_in(schedule, shifts).items():
        first = next(shift for shift in shifts if user in shift.users)
        flags.append(Flag(schedule.name, str(user), why, first.start, first.end))
    if schedule.feed_problem:
        flags.append(Flag(schedule.name, "feed", schedule.feed_problem))
    return sorted(flags, key=lambda flag: flag.starts_at or now)


def route_flags(routes: QuerySet[Route]) -> Iterator[Flag]:
    """For the people whom a level names itself."""
    for route in routes.filter(levels__users__isnull=False).distinct():
        for user in User.objects.filter(levels__route=route).distinct().order_by("username"):
            if why := trouble_of(user, [route]):
                yield Flag(route.name, str(user.pk), why)


def all_flags(now: datetime) -> list[Flag]:
    """A schedule that no route names pages nobody anyway."""
    used = Schedule.objects.filter(levels__isnull=False).distinct()
    flags = [flag for schedule in used for flag in schedule_flags(schedule, now)]
    return [*flags, *route_flags(Route.objects.all())]
