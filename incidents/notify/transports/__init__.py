"""How each kind of channel is reached. Each is a module with `Secrets` and `deliver`."""

from importlib import import_module
from typing import Any

import pydantic
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.twilio import phone_number
from aiops.core.errors import describe
from aiops.jobs.waiting import outside_call
from incidents.notify.models import CHAT_KINDS, Channel
from incidents.notify.transports.base import Update

BY_PHONE = (Channel.Kind.SMS, Channel.Kind.VOICE)


def secret_names(kind: str) -> list[str]:
    return list(_transport(kind).Secrets.model_fields)


def validate(channel: Channel) -> None:
    _validate_connection(channel)
    _validate_address(channel)
    if channel.after and not channel.user_id:
        raise ValidationError({"after": _("Only a person's own channel can ring later.")})
    if channel.user_id and channel.kind == Channel.Kind.HEARTBEAT:
        raise ValidationError({"user": _("A heartbeat takes no pages, so it is nobody's own.")})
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


def _validate_connection(channel: Channel) -> None:
    through = channel.connection.kind if channel.connection else None
    if channel.kind == Channel.Kind.CHAT:
        problem = "" if through in CHAT_KINDS else _("A card needs the app that sends it.")
    elif channel.kind in BY_PHONE:
        problem = "" if through == "twilio" else _("It needs a connection of the kind twilio.")
    else:
        problem = _("Only a card, a call or a text message has one.") if through else ""
    if problem:
        raise ValidationError({"connection": problem})


def _validate_address(channel: Channel) -> None:
    try:
        if channel.kind in BY_PHONE:
            channel.address = phone_number(channel.address)
        elif channel.kind == Channel.Kind.CHAT:
            if not channel.address:
                raise ValueError(_("Give the id of the chat, such as oc_… or C…."))
        elif channel.address and channel.kind == Channel.Kind.PAGERDUTY:
            pydantic.HttpUrl(channel.address)
        elif channel.address:
            raise ValueError(_("This kind keeps its address in the secret `url`."))
    except pydantic.ValidationError as error:
        raise ValidationError({"address": describe(error)}) from None
    except ValueError as error:
        raise ValidationError({"address": str(error)}) from None


def deliver(channel: Channel, update: Update) -> str:
    """Returns the message's reference, or raises ConnectorError."""
    transport = _transport(channel.kind)
    with guarded(read_only=False) as guard, outside_call():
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
