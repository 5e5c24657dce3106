"""Keeps each message's card current, and sets off delivery where a channel is behind."""

from collections.abc import Sequence

from aiops.connectors.cards import Card, Phase
from aiops.core.bulk import Rows
from aiops.jobs import queue
from incidents.notify.escalation import Pager
from incidents.notify.models import Channel, Message, Page

# Keyed by channel, so that one which hangs holds one thread, however many pages wait for it.
DELIVER = queue.JobKind(
    "paging.deliver", queue.Queue.NOTIFICATION, urgent=True, waits=True, shares_reads=True
)

# What each kind of channel follows without being paged.
_FOLLOWS = {
    Channel.Kind.CHAT: set(Card.model_fields),
    Channel.Kind.WEBHOOK: {"phase", "status"},
    Channel.Kind.PAGERDUTY: {"phase"},
}
# Conditions on a page, in SQL.
WAITS = "sent_at IS NULL AND NOT withdrawn"
RINGS = f"reason IN {tuple(sorted(reason.value for reason in Page.RINGING))} AND NOT quiet"


def live_pages(messages: str) -> Rows[Page]:
    """Those that wait, and the latest ring in each other state. `messages` selects ids."""
    of_them = f"message_id = ANY(ARRAY({messages}))"
    return Rows.where(
        Page,
        f"""{of_them} AND ({WAITS} OR id = ANY(ARRAY(
            SELECT max(id) FROM notify_page WHERE {of_them} AND {RINGS}
            GROUP BY message_id, sent_at IS NULL, withdrawn))) ORDER BY id""",
    )


def show(pager: Pager, cards: dict[int, Card]) -> set[int]:
    """Give each channel's message its card. Returns the channels that have fallen behind."""
    behind = set()
    for channel, message in pager.messages.items():
        message.card = cards[channel].model_dump(mode="json")
        if message.channel.kind == Channel.Kind.PAGERDUTY and pager.rings_only_others(channel):
            # It would go on ringing those who have answered.
            message.card["phase"] = Phase.ACKNOWLEDGED
        in_service = pager.directory.in_service(message.channel)
        if not (in_service and is_behind(message, pager.pages[channel])):
            message.due_at, message.failures = None, 0
        elif message.due_at is None:
            message.due_at = pager.now
            behind.add(channel)
    return behind


def is_behind(message: Message, pages: Sequence[Page]) -> bool:
    if any(page.waits for page in pages):
        return True
    followed = _FOLLOWS.get(Channel.Kind(message.channel.kind), set())
    card, shown = message.card, message.shown
    if shown is None:
        return bool(followed) and card.get("phase") != Phase.CLOSED
    return any(card.get(part) != shown.get(part) for part in followed)
