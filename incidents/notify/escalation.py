"""Takes a locked incident up the levels of its routes."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import timedelta

from aiops.audit import trail
from aiops.core.language import recorded
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents import stages
from incidents.notify.audience import Audience, audience_of
from incidents.notify.models import Channel, Escalation, Page, Route
from incidents.notify.ringing import Ringer
from incidents.notify.routing import route_for, route_to_a_person, usable_routes
from incidents.states import Severity

# How often a route with nobody on call is looked at again.
_RECHECK = timedelta(minutes=1)
Reason = Page.Reason


@dataclass
class Pager(Ringer):
    """Pages along routes. A level with nobody on call leads to the next at once."""

    _audiences: dict[Route, list[Audience]] = field(default_factory=dict)

    def escalations(self) -> list[Escalation]:
        return list(Escalation.objects.filter(incident=self.incident).select_related("route"))

    def first_channels(self, route: Route) -> set[int]:
        """Those that would ring at once if the route were started now."""
        first = set()
        for audience in _until_somebody(self._levels(route)):
            first |= {channel.pk for channel in audience.channels}
            for own in (list(user.channels.all()) for user in audience.people):
                first |= {it.pk for it in own if it.delay == min(each.delay for each in own)}
        return first

    def has_told(self, route: Route, informed: Collection[int]) -> bool:
        """Whether starting the route would ring none but these channels."""
        first = self.first_channels(route)
        return bool(first) and first <= set(informed)

    def start(self, route: Route, reason: Reason, text: str, skip: Collection[int] = ()) -> None:
        """Page the route's first level, but for the channels in `skip`, which already know."""
        escalation, _ = Escalation.objects.get_or_create(incident=self.incident, route=route)
        if not self._reach(escalation, self._levels(route), reason, text, skip):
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
        channels = Channel.objects.in_service()
        if people := list(escalation.people.all()):
            return self.all_fail(channels.filter(user__in=people))
        return self.all_fail(
            channels.filter(levels__route=escalation.route, levels__number=escalation.level)
        )

    def _levels(self, route: Route) -> list[Audience]:
        if route not in self._audiences:
            levels = route.levels.in_use()
            self._audiences[route] = [audience_of(it, self.incident, self.now) for it in levels]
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
        escalation.people.set(last.people if last else [])
        self._wait(escalation, last.level.wait if last else _RECHECK)
        return bool(last and not last.vacant)

    def _fall_back(
        self, route: Route, reason: Reason, text: str, skip: Collection[int], again: bool = False
    ) -> None:
        """A gap is no reason to wake the fallback for less than it is there for."""
        find = route_for if reason in (Reason.OPENED, Reason.WORSE) else route_to_a_person
        severity = max(map(Severity, (route.min_severity, self.incident.severity)), key=_rank)
        fallback = find(usable_routes(), None, severity)
        if fallback is None or fallback == route:
            return
        escalation = next((each for each in self.escalations() if each.route == fallback), None)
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
        escalation.save()
        queue.enqueue(stages.ANNOUNCE, self.incident.pk, due_at=escalation.next_at)

    def _note_vacancy(self, audience: Audience) -> None:
        summary = recorded(
            "Nobody who can be paged is on level %(level)s of route %(route)s.",
            level=audience.level.number,
            route=audience.level.route,
        )
        trail.record(
            trail.Kind.NOTIFICATION, "level_vacant", SYSTEM, summary, incident_id=self.incident.pk
        )


def _until_somebody(levels: list[Audience]) -> list[Audience]:
    staffed = (index for index, each in enumerate(levels) if not each.vacant)
    return levels[: next(staffed, len(levels)) + 1]


def _rank(severity: Severity) -> int:
    return severity.rank
