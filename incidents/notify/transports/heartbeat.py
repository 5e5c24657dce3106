"""The address of a dead man's switch, which raises the alarm when the requests stop."""

from django.utils.translation import gettext as _
from pydantic import HttpUrl

from aiops.connectors import sending
from aiops.connectors.errors import ConnectorError
from aiops.core.types import Schema
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update


class Secrets(Schema):
    url: HttpUrl


def deliver(channel: Channel, secrets: Secrets, update: Update) -> str:
    if update.reasons:
        raise ConnectorError(_("A heartbeat takes no pages; remove it from the route."))
    sending.send("GET", str(secrets.url))
    return ""
