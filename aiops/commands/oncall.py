"""Who is on call: schedules, overrides and swaps, and the routes that lead to them."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Annotated

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _
from pydantic import AfterValidator, AwareDatetime, Field

from aiops.accounts.models import ApiToken
from aiops.accounts.scopes import TokenScope
from aiops.accounts.tokens import issue_token, revoke_token
from aiops.commands.base import Command, Line
from aiops.config.apply import apply_item
from aiops.config.values import find_named
from aiops.core.durations import Duration
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.types import Schema
from aiops.queries.base import one
from aiops.queries.oncall import may_override, person_behind, schedule_named, visible_routes
from incidents.oncall import overrides
from incidents.oncall.models import YEARS, Override, Schedule
from incidents.states import Severity


def _plausible(moment: datetime) -> datetime:
    if moment.year not in YEARS:
        raise ValueError(gettext("Check the year."))
    return moment


Moment = Annotated[AwareDatetime, AfterValidator(_plausible)]
# Without an offset, it is on the rotation's clock.
LocalMoment = Annotated[datetime, AfterValidator(_plausible)]
Names = Annotated[list[Line], Field(max_length=200)]


class AddOverride(Command):
    name, label = "add_override", _("Override")
    about = _("Puts somebody on call for a time, whatever the rotations say.")

    user: Line
    starts_at: Moment
    ends_at: Moment
    replaces: Line = Field("", description="Whose place they take. By default, everybody's.")

    def run(self, schedule: str, actor: Actor) -> Override:
        override = Override(
            schedule=schedule_to_override(schedule, actor),
            user=user_named(self.user),
            starts_at=self.starts_at,
            ends_at=self.ends_at,
            replaces=user_named(self.replaces) if self.replaces else None,
        )
        return overrides.add(override, actor=actor)


class SwapShifts(Command):
    name, label = "swap_shifts", _("Swap shifts")
    about = _("Two people each take one shift of the other.")

    user: Line
    at: Moment = Field(description="Any time in the shift that `user` gives away.")
    other_user: Line
    other_at: Moment

    def run(self, schedule: str, actor: Actor) -> list[Override]:
        found = schedule_to_override(schedule, actor)
        one, other = (user_named(self.user), self.at), (user_named(self.other_user), self.other_at)
        return overrides.swap(found, one, other, actor=actor)


class RotationItem(Schema):
    users: Names
    starts_at: LocalMoment
    shift: Duration = timedelta(days=7)
    ends_at: LocalMoment | None = None
    time_zone: Line = ""
    restrictions: Names = Field([], examples=[["mon-fri 18:00-09:00", "sat,sun"]])
    layer: int | None = Field(None, description="By default, its place in the list.")


class SetSchedule(Command):
    name, label, role = "set_schedule", _("Save the schedule"), Role.ADMIN
    about = _("Adds the schedule, or replaces all of it but its overrides.")

    team: Line | None = None
    time_zone: Line = "UTC"
    feed: Line | None = Field(None, description="The name of an `icalendar` connection.")
    rotations: list[RotationItem] = Field([], max_length=50)

    def run(self, name: str, actor: Actor) -> Schedule:
        item = self.model_dump(mode="json")
        item["rotations"] = [it.model_dump(mode="json", exclude_none=True) for it in self.rotations]
        apply_item("schedules", item | {"name": name}, actor=actor)
        return schedule_named(name, actor)


class LevelItem(Schema):
    schedules: Names = []
    users: Names = []
    channels: Names = []
    wait: Duration = timedelta(minutes=10)


class SetRoute(Command):
    name, label, role = "set_route", _("Save the route"), Role.ADMIN
    about = _("Adds the route, or replaces it.")

    team: Line | None = None
    min_severity: Severity = Severity.CRITICAL
    levels: list[LevelItem] = Field(max_length=50)

    def run(self, name: str, actor: Actor) -> None:
        apply_item("routes", self.model_dump(mode="json") | {"name": name}, actor=actor)


def delete_schedule(name: str, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    apply_item("schedules", {"name": schedule_named(name, actor).name, "delete": True}, actor=actor)


def delete_route(name: str, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    route = one(visible_routes(actor), name=name)
    apply_item("routes", {"name": route.name, "delete": True}, actor=actor)


def cancel_override(schedule: str, override_id: int, actor: Actor) -> None:
    found = one(schedule_to_override(schedule, actor).overrides.all(), pk=override_id)
    overrides.cancel(found, actor=actor)


@transaction.atomic
def renew_calendar_token(actor: Actor) -> str:
    """A token for a calendar app, which reads only shifts. The last one stops working."""
    user = person_behind(actor)
    # Anybody may have this one, which can do less than they can.
    name, issuer = f"calendar {user.pk}", replace(actor, role=Role.ADMIN)
    if ApiToken.objects.filter(name=name, user=user).exists():
        revoke_token(name, actor=issuer)
    return issue_token(name, Role.VIEWER, actor=issuer, user=user, scopes=[TokenScope.CALENDAR])


def schedule_to_override(name: str, actor: Actor) -> Schedule:
    actor.require(Role.RESPONDER)
    if not may_override(schedule := schedule_named(name, actor), actor):
        raise ForbiddenError(gettext("This schedule is not one of your teams'."))
    return schedule


def user_named(name: str) -> User:
    try:
        return find_named(User, name)
    except ValueError:
        raise RefusedError(gettext("There is no user called %(name)r.") % {"name": name}) from None
