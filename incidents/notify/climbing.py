"""Takes a locked incident up the levels of its routes, and queues a page for each channel."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from aiops.core import jobs
from aiops.core.redaction import redact
from incidents import stages
from incidents.models import Incident
from incidents.notify.models import Channel, Climb, Level, Message, Page, Route


@dataclass
class Pager:
    """One round of paging, in which a channel that several routes share is paged once."""

    incident: Incident
    now: datetime
    paged: set[tuple[int, str]] = field(default_factory=set)

    def climbs(self) -> list[Climb]:
        return list(Climb.objects.filter(incident=self.incident).select_related("route"))

    def start(self, route: Route, reason: Page.Reason, text: str, skip: Iterable[int] = ()) -> None:
        """Page the route's first level, but for the channels in `skip`, which already know."""
        climb, _ = Climb.objects.get_or_create(incident=self.incident, route=route)
        self._reach(climb, _levels(route)[0], reason, text, set(skip))

    def step_up(self, climb: Climb, text: str) -> bool:
        """Page the next level; False if there is none."""
        higher = [level for level in _levels(climb.route) if level.number > climb.level]
        if higher:
            self._reach(climb, higher[0], Page.Reason.NEXT_LEVEL, text, set())
        return bool(higher)

    def repeat_last(self, climb: Climb, text: str) -> None:
        self._reach(climb, _levels(climb.route)[-1], Page.Reason.NEXT_LEVEL, text, set())

    def level_is_down(self, climb: Climb) -> bool:
        """Whether every channel of the level reached has failed to deliver its page."""
        channels = Channel.objects.filter(levels__route=climb.route, levels__number=climb.level)
        failed = Page.objects.waiting().filter(
            message__incident=self.incident, message__failures__gt=0
        )
        return not channels.exclude(pk__in=failed.values("message__channel")).exists()

    def reaches_nobody(self) -> bool:
        """Whether the latest round of pages is failing on every channel."""
        pages = Page.objects.filter(message__incident=self.incident, reason__in=Page.RINGING)
        if (latest := pages.last()) is None:
            return False
        together = pages.filter(created_at=latest.created_at).select_related("message")
        return all(page.state == "failing" for page in together)

    def page(self, message: Message, reason: Page.Reason, text: str) -> None:
        if (message.channel_id, reason) not in self.paged:
            self.paged.add((message.channel_id, reason))
            message.pages.create(reason=reason, text=redact(text), created_at=self.now)

    def _reach(
        self, climb: Climb, level: Level, reason: Page.Reason, text: str, skip: set[int]
    ) -> None:
        for channel in level.channels.all():
            message, _ = Message.objects.get_or_create(incident=self.incident, channel=channel)
            if channel.pk not in skip:
                self.page(message, reason, text)
        climb.level, climb.next_at = level.number, self.now + level.wait
        climb.save()
        jobs.enqueue(stages.ANNOUNCE, self.incident.pk, due_at=climb.next_at)


def _levels(route: Route) -> list[Level]:
    return list(route.levels.filter(channels__isnull=False).distinct())
