"""Queues a locked incident's pages: for a channel at once, for a person channel by channel."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db.models import Min, QuerySet

from aiops.core.redaction import redact
from aiops.jobs import queue
from incidents import stages
from incidents.models import Incident
from incidents.notify.audience import reachable
from incidents.notify.models import Channel, Message, Page, PagedPerson, PageQuerySet
from incidents.states import Severity

# These can take news without disturbing anybody. On the others, every message rings.
_CAN_BE_QUIET = (Channel.Kind.CHAT, Channel.Kind.WEBHOOK)


@dataclass
class Ringer:
    """One round of paging, in which a channel or a person that routes share is paged once."""

    incident: Incident
    now: datetime
    paged: set[tuple[int, str]] = field(default_factory=set)
    # The channels that ring in this round.
    ringing: set[int] = field(default_factory=set)

    def rung(self, at_least: str = Severity.INFO) -> QuerySet[Message]:
        """The messages that have rung for this fault, also as an incident merged into this one."""
        return self.incident.messages.filter(rung_as__in=Severity(at_least).and_worse)

    def channels_rung(self, at_least: str = Severity.INFO) -> set[int]:
        """With all the channels of a person who has been paged, also those that ring later."""
        people = self.incident.paged_people.filter(rung_as__in=Severity(at_least).and_worse)
        return {*self.rung(at_least).values_list("channel", flat=True), *_channels_of(people)}

    def still_ringing(self, since: datetime | None) -> set[int]:
        """The channels to which a repeat would add nothing.

        A page is still on its way to them, or another route has paged their owner `since`, or they
        are PagerDuty, which repeats by itself and may not tell us of an acknowledgement.
        """
        waiting = self._rings().waiting().values_list("message__channel", flat=True)
        pagerduty = self.rung().filter(channel__kind=Channel.Kind.PAGERDUTY)
        awake = self.incident.paged_people.filter(paged_at__gt=since or self.now)
        return {*waiting, *pagerduty.values_list("channel", flat=True), *_channels_of(awake)}

    def has_rung_since(self, moment: datetime) -> bool:
        return self._rings().filter(created_at__gte=moment).exists()

    def all_fail(self, channels: QuerySet[Channel]) -> bool:
        """Whether each of them has failed to deliver its page."""
        failed = self._rings().waiting().filter(message__failures__gt=0)
        return not channels.exclude(pk__in=failed.values("message__channel")).exists()

    def reaches_nobody(self) -> bool:
        """Whether the latest round of pages is failing on every channel."""
        if (latest := self._rings().last()) is None:
            return False
        # A person's later channels belong to the round in which the first one rang.
        person = self.incident.paged_people.filter(user__channels__messages=latest.message_id)
        began = person.aggregate(at=Min("paged_at"))["at"] or latest.created_at
        together = self._rings().filter(created_at__gte=min(began, latest.created_at))
        return all(page.state == "failing" for page in together.select_related("message"))

    def ring(self, channel: Channel, reason: Page.Reason, text: str) -> None:
        message, _ = Message.objects.update_or_create(
            incident=self.incident, channel=channel, defaults={"rung_as": self.incident.severity}
        )
        self.ringing.add(channel.pk)
        self.page(message, reason, text)

    def ring_person(
        self, user: User, reason: Page.Reason, text: str, skip: Collection[int] = ()
    ) -> None:
        """Ring their first channels. The later ones follow unless somebody acknowledges."""
        channels = list(user.channels.all())
        if all(channel.pk in skip for channel in channels):
            return
        known = self.incident.paged_people.filter(user=user).first()
        person = known or PagedPerson(incident=self.incident, user=user)
        # Beginning anew at each repeat, a short wait would never get to the last channel.
        if person.next_at is None and person.paged_at != self.now:
            self._go_to(person, min(channel.delay for channel in channels), channels)
            person.called_in = False
        person.paged_at, person.rung_as = self.now, self.incident.severity
        person.reason, person.text = reason, redact(text)
        person.save()
        for channel in channels:
            if channel.delay <= person.reached and channel.pk not in skip:
                self.ring(channel, reason, text)

    def call_in(self, user: User, text: str) -> None:
        self.ring_person(user, Page.Reason.ASKED, text)
        self.incident.paged_people.filter(user=user).update(called_in=True)

    def ring_later_channels(self, reasons: Collection[str] = Page.RINGING) -> None:
        """Those whose time has come, and at once where all before them have failed."""
        waiting = self.incident.paged_people.filter(reason__in=reasons).exclude(next_at=None)
        for person in waiting.select_related("user"):
            while person.next_at:
                own = person.user.channels.all()
                later = [channel for channel in own if channel.delay > person.reached]
                earlier = own.exclude(pk__in=[channel.pk for channel in later])
                if not (later and reachable([person.user_id], self.incident)):
                    person.next_at = None
                elif person.next_at <= self.now or self.all_fail(earlier):
                    self._go_to(person, min(channel.delay for channel in later), later)
                    for channel in later:
                        if channel.delay == person.reached and not self.all_fail(
                            own.filter(pk=channel.pk)
                        ):
                            self.ring(channel, Page.Reason(person.reason), person.text)
                else:
                    break
                person.save()

    def leave_people_alone(self) -> None:
        """After an acknowledgement, no later channel rings and no failed call is tried again.

        Somebody who was called in is spared until they answer or take the incident over.
        """
        people = self.incident.paged_people
        awaited = people.filter(called_in=True).exclude(user=self.incident.held_by_id)
        if people.exclude(pk__in=awaited).update(next_at=None):
            own = self._rings().waiting().filter(message__channel__user__isnull=False)
            own.exclude(message__channel__user__in=awaited.values("user")).update(withdrawn=True)

    def update(self, reason: Page.Reason, text: str) -> None:
        """Bring the news to the channels that have rung, without ringing them again."""
        for message in self.rung().select_related("channel"):
            if message.channel_id in self.ringing:
                self.page(message, reason, text)
            elif message.channel.kind in _CAN_BE_QUIET:
                self.page(message, reason, text, quiet=True)

    def page(self, message: Message, reason: Page.Reason, text: str, quiet: bool = False) -> None:
        if reason not in Page.RINGING and message.channel.kind == Channel.Kind.VOICE:
            return
        if (message.channel_id, reason) not in self.paged:
            self.paged.add((message.channel_id, reason))
            message.pages.create(reason=reason, text=redact(text), created_at=self.now, quiet=quiet)

    def _go_to(self, person: PagedPerson, delay: timedelta, channels: list[Channel]) -> None:
        waits = [channel.delay - delay for channel in channels if channel.delay > delay]
        person.reached, person.next_at = delay, self.now + min(waits) if waits else None
        if person.next_at:
            queue.enqueue(stages.ANNOUNCE, self.incident.pk, due_at=person.next_at)

    def _rings(self) -> PageQuerySet:
        return Page.objects.ringing().filter(message__incident=self.incident)


def _channels_of(people: QuerySet[PagedPerson]) -> set[int]:
    return set(Channel.objects.filter(user__in=people.values("user")).values_list("pk", flat=True))
