"""Takes a locked incident up the levels of its routes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from aiops.core.language import recorded
from incidents.notify.audience import Audience
from incidents.notify.models import Announcement, Escalation, Page, Route
from incidents.notify.ringing import Ringer
from incidents.notify.routing import route_for, route_to_a_person, routes_in_charge
from incidents.oncall.models import Member, Schedule
from incidents.states import Severity

# How often a route with nobody on call is looked at again.
_RECHECK = timedelta(minutes=1)
Reason = Page.Reason


@dataclass(kw_only=True)
class Pager(Ringer):
    """Pages along routes. A level with nobody on call leads to the next at once."""

    escalations: dict[Route, Escalation]
    # Each escalation's rows in `Escalation.people`.
    on_levels: dict[Route, list[Any]]
    # It has no id until the incident is first announced.
    told: Announcement
    # How often a person has corrected what was said.
    corrections: int
    # How often an acknowledgement has lapsed in this round.
    lapses: int = 0
    _audiences: dict[Route, list[Audience]] = field(default_factory=dict)

    def escalation_on(self, route: Route) -> Escalation:
        if route not in self.escalations:
            new = Escalation(incident_id=self.incident.pk, route=route)
            self.escalations[route], self.on_levels[route] = self.changes.add(new), []
        return self.escalations[route]

    def routes_in_charge(self) -> set[Route]:
        return routes_in_charge(self.incident, self.directory.usable_routes, self.teams)

    def first_channels(self, route: Route) -> set[int]:
        """Those that would ring at once if the route were started now."""
        first = set()
        for audience in _until_somebody(self._levels(route)):
            first |= {channel.pk for channel in audience.channels}
            for own in map(self.directory.channels_of, audience.people):
                first |= {it.pk for it in own if it.delay == min(each.delay for each in own)}
        return first

    def has_told(self, route: Route, informed: Collection[int]) -> bool:
        """Whether starting the route would ring none but these channels."""
        first = self.first_channels(route)
        return bool(first) and first <= set(informed)

    def start(self, route: Route, reason: Reason, text: str, skip: Collection[int] = ()) -> None:
        """Page the route's first level, but for the channels in `skip`, which already know."""
        if not self._reach(self.escalation_on(route), self._levels(route), reason, text, skip):
            self._fall_back(route, reason, text, skip)

    def start_when_staffed(self, escalation: Escalation) -> None:
        """For a route that had nobody on call."""
        if any(self._levels(escalation.route)):
            self.start(
                escalation.route, Reason.OPENED, "", self.channels_rung(self.incident.severity)
            )
        else:
            self._wait(escalation, _RECHECK)

    def step_up(self, escalation: Escalation, text: str, skip: Collection[int] = ()) -> bool:
        """Page the next level; False if there is none with anybody to page."""
        higher = [
            each for each in self._levels(escalation.route) if each.level.number > escalation.level
        ]
        if any(higher):
            self._reach(escalation, higher, Reason.NEXT_LEVEL, text, skip)
        return any(higher)

    def repeat_level(self, escalation: Escalation, reason: Reason, text: str) -> None:
        """Page whoever is now on the level reached, or on the nearest that has somebody."""
        levels = self._levels(escalation.route)
        staffed = [each for each in levels if not each.vacant]
        reached = [each for each in staffed if each.level.number <= escalation.level]
        if not self._reach(escalation, reached[-1:] or levels, reason, text, ()):
            self._fall_back(escalation.route, reason, text, (), again=True)

    def level_is_down(self, escalation: Escalation) -> bool:
        """Whether no page gets to the level's people or, if it has none, to its channels."""
        if on_level := self.on_levels[escalation.route]:
            own = (it for row in on_level for it in self.directory.channels_of(row.user_id))
            return self.all_fail(filter(self.directory.in_service, own))
        return self.all_fail(self.directory.channels_on(escalation.route, escalation.level))

    def await_answer(self, route: Route) -> None:
        """For a team that was paged in addition. If nobody is known to be in it, anybody counts."""
        if route.team_id not in (None, self.incident.team_id):
            known = bool(self.on_levels[route]) or people_of(route).exists()
            self.escalations[route].called_in = known

    def stop(self) -> None:
        """After an acknowledgement. The route of a team that was called in goes on."""
        for escalation in self.escalations.values():
            if not escalation.called_in:
                escalation.next_at = None
        awaited = self._awaited()
        self.leave_people_alone(but=[it.user_id for r in awaited for it in self.on_levels[r]])
        if awaited:
            self.reopen_acknowledgement()

    def reopen_acknowledgement(self) -> None:
        """The acknowledgement stands, but it was not given by those who are paged now."""
        if not self.incident.awaits_acknowledgement:
            self.incident.paged_since_acknowledged = True
            self.incident.save(update_fields=["paged_since_acknowledged"])

    def rings_only_others(self, channel_id: int) -> bool:
        """Whether just teams that were called in have yet to answer, on other channels."""
        awaited = self._awaited()
        under_way = [route for route, it in self.escalations.items() if it.next_at]
        if not (self.incident.acknowledged_at and awaited and awaited == under_way):
            return False
        theirs = {it.pk for route in awaited for it in self.directory.channels_on(route)}
        people = {row.user_id for route in awaited for row in self.on_levels[route]}
        return (
            channel_id not in theirs and self.directory.channels[channel_id].user_id not in people
        )

    def forget(self) -> None:
        """Nobody counts as paged any more."""
        on_levels = [row for rows in self.on_levels.values() for row in rows]
        for row in (*on_levels, *self.escalations.values(), *self.people.values()):
            self.changes.remove(row)
        self.escalations, self.on_levels, self.people = {}, {}, {}
        for message in self.messages.values():
            message.rung_as = ""

    def _awaited(self) -> list[Route]:
        return [route for route, it in self.escalations.items() if it.called_in and it.next_at]

    def _levels(self, route: Route) -> list[Audience]:
        if route not in self._audiences:
            self._audiences[route] = self.directory.audiences(route, self.teams)
        return self._audiences[route]

    def _reach(
        self,
        escalation: Escalation,
        levels: list[Audience],
        reason: Reason,
        text: str,
        skip: Collection[int],
    ) -> bool:
        """Page `levels` up to the first that has somebody. False if none has."""
        tried = _until_somebody(levels)
        for audience in tried:
            if audience.vacant:
                self._note_vacancy(audience)
            for channel in audience.channels:
                if channel.pk not in skip:
                    self.ring(channel, reason, text)
            for user in audience.people:
                self.ring_person(user, reason, text, skip)
        last = next(filter(None, reversed(tried)), None)
        escalation.level, escalation.reached_at = last.level.number if last else 0, self.now
        self._put_on_level(escalation, last.people if last else [])
        self._wait(escalation, last.level.wait if last else _RECHECK)
        return bool(last and not last.vacant)

    def _fall_back(
        self, route: Route, reason: Reason, text: str, skip: Collection[int], again: bool = False
    ) -> None:
        """A gap is no reason to wake the fallback for less than it is there for."""
        find = route_for if reason in (Reason.OPENED, Reason.WORSE) else route_to_a_person
        severity = max(map(Severity, (route.min_severity, self.incident.severity)), key=_rank)
        fallback = find(self.directory.usable_routes, None, severity)
        if fallback is None or fallback == route:
            return
        escalation = self.escalations.get(fallback)
        if escalation and again:
            if not (reason == Reason.NEXT_LEVEL and self.step_up(escalation, text)):
                self.repeat_level(escalation, reason, text)
        # One that is under way keeps its own pace.
        elif not (
            escalation and escalation.next_at and reason in (Reason.OPENED, Reason.NEXT_LEVEL)
        ):
            self.start(fallback, reason, text, skip)

    def _wait(self, escalation: Escalation, wait: timedelta) -> None:
        escalation.next_at = self.now + wait
        self.announce_at(escalation.next_at)

    def _put_on_level(self, escalation: Escalation, people: Collection[int]) -> None:
        before = {row.user_id: row for row in self.on_levels[escalation.route]}
        for user in before.keys() - people:
            self.changes.remove(before[user])
        through = Escalation.people.through
        self.on_levels[escalation.route] = [
            before.get(user) or self.changes.add(through(escalation=escalation, user_id=user))
            for user in people
        ]

    def _note_vacancy(self, audience: Audience) -> None:
        summary = recorded(
            "Nobody who can be paged is on level %(level)s of route %(route)s.",
            level=audience.level.number,
            route=audience.level.route,
        )
        self.record("level_vacant", summary)


def people_of(route: Route) -> QuerySet[User]:
    """Those who can answer for its team: the members, and whoever the route can page."""
    schedules = Schedule.objects.filter(levels__route=route)
    users = User.objects.values("pk")
    return User.objects.filter(
        Q(pk__in=users.filter(teams=route.team_id or 0))
        | Q(pk__in=users.filter(levels__route=route))
        | Q(pk__in=users.filter(channels__levels__route=route))
        | Q(pk__in=Member.objects.filter(rotation__schedule__in=schedules).values("user"))
    )


def _until_somebody(levels: list[Audience]) -> list[Audience]:
    staffed = (index for index, each in enumerate(levels) if not each.vacant)
    return levels[: next(staffed, len(levels)) + 1]


def _rank(severity: Severity) -> int:
    return severity.rank
