"""A telephone call through Twilio, which says what is wrong."""

from django.utils import translation
from django.utils.translation import gettext as _

from aiops.connectors.twilio import Twilio
from aiops.core.types import Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update


class Secrets(Schema):
    """The connection has them."""


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    assert channel.connection, "validated when the channel was saved"
    card = update.card
    text = _("This is AIOps. Severity: %(severity)s. %(title)s. %(cause)s") % {
        "severity": _(card.severity),
        "title": card.title.removeprefix("#"),
        "cause": card.cause if update.reasons else card.status,
    }
    language = "zh-CN" if translation.get_language() == "zh-hans" else "en-US"
    return Twilio(channel.connection).call(channel.address, text, language)
