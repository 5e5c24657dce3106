"""Sends what is about no one incident, once to each channel, and without waking anybody."""

from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta

from django.conf import settings

from aiops.connectors.cards import Card, clip
from aiops.connectors.errors import ConnectorError
from aiops.core import clock
from aiops.core.language import in_language
from aiops.core.redaction import redact
from aiops.core.secrets import hash_token
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.notify import delivery, transports
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update
from learning.models import DigestSettings, Notice
from learning.models.digests import TAKES_NOTICES
from learning.sections import Section

SEND = JobKind("notice.send", Queue.NOTIFICATION, waits=True)
RETRY_AFTER = timedelta(minutes=10)
GIVE_UP_AFTER = timedelta(days=3)


def digest_channels() -> list[Channel]:
    chosen = DigestSettings.load().channels.all()
    fallback = Channel.objects.filter(levels__route__team=None, levels__number=1).distinct()
    return list((chosen if chosen.exists() else fallback).in_service().filter(TAKES_NOTICES))


def card_of(title: str, path: str, status: str, sections: Iterable[Section], severity: str) -> Card:
    texts = [(each.heading, "\n".join(f"- {line}" for line in each.lines)) for each in sections]
    return Card(
        title=title,
        url=settings.PUBLIC_URL + path,
        severity=severity,
        status=status,
        sections=[(heading, clip(redact(text))) for heading, text in texts if text],
    )


def post(subject: str, channels: Sequence[Channel], draw: Callable[[], Card]) -> None:
    """Call it in the transaction that stores what the notice is about."""
    for channel in channels:
        with in_language(channel.language):
            card = draw().model_dump(mode="json")
        notice, _ = Notice.objects.get_or_create(
            subject=subject, channel=channel, defaults={"card": card, "created_at": clock.now()}
        )
        queue.enqueue(SEND, notice.pk)


def send(notice_id: int) -> None:
    unsent = Notice.objects.filter(sent_at=None, channel__in=Channel.objects.in_service())
    notice = unsent.filter(pk=notice_id).select_related("channel__connection").first()
    if notice is None:
        return
    card = Card.model_validate(notice.card)
    # By this key a receiver knows a repeat, should a worker die before it can note the success.
    key = hash_token(f"{card.url} {notice.subject} {notice.channel_id}")[:32]
    try:
        with in_language(notice.channel.language):
            transports.deliver(notice.channel, Update(card, key))
    except ConnectorError as error:
        delivery.note_failure(notice.channel, error)
        notice.last_error = redact(str(error))
        if clock.now() - notice.created_at < GIVE_UP_AFTER:
            queue.enqueue(SEND, notice_id, due_at=clock.now() + RETRY_AFTER)
    else:
        delivery.note_success(notice.channel)
        notice.sent_at, notice.last_error = clock.now(), ""
    notice.save(update_fields=["sent_at", "last_error"])
