"""Takes what a person does in PagerDuty, from its signed v3 webhook."""

import hmac
import re

from django.db import transaction
from django.db.models import Q
from django.utils.crypto import constant_time_compare
from django.utils.translation import gettext as _
from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.connectors.cards import Phase
from aiops.core.errors import ForbiddenError, RefusedError, describe
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from incidents import actions, lifecycle
from incidents.notify import by_hand
from incidents.notify.models import Channel, Message, Page
from incidents.states import Status

_PHASES = {"incident.acknowledged": Phase.ACKNOWLEDGED, "incident.resolved": Phase.CLOSED}
_TAKEN = "pagerduty_event"
_NO_NUL = r"^[^\x00]*$"


class _Agent(BaseModel):
    type: str = ""
    summary: str | None = Field(None, pattern=_NO_NUL)


class _Data(BaseModel):
    incident_key: str | None = Field(None, pattern=_NO_NUL)
    title: str | None = None


class _Event(BaseModel):
    id: str = Field(pattern=_NO_NUL)
    event_type: str
    occurred_at: AwareDatetime
    agent: _Agent | None = None
    data: _Data | None = None


class _Delivery(BaseModel):
    event: _Event


def receive(channel_name: str, body: bytes, signatures: str) -> bool:
    """Whether it counted. PagerDuty also reports what AIOps did there, and may repeat itself."""
    channel = _signing_channel(channel_name, body, signatures)
    try:
        event = _Delivery.model_validate_json(body).event
    except ValidationError as error:
        raise RefusedError(describe(error)) from None
    # AIOps resolves an alert there in order to ring again, which must not resolve it here.
    by_person = event.agent and event.agent.type in ("user_reference", "user")
    if not (by_person and event.data and event.event_type in _PHASES):
        return False
    message = _message_of(channel, event.data)
    return message is not None and _apply(message, event)


def _signing_channel(name: str, body: bytes, signatures: str) -> Channel:
    """While a secret is being replaced, there is a signature for each."""
    channel = Channel.objects.filter(name=name, kind=Channel.Kind.PAGERDUTY).first()
    if channel and (secret := channel.secrets().get("webhook_secret", "").strip()):
        expected = f"v1={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        if any(constant_time_compare(each.strip(), expected) for each in signatures.split(",")):
            return channel
    raise ForbiddenError(_("The signature does not fit the webhook_secret of such a channel."))


def _message_of(channel: Channel, data: _Data) -> Message | None:
    sent = channel.messages.exclude(reference="")
    if data.incident_key:
        return sent.filter(reference=data.incident_key).order_by("pk").last()
    # Where the key is left out, the title is still ours: "#12 Checkout is failing".
    title = data.title or ""
    number = re.match(r"#([0-9]{1,18}) ", title)
    message = sent.filter(incident=int(number[1])).first() if number else None
    return message if message and title.startswith(message.card["title"]) else None


@transaction.atomic
def _apply(found: Message, event: _Event) -> bool:
    incident, phase = lifecycle.lock_one(found.incident_id), _PHASES[event.event_type]
    message = incident.messages.filter(pk=found.pk).first()
    if message is None or incident.status == Status.RESOLVED or _is_outdated(message, event):
        return False
    name = (event.agent and event.agent.summary) or "?"
    actor = Actor(recorded("%(name)s in PagerDuty", name=name[:100]), Role.RESPONDER)
    # PagerDuty shows it already, so nothing is sent back.
    if message.shown and message.shown["phase"] != Phase.CLOSED:
        message.shown["phase"] = phase
        message.save(update_fields=["shown"])
    trail.record(
        trail.Kind.NOTIFICATION,
        _TAKEN,
        actor,
        recorded("Answered on %(channel)s.", channel=message.channel),
        incident_id=incident.pk,
        context={"event": event.id},
    )
    if phase is Phase.CLOSED:
        actions.resolve(incident.pk, actor=actor)
    else:
        by_hand.acknowledge(incident.pk, actor=actor, on=message.channel)
    return True


def _is_outdated(message: Message, event: _Event) -> bool:
    """It was taken before, or answers a page that a newer one has followed."""
    rang = Page.objects.ringing().filter(message=message, created_at__gt=event.occurred_at)
    taken = Q(event=_TAKEN, context__event=event.id)
    reopened = Q(kind=trail.Kind.TRANSITION, before=Status.RESOLVED, at__gt=event.occurred_at)
    entries = AuditEntry.objects.filter(taken | reopened, incident_id=message.incident_id)
    return rang.exists() or entries.exists()
