"""Sends what a channel is behind on. Nothing is marked as sent until the channel has taken it."""

import json
import logging
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from uuid import uuid4

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Value
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors import sending
from aiops.connectors.cards import Card, Phase
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.connectors.sending import RateLimitedError
from aiops.connectors.web_threads import take_place
from aiops.core import clock
from aiops.core.bulk import Changes, Reading, Rows, Values
from aiops.core.errors import RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.outages import UNREACHABLE, despite_outage
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.core.secrets import hash_token
from aiops.jobs import queue
from aiops.jobs.waiting import outside_call
from incidents import lifecycle, stages
from incidents.notify import outbox, transports
from incidents.notify.links import with_link
from incidents.notify.models import Channel, Message, Page
from incidents.notify.transports.base import Update

logger = logging.getLogger(__name__)

_LONGEST_RETRY_WAIT = timedelta(minutes=2)
# A pause is no failure, unless it keeps a page waiting for this long.
_PATIENCE = timedelta(minutes=1)
# No send begins later in a batch. A crash repeats, under the same keys, what the batch had sent.
BATCH_SECONDS = 0.25
BATCH = 48
# With more than this waiting, a channel that is not failing gets this many at a time.
AT_ONCE = 8

_CHANNEL = Rows.where(Channel, "id = %(channel)s")
_OF_CHANNEL = "id = (SELECT {} FROM notify_channel WHERE id = %(channel)s)"
_CONNECTION = Rows.where(Connection, _OF_CHANNEL.format("connection_id"))
_OWNER = Rows.where(User, _OF_CHANNEL.format("user_id"))
_DUE_IDS = f"""
    SELECT id FROM notify_message message WHERE channel_id = %(channel)s AND due_at <= %(now)s
    ORDER BY (SELECT true FROM notify_page WHERE message_id = message.id AND {outbox.WAITS}
              AND {outbox.RINGS} LIMIT 1), due_at, id
    LIMIT {BATCH}
"""
_DUE = Rows(
    Message,
    f"SELECT message.* FROM unnest(ARRAY({_DUE_IDS})) WITH ORDINALITY AS due (id, turn) "
    "JOIN notify_message message USING (id) ORDER BY turn",
)
_DUE_PAGES = outbox.live_pages(_DUE_IDS)
_TRIED = Rows.where(Message, "id = ANY(%(messages)s)")
_TRIED_PAGES = outbox.live_pages("SELECT unnest(%(messages)s::bigint[])")
_NEXT_OTHER = Values(
    "SELECT min(due_at) AS at FROM notify_message "
    "WHERE channel_id = %(channel)s AND due_at IS NOT NULL AND id <> ALL(%(messages)s::bigint[])"
)


@dataclass
class _Try:
    """A message as it was read, and what became of it."""

    message: Message
    pages: list[Page]
    reference: str | None = None
    error: ConnectorError | None = None
    # The channel took long to fail, as it would for each message behind this one.
    hung: bool = False

    @property
    def waiting(self) -> list[Page]:
        return [page for page in self.pages if page.waits]


def deliver_next(channel_id: int) -> None:
    """Deliver a batch of messages, pages before edits, and leave a job for the next."""
    now = clock.now()
    # In one statement, so each card and its pages are those of one announcement.
    queries = _CHANNEL, _CONNECTION, _OWNER, _DUE, _DUE_PAGES
    reading = Reading(queries, channel=channel_id, now=now)
    if (channel := next(iter(reading.rows(_CHANNEL)), None)) is None:
        return
    channel.connection = next(iter(reading.rows(_CONNECTION)), None)
    channel.user = next(iter(reading.rows(_OWNER)), None)
    paused = channel.paused_until and channel.paused_until > now
    pages = reading.rows_by("message_id", _DUE_PAGES)
    tries = [_Try(message, pages[message.pk]) for message in reading.rows(_DUE) if not paused]
    for each in tries:
        each.message.channel = channel
    needless = [each for each in tries if not _is_behind(each.message, each.pages)]
    try:
        with outside_call():
            _send_some([each for each in tries if _is_behind(each.message, each.pages)], now)
    finally:
        tried = [*needless, *(it for it in tries if it.error or it.reference is not None)]
        # Only this thread knows what has been sent. Each attempt changes its own copy.
        despite_outage(lambda: _note(copy(channel), tried), queue.LEASE.total_seconds())


