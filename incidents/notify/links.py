"""The link in a person's page. For a day it stands in for their login, on that one incident."""

import re
from dataclasses import dataclass
from datetime import timedelta

from django.conf import settings
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from aiops.accounts.access import actor_for
from aiops.accounts.access_hold import require_released
from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.errors import ForbiddenError
from aiops.core.roles import Actor
from incidents.models import Incident
from incidents.notify.models import Channel, Message

LIFETIME = timedelta(hours=24)
# A chat card and PagerDuty have buttons of their own.
_CARRY_A_LINK = (Channel.Kind.APPRISE, Channel.Kind.SMS, Channel.Kind.WEBHOOK)


@dataclass(frozen=True)
class Opened:
    actor: Actor
    incident: Incident
    # Nothing more than the channel would be sent.
    card: Card


def with_link(card: Card, message: Message) -> Card:
    """The key is added on the way out and never stored. As a query, it stays out of the log."""
    if not (message.channel.user and message.channel.kind in _CARRY_A_LINK):
        return card
    path = reverse("console:paged", args=[message.incident_id], query={"key": _key(message)})
    return card.model_copy(update={"url": settings.PUBLIC_URL + path})


def opened_by(key: str) -> Opened | None:
    """Changes nothing. None if the key is not, or no longer, good."""
    found = re.fullmatch(r"([0-9]{1,18})-\w+", key)
    own = Message.objects.filter(channel__user__is_active=True).exclude(card={})
    message = own.filter(pk=found[1]).first() if found else None
    if not (message and message.channel.user and constant_time_compare(key, _key(message))):
        return None
    if not message.pages.ringing().filter(created_at__gt=clock.now() - LIFETIME).exists():
        return None
    try:
        require_released(message.channel.user)
    except ForbiddenError:
        return None
    actor, survivor = actor_for(message.channel.user), message.incident.merged_into_id
    if survivor:
        message = own.filter(incident=survivor, channel=message.channel).first() or message
    incident = Incident.objects.visible_to(actor).filter(pk=survivor or message.incident_id).first()
    return incident and Opened(actor, incident, Card.model_validate(message.card))


def _key(message: Message) -> str:
    """A new password ends it, as it ends a session."""
    owner = message.channel.user
    assert owner, "only a person's own channel gets one"
    about = f"{message.pk} {owner.pk} {owner.get_session_auth_hash()}"
    return f"{message.pk}-{salted_hmac('page link', about, algorithm='sha256').hexdigest()[:28]}"
