"""Sends what a channel is behind on. Nothing is marked as sent until the channel has taken it."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import Exists, Max, Min, OuterRef, Value
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.cards import Card, Phase
from aiops.connectors.errors import ConnectorError
from aiops.connectors.sending import RateLimitedError
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM, Actor, Role
from aiops.core.secrets import hash_token
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.notify import outbox, transports
from incidents.notify.links import with_link
from incidents.notify.models import Channel, Message, Page
from incidents.notify.transports.base import Update

_LONGEST_RETRY_WAIT = timedelta(minutes=2)
# A pause is no failure, unless it keeps a page waiting for this long.
_PATIENCE = timedelta(minutes=1)


def deliver_next(channel_id: int) -> None:
    """Deliver one message, pages before edits, and leave a job for the next."""
    channel, now = (
        Channel.objects.select_related("connection").filter(pk=channel_id).first(),
        clock.now(),
    )
    if channel is None:
        return
    pages = Page.objects.waiting().ringing().filter(message=OuterRef("pk"))
    due = channel.messages.filter(due_at__lte=now).annotate(rings=Exists(pages))
    paused = channel.paused_until and channel.paused_until > now
    if not paused and (message := due.order_by("-rings", "due_at", "pk").first()):
        _deliver(channel, message)
    if next_at := channel.messages.aggregate(at=Min("due_at"))["at"]:
        queue.enqueue(outbox.DELIVER, channel_id, due_at=max(next_at, channel.paused_until or now))


def send_test(channel: Channel, *, actor: Actor) -> None:
    is_own = channel.user_id is not None and channel.user_id == actor.user_id
    actor.require(Role.RESPONDER if is_own else Role.ADMIN)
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


def _deliver(channel: Channel, message: Message) -> None:
    with transaction.atomic():
        # Under the lock, the card and the pages are those of one announcement.
        message = _locked(message)
        pages = list(message.pages.waiting())
        if not outbox.is_behind(message):
            Message.objects.filter(pk=message.pk).update(due_at=None)
            return
    try:
        with in_language(channel.language):
            reference = transports.deliver(channel, _update(message, pages))
    except RateLimitedError as error:
        now = clock.now()
        channel.paused_until = now + timedelta(seconds=error.seconds)
        Channel.objects.filter(pk=channel.pk).update(paused_until=channel.paused_until)
        if pages and channel.paused_until - pages[0].created_at > _PATIENCE:
            _failed(message, error, now)
    except ConnectorError as error:
        _failed(message, error, clock.now())
    else:
        _delivered(message, pages, reference)


def _update(message: Message, pages: list[Page]) -> Update:
    rang_at = message.pages.ringing().aggregate(at=Max("sent_at"))["at"]
    # A page keeps its key while the card around it changes; an edit is named by what it does.
    what = [page.created_at.isoformat() for page in pages] or [message.shown, message.card, rang_at]
    return Update(
        card=with_link(Card.model_validate(message.card), message),
        key=hash_token(json.dumps([message.pk, what], default=str))[:32],
        shown=Card.model_validate(message.shown) if message.shown else None,
        reference=message.reference,
        news="\n".join(map(str, pages)),
        reasons=frozenset(page.reason for page in pages if not page.quiet),
        quiet_for=clock.now() - rang_at if rang_at else timedelta.max,
    )


@transaction.atomic
def _delivered(sent: Message, pages: list[Page], reference: str) -> None:
    message = _locked(sent)
    Page.objects.filter(pk__in=[page.pk for page in pages]).update(
        sent_at=clock.now(), withdrawn=False
    )
    for page in pages:
        told = {"channel": message.channel, "page": page}
        if page.quiet:
            summary = recorded("Updated %(channel)s without ringing. %(page)s", **told)
            _record(message, "page_updated", summary)
        else:
            _record(message, "page_sent", recorded("Sent to %(channel)s. %(page)s", **told))
    # The incident may have moved on while this was on its way.
    if message.failures or message.card != sent.card:
        queue.enqueue(stages.ANNOUNCE, message.incident_id)
    message.shown, message.reference = sent.card, reference
    message.failures, message.last_error = 0, ""
    message.due_at = clock.now() if outbox.is_behind(message) else None
    message.save()
    note_success(message.channel)


@transaction.atomic
def _failed(tried: Message, error: ConnectorError, now: datetime) -> None:
    message = _locked(tried)
    if not message.failures:
        _record(
            message,
            "page_failed",
            recorded(
                "%(channel)s failed, and is tried again: %(error)s",
                channel=message.channel,
                error=error,
            ),
        )
        queue.enqueue(stages.ANNOUNCE, message.incident_id)
    message.failures += 1
    message.last_error = redact(str(error))
    wait = min(timedelta(seconds=2 ** min(message.failures, 16)), _LONGEST_RETRY_WAIT)
    message.due_at = now + wait
    message.save()
    note_failure(message.channel, error)


def _locked(message: Message) -> Message:
    lifecycle.lock_one(message.incident_id)
    return Message.objects.select_related("channel__connection").get(pk=message.pk)


def _record(message: Message, event: str, summary: str) -> None:
    trail.record(
        trail.Kind.NOTIFICATION,
        event,
        SYSTEM,
        summary,
        incident_id=message.incident_id,
        subject=message.channel,
    )
