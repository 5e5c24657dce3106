"""Keeps each message's card current, and sets off delivery where a channel is behind."""

from collections.abc import Iterable

from aiops.connectors.cards import Card, Phase
from aiops.core import clock
from aiops.jobs import queue
from incidents.models import Incident
from incidents.notify.models import Channel, Message, Page

# Keyed by channel, so that one which hangs holds one thread, however many pages wait for it.
DELIVER = queue.JobKind("paging.deliver", queue.Queue.NOTIFICATION, urgent=True, waits=True)

# What each kind of channel follows without being paged.
_FOLLOWS = {
    Channel.Kind.CHAT: set(Card.model_fields),
    Channel.Kind.WEBHOOK: {"phase", "status"},
    Channel.Kind.PAGERDUTY: {"phase"},
}


def show(incident: Incident, cards: dict[int, Card]) -> None:
    """Give each message its card. Call it under the incident's lock."""
    now = clock.now()
    for message in incident.messages.select_related("channel__user"):
        message.card = cards[message.pk].model_dump(mode="json")
        if not is_behind(message):
            message.due_at, message.failures = None, 0
        elif message.due_at is None:
            message.due_at = now
            queue.enqueue(DELIVER, message.channel_id)
        message.save(update_fields=["card", "due_at", "failures"])


def is_behind(message: Message) -> bool:
    if (owner := message.channel.user) and not owner.is_active:
        return False
    if message.pages.waiting().exists():
        return True
    followed = _FOLLOWS.get(Channel.Kind(message.channel.kind), set())
    card, shown = message.card, message.shown
    if shown is None:
        return bool(followed) and card["phase"] != Phase.CLOSED
    return any(card[part] != shown[part] for part in followed)


def withdraw_pages(incident: Incident, reasons: Iterable[str]) -> None:
    """For pages that were overtaken before they could be delivered."""
    pages = Page.objects.waiting().filter(message__incident=incident, reason__in=reasons)
    pages.update(withdrawn=True)
