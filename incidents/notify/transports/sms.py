"""A text message through Twilio."""

from django.utils.translation import gettext as _

from aiops.connectors.cards import Phase, clip
from aiops.connectors.twilio import Twilio
from aiops.core.types import Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update

_ROOM = 200


class Secrets(Schema):
    """The connection has them."""


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    assert channel.connection, "validated when the channel was saved"
    card = update.card
    state = _("resolved") if card.phase is Phase.CLOSED else _(card.severity)
    lines = [
        f"[{state}] {clip(card.title, _ROOM)}",
        card.url,
        clip(card.cause or update.news or card.status, _ROOM),
    ]
    return Twilio(channel.connection).text(channel.address, "\n".join(lines).strip())
