"""One card in Feishu or Slack, edited in place."""

from contextlib import suppress

from aiops.connectors.chat import chat_app
from aiops.connectors.sending import MessageGoneError
from aiops.core.types import Schema
from incidents.notify.models import Channel, Page
from incidents.notify.transports.base import Update


class Secrets(Schema):
    """The connection has them."""


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    assert channel.connection, "validated when the channel was saved"
    app = chat_app(channel.connection)
    if update.reference:
        with suppress(MessageGoneError):
            app.update(update.reference, update.card)
            # An edit makes no sound, so news also comes as a reply to the card.
            if update.reasons - {Page.Reason.CLOSED}:
                app.reply(update.reference, f"{update.card.title}\n{update.news}", update.key)
            return update.reference
    return app.post(channel.address, update.card, update.news, update.key)