def send_test(channel: Channel, *, actor: Actor) -> None:
    is_own = channel.user_id is not None and channel.user_id == actor.user_id
    actor.require(Role.RESPONDER if is_own else Role.ADMIN)
    take_place()
    summary = recorded("Tested %(channel)s", channel=channel)
    trail.record(trail.Kind.NOTIFICATION, "tested", actor, summary, subject=channel)
    try:
        with in_language(channel.language):
            _deliver_test(channel, actor)
    except ConnectorError as error:
        note_failure(channel, error)
        raise RefusedError(
            _("%(channel)s failed: %(error)s") % {"channel": channel, "error": redact(str(error))}
        ) from None
    note_success(channel)


def _deliver_test(channel: Channel, actor: Actor) -> None:
    key = uuid4().hex
    card = Card(
        title=_("Test page from AIOps"),
        url=f"{settings.PUBLIC_URL}/#test-{key}",
        severity="info",
        status=_("Nothing is wrong"),
    )
    update = Update(
        card,
        key,
        news=_("%(actor)s is testing the channel %(channel)s.")
        % {"actor": actor.name, "channel": channel},
    )
    if channel.kind == Channel.Kind.WEBHOOK:
        # Its receiver rings only for what is marked as a page.
        update = replace(update, reasons=frozenset([Page.Reason.OPENED]))
    reference = transports.deliver(channel, update)
    if channel.kind == Channel.Kind.PAGERDUTY:
        closed = card.model_copy(update={"phase": Phase.CLOSED})
        transports.deliver(channel, replace(update, card=closed, reference=reference))


def note_success(channel: Channel) -> None:
    now = clock.now()
    Channel.objects.filter(pk=channel.pk).update(
        last_sent_at=now, failing_since=None, last_error=""
    )


def note_failure(channel: Channel, error: ConnectorError) -> None:
    since = Coalesce("failing_since", Value(clock.now()))
    Channel.objects.filter(pk=channel.pk).update(failing_since=since, last_error=redact(str(error)))


def _is_behind(message: Message, pages: Sequence[Page]) -> bool:
    owner = message.channel.user
    return (owner is None or owner.is_active) and outbox.is_behind(message, pages)


def _send_some(tries: Sequence[_Try], now: datetime) -> None:
    """Until one fails or the batch's time is over."""
    until = time.monotonic() + BATCH_SECONDS
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for wave in _waves(tries):
            list((pool.map if len(wave) > 1 else map)(partial(_send, now=now), wave))
            if any(each.error for each in wave) or time.monotonic() > until:
                return


def _waves(tries: Sequence[_Try]) -> Iterator[Sequence[_Try]]:
    if not tries:
        return
    is_sound = not tries[0].message.channel.failing_since
    size = AT_ONCE if len(tries) > AT_ONCE and is_sound else 1
    yield from (tries[start : start + size] for start in range(0, len(tries), size))


def _send(attempt: _Try, now: datetime) -> None:
    channel, began = attempt.message.channel, time.monotonic()
    try:
        with in_language(channel.language):
            attempt.reference = transports.deliver(channel, _update(attempt, now))
    except ConnectorError as error:
        attempt.error = error
        attempt.hung = time.monotonic() - began > sending.TIMEOUT_SECONDS / 3
    except UNREACHABLE:
        raise
    except Exception as error:
        # Or it would stay first in line, and keep the channel's other messages waiting for ever.
        logger.exception("A message of incident #%d cannot be sent.", attempt.message.incident_id)
        attempt.error = ConnectorError(
            recorded(
                "The message could not be sent (%(error)s). See the log.",
                error=type(error).__name__,
            )
        )


def _update(attempt: _Try, now: datetime) -> Update:
    message, pages = attempt.message, attempt.waiting
    rang_at = max((it.sent_at for it in attempt.pages if it.rings and it.sent_at), default=None)
    # A page keeps its key while the card around it changes; an edit is named by what it does.
    edit: list[object] = [message.shown, message.card, rang_at]
    what = [page.created_at.isoformat() for page in pages] or edit
    return Update(
        card=with_link(Card.model_validate(message.card), message),
        key=hash_token(json.dumps([message.pk, what], default=str))[:32],
        shown=Card.model_validate(message.shown) if message.shown else None,
        reference=message.reference,
        news="\n".join(map(str, pages)),
        reasons=frozenset(page.reason for page in pages if not page.quiet),
        quiet_for=now - rang_at if rang_at else timedelta.max,
    )


