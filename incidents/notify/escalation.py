"""Takes a locked incident up the levels of its routes, and queues a page for each channel."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from django.db.models import QuerySet

from aiops.core.redaction import redact
from aiops.jobs import queue
from incidents import stages
from incidents.models import Incident
from incidents.notify.models import Channel, Escalation, Level, Message, Page, PageQuerySet, Route
from incidents.states import Severity

# These can take news without disturbing anybody. On the others, every message rings.
_CAN_BE_QUIET = (Channel.Kind.CHAT, Channel.Kind.WEBHOOK)


@dataclass
class Pager:
    """One round of paging, in which a channel that several routes share is paged once."""

    incident: Incident
    now: datetime
    paged: set[tuple[int, str]] = field(default_factory=set)
    # The channels that ring in this round.
    ringing: set[int] = field(default_factory=set)

    def escalations(self) -> list[Escalation]:
        return list(Escalation.objects.filter(incident=self.incident).select_related("route"))

    def rung(self, at_least: str = Severity.INFO) -> QuerySet[Message]:
        """The messages that have rung for this fault, also as an incident merged into this one."""
        return self.incident.messages.filter(rung_as__in=Severity(at_least).and_worse)

    def channels_rung(self, at_least: str = Severity.INFO) -> set[int]:
        return set(self.rung(at_least).values_list("channel", flat=True))

    def start(
        self, route: Route, reason: Page.Reason, text: str, skip: Collection[int] = ()
    ) -> None:
        """Page the route's first level, but for the channels in `skip`, which already know."""
        escalation, _ = Escalation.objects.get_or_create(incident=self.incident, route=route)
        self._reach(escalation, _levels(route)[0], reason, text, skip)

    def step_up(self, escalation: Escalation, text: str, skip: Collection[int] = ()) -> bool:
        """Page the next level; False if there is none."""
        higher = [level for level in _levels(escalation.route) if level.number > escalation.level]
        if higher:
            self._reach(escalation, higher[0], Page.Reason.NEXT_LEVEL, text, skip)
        return bool(higher)

    def repeat_level(self, escalation: Escalation, reason: Page.Reason, text: str) -> None:
        levels = _levels(escalation.route)
        reached = [level for level in levels if level.number <= escalation.level] or levels[:1]
        self._reach(escalation, reached[-1], reason, text, ())

    def update(self, reason: Page.Reason, text: str) -> None:
        """Bring the news to the channels that have rung, without ringing them again."""
        for message in self.rung().select_related("channel"):
            if message.channel_id in self.ringing:
                self.page(message, reason, text)
            elif message.channel.kind in _CAN_BE_QUIET:
                self.page(message, reason, text, quiet=True)

    def still_ringing(self) -> set[int]:
        """The channels to which a repeat would add nothing.

        A page is still on its way to them, or they are PagerDuty, which repeats by itself and
        does not tell us of an acknowledgement.
        """
        waiting = self._rings().waiting().values_list("message__channel", flat=True)
        pagerduty = self.rung().filter(channel__kind=Channel.Kind.PAGERDUTY)
        return {*waiting, *pagerduty.values_list("channel", flat=True)}

    def has_rung_since(self, moment: datetime) -> bool:
        return self._rings().filter(created_at__gte=moment).exists()

    def level_is_down(self, escalation: Escalation) -> bool:
        """Whether every channel of the level reached has failed to deliver its page."""
        channels = Channel.objects.filter(
            levels__route=escalation.route, levels__number=escalation.level
        )
        failed = self._rings().waiting().filter(message__failures__gt=0)
        return not channels.exclude(pk__in=failed.values("message__channel")).exists()

    def reaches_nobody(self) -> bool:
        """Whether the latest round of pages is failing on every channel."""
        if (latest := self._rings().last()) is None:
            return False
        together = self._rings().filter(created_at=latest.created_at).select_related("message")
        return all(page.state == "failing" for page in together)

    def page(self, message: Message, reason: Page.Reason, text: str, quiet: bool = False) -> None:
        if (message.channel_id, reason) not in self.paged:
            self.paged.add((message.channel_id, reason))
            message.pages.create(reason=reason, text=redact(text), created_at=self.now, quiet=quiet)

    def _rings(self) -> PageQuerySet:
        return Page.objects.ringing().filter(message__incident=self.incident)

    def _reach(
        self,
        escalation: Escalation,
        level: Level,
        reason: Page.Reason,
        text: str,
        skip: Collection[int],
    ) -> None:
        for channel in level.channels.exclude(pk__in=skip):
            message, _ = Message.objects.update_or_create(
                incident=self.incident,
                channel=channel,
                defaults={"rung_as": self.incident.severity},
            )
            self.ringing.add(channel.pk)
            self.page(message, reason, text)
        escalation.level, escalation.next_at = level.number, self.now + level.wait
        escalation.save()
        queue.enqueue(stages.ANNOUNCE, self.incident.pk, due_at=escalation.next_at)


def first_channels(route: Route) -> set[int]:
    return set(_levels(route)[0].channels.values_list("pk", flat=True))


def _levels(route: Route) -> list[Level]:
    return list(route.levels.filter(channels__isnull=False).distinct())
