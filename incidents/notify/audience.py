"""Whom the levels of routes reach at one moment. It is read once for a batch of incidents."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from django.contrib.auth.models import User

from aiops.accounts.access import actor_for
from aiops.core.bulk import Reading, Rows, Values
from incidents.notify.models import Channel, Level, Route
from incidents.oncall.models import Schedule
from incidents.oncall.shifts import on_call

# Each takes the `incidents`, and finds only what those can need.
_ROUTE_IDS = """
    SELECT id FROM notify_route WHERE team_id IS NULL OR team_id = ANY(ARRAY(
        SELECT team_id FROM incidents_incident WHERE id = ANY(%(incidents)s) UNION ALL
        SELECT team_id FROM incidents_incident_affected_teams
        WHERE incident_id = ANY(%(incidents)s)))
    UNION ALL SELECT route_id FROM notify_escalation WHERE incident_id = ANY(%(incidents)s)
"""
_ROUTES = Rows.where(Route, f"id = ANY(ARRAY({_ROUTE_IDS}))")
_LEVELS = Values(f"""
    SELECT id, route_id, number, wait,
        ARRAY(SELECT channel_id FROM notify_level_channels WHERE level_id = level.id) AS channels,
        ARRAY(SELECT user_id FROM notify_level_users WHERE level_id = level.id) AS users,
        ARRAY(SELECT schedule_id FROM notify_level_schedules WHERE level_id = level.id) AS schedules
    FROM notify_level level WHERE route_id = ANY(ARRAY({_ROUTE_IDS})) ORDER BY number
""")
_CHANNELS = Rows.where(
    Channel,
    f"""id = ANY(ARRAY(
        SELECT channel_id FROM notify_message WHERE incident_id = ANY(%(incidents)s) UNION ALL
        SELECT channel_id FROM notify_level_channels WHERE level_id = ANY(ARRAY(
            SELECT id FROM notify_level WHERE route_id = ANY(ARRAY({_ROUTE_IDS}))))))
    OR user_id = ANY(ARRAY(
        SELECT user_id FROM notify_pagedperson WHERE incident_id = ANY(%(incidents)s)))
    ORDER BY name""",
)
_DEACTIVATED = Values(
    "SELECT id FROM auth_user WHERE NOT is_active AND id IN (SELECT user_id FROM notify_channel)"
)
QUERIES = _ROUTES, _LEVELS, _CHANNELS, _DEACTIVATED


@dataclass(frozen=True)
class Audience:
    level: Level
    channels: list[Channel]
    # By id.
    people: list[int]
    # The level is meant to wake a person and has none, or has nothing at all to page.
    vacant: bool

    def __bool__(self) -> bool:
        return bool(self.channels or self.people)


class Directory:
    """Routes, channels and people. Those on a schedule are looked up when they are needed."""

    def __init__(self, reading: Reading, now: datetime, paged: Collection[int]) -> None:
        """`paged` are the people whose channels are in the reading."""
        self._now = now
        self.routes = {route.pk: route for route in reading.rows(_ROUTES)}
        self.channels = {channel.pk: channel for channel in reading.rows(_CHANNELS)}
        self._deactivated = {user["id"] for user in reading.values(_DEACTIVATED)}
        self._own: dict[int, list[Channel]] = {
            user: [it for it in self.channels.values() if it.user_id == user] for user in paged
        }
        self._levels = defaultdict(list)
        for level in reading.values(_LEVELS):
            if any(level[whom] for whom in Level.WHOM):
                self._levels[level["route_id"]].append(level)
        # A route that names nobody would swallow pages that the fallback should get.
        self.usable_routes = [route for route in self.routes.values() if route.pk in self._levels]
        self._on_call: dict[int, frozenset[int]] = {}
        self._confined_to: dict[int, frozenset[int] | None] = {}

    def audiences(self, route: Route, teams: Collection[int]) -> list[Audience]:
        """Level by level, for an incident of these teams."""
        found = []
        for row in self._levels[route.pk]:
            named = set(row["users"]).union(*map(self._on_call_in, row["schedules"]))
            people, channels = self.reachable(named, teams), self.channels_on(route, row["number"])
            level = Level(id=row["id"], route=route, number=row["number"])
            level.wait = Level._meta.get_field("wait").to_python(row["wait"])
            meant = people if row["users"] or row["schedules"] else channels
            found.append(Audience(level, channels, people, vacant=not meant))
        return found

    def channels_on(self, route: Route, number: int | None = None) -> list[Channel]:
        """Those in service that this level names, or that any level does."""
        levels = [it for it in self._levels[route.pk] if number in (None, it["number"])]
        named = (self.channels[pk] for level in levels for pk in level["channels"])
        return sorted(filter(self.in_service, named), key=lambda channel: channel.name)

    def channels_of(self, user_id: int) -> list[Channel]:
        if user_id not in self._own:
            own = Channel.objects.filter(user=user_id)
            self._own[user_id] = [self.channels.setdefault(it.pk, it) for it in own]
        return self._own[user_id]

    def in_service(self, channel: Channel) -> bool:
        return channel.user_id not in self._deactivated

    def reachable(self, user_ids: Collection[int], teams: Collection[int]) -> list[int]:
        """Those who have a channel, and may be told of an incident of these teams."""
        active = sorted(pk for pk in user_ids if pk not in self._deactivated)
        return [pk for pk in active if self.channels_of(pk) and self._may_see(pk, teams)]

    def _may_see(self, user_id: int, teams: Collection[int]) -> bool:
        if user_id not in self._confined_to:
            self._confined_to[user_id] = actor_for(User.objects.get(pk=user_id)).team_ids
        own = self._confined_to[user_id]
        return own is None or not own.isdisjoint(teams)

    def _on_call_in(self, schedule_id: int) -> frozenset[int]:
        if schedule_id not in self._on_call:
            self._on_call[schedule_id] = on_call(Schedule.objects.get(pk=schedule_id), self._now)
        return self._on_call[schedule_id]
