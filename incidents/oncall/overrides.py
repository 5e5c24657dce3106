"""Overrides and swaps. Whoever calls these has checked that the actor may change the schedule."""

from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _

from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor
from incidents.oncall.models import Override, Schedule
from incidents.oncall.resolver import spans_of
from incidents.oncall.shifts import shifts_of

# How far a shift that is swapped is followed to either side.
_LONGEST_SHIFT = timedelta(days=45)


@transaction.atomic
def add(override: Override, *, actor: Actor) -> Override:
    """Asking for the same again makes no second one."""
    now, user, schedule = clock.now(), override.user, override.schedule
    lock_name("configuration")
    if override.ends_at <= now:
        raise RefusedError(_("That time is over."))
    if not user.is_active:
        raise RefusedError(_("%(user)s has been deactivated.") % {"user": user})
    teams = actor_for(user).team_ids
    if schedule.team_id and teams is not None and schedule.team_id not in teams:
        raise RefusedError(
            _("%(user)s cannot see the incidents of %(team)s.")
            % {"user": user, "team": schedule.team}
        )
    same = schedule.overrides.filter(
        user=user, ends_at=override.ends_at, replaces=override.replaces
    )
    earlier = same.filter(starts_at=override.starts_at).last()
    if earlier and earlier == schedule.overrides.last():
        return earlier
    if earlier:
        trail.record_change(earlier, actor, trail.snapshot(earlier), None)
        earlier.delete()
    try:
        override.full_clean()
    except ValidationError as error:
        raise RefusedError(" ".join(error.messages)) from None
    override.save()
    trail.record_change(override, actor, None, trail.snapshot(override))
    return override


@transaction.atomic
def swap(
    schedule: Schedule, one: tuple[User, datetime], other: tuple[User, datetime], *, actor: Actor
) -> list[Override]:
    """Each takes the shift that the other has at the given time."""
    lock_name("configuration")
    if one[0] == other[0]:
        raise RefusedError(_("A swap needs two people."))
    first, second = _handed_to(other[0], schedule, *one), _handed_to(one[0], schedule, *other)
    if first.starts_at < second.ends_at and second.starts_at < first.ends_at:
        raise RefusedError(_("These two shifts overlap, so they cannot be swapped."))
    first = add(first, actor=actor)
    second.in_return = first
    return [first, add(second, actor=actor)]


@transaction.atomic
def cancel(override: Override, *, actor: Actor) -> None:
    """With the other half of a swap. What has begun ends now, and what is over stays."""
    lock_name("configuration")
    now = clock.now()
    both = Q(pk__in=[override.pk, override.in_return_id]) | Q(in_return=override)
    if not (standing := list(Override.objects.filter(both, ends_at__gt=now))):
        raise ConflictError(_("That time is over."))
    for each in standing:
        before, begun = trail.snapshot(each), each.starts_at < now
        each.ends_at = now
        trail.record_change(each, actor, before, trail.snapshot(each) if begun else None)
        if begun:
            each.save(update_fields=["ends_at"])
        else:
            each.delete()


def _handed_to(taker: User, schedule: Schedule, user: User, at: datetime) -> Override:
    """What is left of the shift that `user` has at that time."""
    before = shifts_of(schedule, at - _LONGEST_SHIFT, at)
    for span in spans_of([*before, *shifts_of(schedule, at, at + _LONGEST_SHIFT)]):
        if span.user == user.pk and span.start <= at < span.end:
            start = max(span.start, clock.now())
            return Override(
                schedule=schedule, user=taker, replaces=user, starts_at=start, ends_at=span.end
            )
    raise ConflictError(_("%(user)s is not on call at that time.") % {"user": user})
