"""Queues a locked incident's pages: for a channel at once, for a person channel by channel."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from aiops.audit import trail
from aiops.core.bulk import Changes
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM
from incidents import stages
from incidents.models import Incident
from incidents.notify.audience import Directory
from incidents.notify.models import Channel, Message, Page, PagedPerson
from incidents.states import Severity

# These can take news without disturbing anybody. On the others, every message rings.
_CAN_BE_QUIET = (Channel.Kind.CHAT, Channel.Kind.WEBHOOK)


@dataclass(kw_only=True)
class Ringer:
    """One incident in a round, in which a channel or a person that routes share is paged once."""

    incident: Incident
    now: datetime
    directory: Directory
    changes: Changes
    # The ids of the owner and of the affected teams.
    teams: set[int]
    # By channel. Of the pages that no longer wait, only the latest rings are here.
    messages: dict[int, Message]
    pages: dict[int, list[Page]]
    # By user.
    people: dict[int, PagedPerson]
    paged: set[tuple[int, str]] = field(default_factory=set)
    # The channels that ring in this round.
    ringing: set[int] = field(default_factory=set)

    def rung(self, at_least: str = Severity.INFO) -> list[Message]:
        """The messages that have rung for this fault, also as an incident merged into this one."""
        grave = Severity(at_least).and_worse
        return [message for message in self.messages.values() if message.rung_as in grave]

    def channels_rung(self, at_least: str = Severity.INFO) -> set[int]:
        """With all the channels of a person who has been paged, also those that ring later."""
        people = (it for it in self.people.values() if it.rung_as in Severity(at_least).and_worse)
        return {message.channel_id for message in self.rung(at_least)} | self._channels_of(people)

    def still_ringing(self, since: datetime | None) -> set[int]:
        """The channels to which a repeat would add nothing.

        A page is still on its way to them, or another route has paged their owner `since`, or they
        are PagerDuty, which repeats by itself and may not tell us of an acknowledgement.
        """
        waiting = {message.channel_id for message, page in self._rings() if page.waits}
        pagerduty = {m.channel_id for m in self.rung() if m.channel.kind == Channel.Kind.PAGERDUTY}
        awake = (it for it in self.people.values() if it.paged_at > (since or self.now))
        return waiting | pagerduty | self._channels_of(awake)

    def waiting(self, message: Message) -> list[Page]:
        return [page for page in self.pages[message.channel_id] if page.waits]

    def has_rung_since(self, moment: datetime) -> bool:
        return any(page.created_at >= moment for _, page in self._rings())

    def all_fail(self, channels: Iterable[Channel]) -> bool:
        """Whether each of them has failed to deliver its page."""
        failed = {m.channel_id for m, page in self._rings() if page.waits and m.failures}
        return all(channel.pk in failed for channel in channels)

    def reaches_nobody(self) -> bool:
        """Whether the latest round of pages is failing on every channel."""
        if not (rings := self._rings()):
            return False
        message, latest = max(reversed(rings), key=lambda ring: ring[1].created_at)
        # A person's later channels belong to the round in which the first one rang.
        person = self.people.get(message.channel.user_id or 0)
        began = min(person.paged_at, latest.created_at) if person else latest.created_at
        return all(page.waits and m.failures for m, page in rings if page.created_at >= began)

    def ring(self, channel: Channel, reason: Page.Reason, text: str) -> None:
        if channel.pk not in self.messages:
            new = Message(incident_id=self.incident.pk, channel=channel)
            self.messages[channel.pk], self.pages[channel.pk] = self.changes.add(new), []
        self.messages[channel.pk].rung_as = self.incident.severity
        self.ringing.add(channel.pk)
        self.page(self.messages[channel.pk], reason, text)

    def ring_person(
        self, user_id: int, reason: Page.Reason, text: str, skip: Collection[int] = ()
    ) -> None:
        """Ring their first channels. The later ones follow unless somebody acknowledges."""
        channels = self.directory.channels_of(user_id)
        if all(channel.pk in skip for channel in channels):
            return
        if user_id not in self.people:
            new = PagedPerson(incident_id=self.incident.pk, user_id=user_id)
            self.people[user_id] = self.changes.add(new)
        person = self.people[user_id]
        # Beginning anew at each repeat, a short wait would never get to the last channel.
        if person.next_at is None and person.paged_at != self.now:
            self._go_to(person, min(channel.delay for channel in channels), channels)
            person.called_in = False
        person.paged_at, person.rung_as = self.now, self.incident.severity
        person.reason, person.text = reason, redact(text)
        for channel in channels:
            if channel.delay <= person.reached and channel.pk not in skip:
                self.ring(channel, reason, text)

    def call_in(self, user_id: int, text: str) -> None:
        self.ring_person(user_id, Page.Reason.ASKED, text)
        self.people[user_id].called_in = True

    def ring_later_channels(self, reasons: Collection[str] = Page.RINGING) -> None:
        """Those whose time has come, and at once where all before them have failed."""
        for person in self.people.values():
            while person.next_at and person.reason in reasons:
                own = self.directory.channels_of(person.user_id)
                later = [channel for channel in own if channel.delay > person.reached]
                earlier = [channel for channel in own if channel not in later]
                if not (later and self.directory.reachable([person.user_id], self.teams)):
                    person.next_at = None
                elif person.next_at <= self.now or self.all_fail(earlier):
                    self._go_to(person, min(channel.delay for channel in later), later)
                    for channel in later:
                        if channel.delay == person.reached and not self.all_fail([channel]):
                            self.ring(channel, Page.Reason(person.reason), person.text)
                else:
                    break

    def leave_people_alone(self, but: Collection[int]) -> None:
        """After an acknowledgement, no later channel rings and no failed call is tried again.

        Somebody who was called in is spared until they answer or take the incident over.
        """
        called = {user for user, person in self.people.items() if person.called_in}
        awaited = called - {self.incident.held_by_id} | set(but)
        if others := self.people.keys() - awaited:
            for user in others:
                self.people[user].next_at = None
            for message, page in self._rings():
                if page.waits and message.channel.user_id not in (None, *awaited):
                    page.withdrawn = True

    def withdraw(self, reasons: Collection[str]) -> None:
        """For pages that were overtaken before they could be delivered."""
        for message in self.messages.values():
            for page in self.waiting(message):
                page.withdrawn = page.reason in reasons

    def update(self, reason: Page.Reason, text: str) -> None:
        """Bring the news to the channels that have rung, without ringing them again."""
        for message in self.rung():
            if message.channel_id in self.ringing:
                self.page(message, reason, text)
            elif message.channel.kind in _CAN_BE_QUIET:
                self.page(message, reason, text, quiet=True)

    def page(self, message: Message, reason: Page.Reason, text: str, quiet: bool = False) -> None:
        if reason not in Page.RINGING and message.channel.kind == Channel.Kind.VOICE:
            return
        if (message.channel_id, reason) not in self.paged:
            self.paged.add((message.channel_id, reason))
            page = Page(
                message=message, reason=reason, text=redact(text), created_at=self.now, quiet=quiet
            )
            self.pages[message.channel_id].append(self.changes.add(page))

    def announce_at(self, moment: datetime) -> None:
        self.changes.add(stages.ANNOUNCE.job(self.incident.pk, moment))

    def record(self, event: str, summary: str) -> None:
        kind, pk = trail.Kind.NOTIFICATION, self.incident.pk
        trail.record(kind, event, SYSTEM, summary, incident_id=pk, at=self.now, into=self.changes)

    def _go_to(self, person: PagedPerson, delay: timedelta, channels: list[Channel]) -> None:
        waits = [channel.delay - delay for channel in channels if channel.delay > delay]
        person.reached, person.next_at = delay, self.now + min(waits) if waits else None
        if person.next_at:
            self.announce_at(person.next_at)

    def _rings(self) -> list[tuple[Message, Page]]:
        pairs = self.messages.items()
        return [
            (message, it) for channel, message in pairs for it in self.pages[channel] if it.rings
        ]

    def _channels_of(self, people: Iterable[PagedPerson]) -> set[int]:
        return {it.pk for person in people for it in self.directory.channels_of(person.user_id)}
