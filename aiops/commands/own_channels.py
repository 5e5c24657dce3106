"""The channels on which a person is paged, which they set themselves."""

from datetime import timedelta
from typing import Annotated, Literal

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify
from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.audit import trail
from aiops.audit.models import AuditEntry
from aiops.commands.base import Command, Line
from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import read_connection
from aiops.core import clock
from aiops.core.durations import Duration
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.locks import lock_name
from aiops.core.names import unused_name
from aiops.core.roles import Actor, Role
from aiops.queries.base import one
from aiops.queries.oncall import own_channels, person_behind
from incidents.notify import delivery
from incidents.notify.models import Channel, PagingSettings
from incidents.notify.own_addresses import check_own_address

MOST_CHANNELS = 10
# A test can ring any number, at the site's expense.
MOST_TESTS, TESTS_WITHIN = 10, timedelta(hours=1)

Delay = Annotated[Duration, Field(description="How long you have to acknowledge before it rings.")]


class AddChannel(Command):
    name, label = "add_channel", _("Add a channel")
    about = _("Adds a channel on which you are paged.")

    kind: Literal["apprise", "sms", "voice"]
    address: Line = Field(description="An Apprise address, or a telephone number.")
    after: Delay = timedelta(0)

    @transaction.atomic
    def run(self, actor: Actor) -> Channel:
        actor.require(self.role)
        lock_name("configuration")
        if own_channels(actor).count() >= MOST_CHANNELS:
            raise RefusedError(gettext("You have %(most)s channels.") % {"most": MOST_CHANNELS})
        channel = Channel(kind=self.kind, user=person_behind(actor), after=self.after or None)
        what: str = self.kind
        if self.kind == Channel.Kind.APPRISE:
            what = check_own_address(self.address, PagingSettings.load().personal_hosts)
            channel.set_secrets({"url": self.address})
        else:
            try:
                channel.address, channel.connection = self.address, read_connection("twilio")
            except ConnectorError as error:
                raise RefusedError(str(error)) from None
        channel.name = unused_name(
            slugify(f"{str(channel.user)[:70]}-{what}"), Channel.objects.all()
        )
        _save(channel, actor, new=True)
        return channel


class SetDelay(Command):
    name, label = "set_delay", _("Save")
    about = _("Sets when one of your channels rings.")

    after: Delay

    @transaction.atomic
    def run(self, channel_id: int, actor: Actor) -> Channel:
        channel = _own(channel_id, actor)
        channel.after = self.after or None
        _save(channel, actor, new=False)
        return channel


@transaction.atomic
def remove_channel(channel_id: int, actor: Actor) -> None:
    channel = _own(channel_id, actor)
    if level := channel.levels.first():
        raise ConflictError(
            gettext("An admin must first take it off %(level)s.") % {"level": level}
        )
    trail.record_change(channel, actor, trail.snapshot(channel), None)
    channel.delete()


def try_channel(channel_id: int, actor: Actor) -> Channel:
    channel = _own(channel_id, actor)
    recent = AuditEntry.objects.filter(at__gt=clock.now() - TESTS_WITHIN, event="tested")
    if recent.filter(actor=actor.name).count() >= MOST_TESTS:
        raise ConflictError(
            gettext("You have sent %(most)s tests within an hour. Try again later.")
            % {"most": MOST_TESTS}
        )
    delivery.send_test(channel, actor=actor)
    return _own(channel_id, actor)


def _own(channel_id: int, actor: Actor) -> Channel:
    actor.require(Role.RESPONDER)
    return one(own_channels(actor), pk=channel_id)


def _save(channel: Channel, actor: Actor, *, new: bool) -> None:
    try:
        channel.full_clean()
    except ValidationError as error:
        raise RefusedError(" ".join(error.messages)) from None
    before = None if new else trail.snapshot(Channel.objects.get(pk=channel.pk))
    channel.save(update_fields=None if new else ["after"])
    if before != (after := trail.snapshot(channel)):
        trail.record_change(channel, actor, before, after)
