"""Finds the card and the person behind a tap, and runs the button's command."""

import time

from django.contrib.auth.models import User
from django.utils import timezone
from django.utils.translation import gettext as _

from aiops.accounts import access_hold
from aiops.accounts.access import actor_for
from aiops.audit import meanwhile, trail
from aiops.commands.buttons import press
from aiops.connectors.cards import Tap, Verb
from aiops.connectors.models import Connection
from aiops.core import language
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from incidents.notify.models import ChatIdentity, Message

# A chat wants its answer within three seconds.
_POSTING_SECONDS = 2


def answer_tap(connection: Connection, tap: Tap) -> str:
    """Act on the tap if it counts, and say what became of it."""
    language.refresh()
    message = card_message(connection, tap.reference)
    with language.in_language(message.channel.language if message else ""):
        return _answer(connection, message, tap)


def _answer(connection: Connection, message: Message | None, tap: Tap) -> str:
    if message is None:
        return _("This card is out of date, so nothing was changed.")
    who = Actor(f"{tap.person} in {connection}", Role.VIEWER)
    try:
        who = _actor(connection, tap)
        return press(message.incident_id, tap.button, tap.reason, who)
    except ForbiddenError as error:
        summary = recorded(
            "A tap on %(verb)s in %(connection)s was refused. %(error)s",
            verb=language.term(tap.button.verb),
            connection=connection,
            error=error,
        )
        trail.record(
            trail.Kind.RESPONSE, "tap_refused", who, summary, incident_id=message.incident_id
        )
        return str(error)
    except ConflictError as error:
        with timezone.override(language.site.time_zone):
            return "\n".join([str(error), *meanwhile.of_incident(message.incident_id)])
    except RefusedError as error:
        return str(error)


def card_message(connection: Connection, reference: str) -> Message | None:
    """A card is on the phone a moment before its reference is stored."""
    messages = Message.objects.filter(channel__connection=connection)
    deadline = time.monotonic() + _POSTING_SECONDS
    while True:
        posting = messages.filter(reference="", due_at__isnull=False).exists()
        found = messages.filter(reference=reference).exclude(reference="").first()
        if found or not posting or time.monotonic() > deadline:
            return found
        time.sleep(0.1)


def user_behind(connection: Connection, person: str) -> User:
    known = ChatIdentity.objects.filter(connection=connection, user__is_active=True)
    if identity := known.filter(chat_user=person).first():
        return identity.user
    raise ForbiddenError(
        _("AIOps does not know %(person)s. An admin can add it as a chat identity.")
        % {"person": person}
    )


def _actor(connection: Connection, tap: Tap) -> Actor:
    user = user_behind(connection, tap.person)
    # Paging goes on after a restore, and so must the way to answer a page.
    if tap.button.verb is not Verb.ACKNOWLEDGE:
        access_hold.require_released(user)
    return actor_for(user)