@transaction.atomic
def _note(channel: Channel, tries: list[_Try]) -> None:
    if hung := next((each for each in tries if each.hung), None):
        # Otherwise each incident would wait its turn to time out before its next level is paged.
        behind = channel.messages.filter(due_at__isnull=False, failures=0)
        others = behind.exclude(pk__in=[each.message.pk for each in tries])
        tries = [*tries, *(_Try(message, [], error=hung.error) for message in others)]
    lifecycle.lock(*{each.message.incident_id for each in tries})
    now, changes, ids = clock.now(), Changes(), [each.message.pk for each in tries]
    reading = Reading([_TRIED, _TRIED_PAGES, _NEXT_OTHER], channel=channel.pk, messages=ids)
    messages = {message.pk: message for message in reading.rows(_TRIED)}
    pages = reading.rows_by("message_id", _TRIED_PAGES)
    changes.watch([channel, *messages.values()])
    for attempt in tries:
        if message := messages.get(attempt.message.pk):
            message.channel = channel
            _Outcome(attempt, message, pages[message.pk], changes, now).note()
    next_other = reading.values(_NEXT_OTHER)[0]["at"]
    due = [
        next_other and datetime.fromisoformat(next_other),
        *(m.due_at for m in messages.values()),
    ]
    if next_at := min(filter(None, due), default=None):
        changes.add(outbox.DELIVER.job(channel.pk, max(next_at, channel.paused_until or now)))
    changes.save()


@dataclass
class _Outcome:
    attempt: _Try
    # As they are now, under the incident's lock.
    message: Message
    pages: list[Page]
    changes: Changes
    now: datetime

    def note(self) -> None:
        channel, error, waiting = self.message.channel, self.attempt.error, self.attempt.waiting
        if isinstance(error, RateLimitedError):
            channel.paused_until = self.now + timedelta(seconds=error.seconds)
            if waiting and channel.paused_until - waiting[0].created_at > _PATIENCE:
                self._failed(error)
        elif error:
            self._failed(error)
        else:
            if self.attempt.reference is not None:
                self._delivered(self.attempt.reference)
            self.message.due_at = self.now if _is_behind(self.message, self.pages) else None

    def _delivered(self, reference: str) -> None:
        message, sent, channel = self.message, self.attempt.message, self.message.channel
        taken = list(map(copy, self.attempt.waiting))
        self.pages = [page for page in self.pages if page not in taken]
        for page in taken:
            # It has arrived, even if it was withdrawn on its way.
            page.sent_at, page.withdrawn = self.now, False
            self.changes.write(page, "sent_at", "withdrawn")
            told = {"channel": channel, "page": page}
            if page.quiet:
                summary = recorded("Updated %(channel)s without ringing. %(page)s", **told)
                self._record("page_updated", summary)
            else:
                self._record("page_sent", recorded("Sent to %(channel)s. %(page)s", **told))
        # The incident may have moved on while this was on its way.
        if message.failures or message.card != sent.card:
            self._announce()
        message.shown, message.reference = sent.card, reference
        message.failures, message.last_error = 0, ""
        channel.last_sent_at, channel.failing_since, channel.last_error = self.now, None, ""

    def _failed(self, error: ConnectorError) -> None:
        message, channel = self.message, self.message.channel
        if not message.failures:
            summary = recorded(
                "%(channel)s failed, and is tried again: %(error)s", channel=channel, error=error
            )
            self._record("page_failed", summary)
            self._announce()
        message.failures += 1
        message.last_error = channel.last_error = redact(str(error))
        wait = min(timedelta(seconds=2 ** min(message.failures, 16)), _LONGEST_RETRY_WAIT)
        message.due_at, channel.failing_since = self.now + wait, channel.failing_since or self.now

    def _announce(self) -> None:
        self.changes.add(stages.ANNOUNCE.job(self.message.incident_id, self.now))

    def _record(self, event: str, summary: str) -> None:
        trail.record(
            trail.Kind.NOTIFICATION,
            event,
            SYSTEM,
            summary,
            incident_id=self.message.incident_id,
            subject=self.message.channel,
            at=self.now,
            into=self.changes,
        )
