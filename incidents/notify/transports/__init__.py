"""How each kind of channel is reached. Each is a module with `Secrets` and `deliver`."""

from importlib import import_module
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.core.errors import describe
from incidents.notify.models import Channel
from incidents.notify.transports.base import Update


def secret_names(kind: str) -> list[str]:
    return list(_transport(kind).Secrets.model_fields)


def validate(channel: Channel) -> None:
    is_chat = channel.kind == Channel.Kind.CHAT
    if is_chat != (channel.connection_id is not None):
        problem = _("A card needs the app that sends it.") if is_chat else _("Only a card has one.")
        raise ValidationError({"connection": problem})
    if is_chat and not channel.address:
        raise ValidationError({"address": _("Give the id of the chat, such as oc_… or C….")})
    if channel.kind == Channel.Kind.PAGERDUTY and channel.address:
        try:
            pydantic.HttpUrl(channel.address)
        except pydantic.ValidationError as error:
            raise ValidationError({"address": describe(error)}) from None
    elif channel.address and not is_chat:
        raise ValidationError({"address": _("This kind keeps its address in the secret `url`.")})
    stored = Channel.objects.filter(pk=channel.pk).values_list("kind", "connection").first()
    if stored and stored != (channel.kind, channel.connection_id):
        # The messages that it has sent could no longer be updated.
        raise ValidationError(_("A channel keeps its kind and connection. Add a new one instead."))
    try:
        _transport(channel.kind).Secrets.model_validate(channel.secrets())
    except pydantic.ValidationError as error:
        known = ", ".join(secret_names(channel.kind)) or "none"
        raise ValidationError(
            _("Secrets: %(error)s (keys: %(known)s)") % {"error": describe(error), "known": known}
        ) from None


def deliver(channel: Channel, update: Update) -> str:
    """Returns the message's reference, or raises ConnectorError."""
    transport = _transport(channel.kind)
    with guarded(read_only=False) as guard:
        try:
            guard.note(secrets := channel.secrets())
            return transport.deliver(channel, transport.Secrets.model_validate(secrets), update)
        except pydantic.ValidationError as error:
            raise ConnectorError(
                _("Its settings are not valid: %(error)s") % {"error": describe(error)}
            ) from None
        except ConnectorError as error:
            error.args = (guard.scrub(str(error)),)
            raise


def _transport(kind: str) -> Any:
    return import_module(f"{__name__}.{Channel.Kind(kind)}")
