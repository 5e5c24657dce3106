"""One card in Feishu or Slack, edited in place."""

import logging
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from django.utils.translation import gettext as _

from aiops.connectors.cards import Verb, clip
from aiops.connectors.chat import chat_app
from aiops.connectors.sending import ContentRefusedError, MessageGoneError
from aiops.core.types import Schema
from incidents.notify.models import Channel, Page
from incidents.notify.transports.base import Update

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# Every other button answers something that a plain card does not show.
_PLAIN_BUTTONS = (Verb.ACKNOWLEDGE, Verb.STOP)
_SHORT = 300


class Secrets(Schema):
    """The connection has them."""


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    assert channel.connection, "validated when the channel was saved"
    app, card_id = chat_app(channel.connection), update.reference
    if card_id:
        with suppress(MessageGoneError):
            _as_fully_as_taken(update, lambda it: app.update(card_id, it.card))
            # An edit makes no sound, so news that rings also comes as a reply to the card.
            if update.reasons - {Page.Reason.CLOSED}:
                _as_fully_as_taken(
                    update, lambda it: app.reply(card_id, f"{it.card.title}\n{it.news}", it.key)
                )
            return card_id
    return _as_fully_as_taken(
        update, lambda it: app.post(channel.address, it.card, it.news, it.key)
    )


def _as_fully_as_taken(update: Update, send: Callable[[Update], Result]) -> Result:
    for form in (update, _short(update)):
        try:
            return send(form)
        except ContentRefusedError as error:
            logger.warning("A plainer card follows for %s. %s", update.card.url, error)
    return send(_bare(update))


def _short(update: Update) -> Update:
    plain = {
        "status": _("The chat refused the full card. Open the incident to read it."),
        "facts": {"Severity": update.card.severity},
        "sections": [],
        "links": {},
        "buttons": [button for button in update.card.buttons if button.verb in _PLAIN_BUTTONS],
    }
    card = update.card.model_copy(update=plain)
    return replace(update, card=card, news=clip(update.news, _SHORT), key=f"{update.key}-short")


def _bare(update: Update) -> Update:
    """Without a word from an alert or a person, as the title may be what is refused."""
    title = " ".join(["AIOps", *re.findall(r"^#\d+", update.card.title)])
    card = _short(update).card.model_copy(update={"title": title})
    news = " ".join(str(Page.Reason(reason).label) for reason in sorted(update.reasons))
    return replace(update, card=card, news=news, key=f"{update.key}-bare")
