"""Takes a mention of the bot in an incident's thread as a question to the agent."""

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.accounts import access_hold
from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.chat.taps import card_message, user_behind
from aiops.commands.asking import Ask
from aiops.connectors.cards import Mention
from aiops.connectors.models import Connection
from aiops.core import clock, language
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents.catalog.models import Team
from incidents.investigation.models import ChatQuestion, Question
from incidents.investigation.replies import REPLY
from incidents.notify.models import Message, Route


def take_mention(connection: Connection, mention: Mention) -> None:
    """Store it, unless it is known already. A job sends the answer or the refusal."""
    language.refresh()
    message = card_message(connection, mention.thread)
    spoken = message.channel.language if message else ""
    with transaction.atomic(), language.in_language(spoken):
        asked, is_new = ChatQuestion.objects.get_or_create(
            connection=connection,
            reference=mention.reference,
            defaults={"thread": mention.thread, "language": spoken, "asked_at": clock.now()},
        )
        if not is_new:
            return
        try:
            asked.question = _ask(connection, message, mention)
        except RefusedError as error:
            asked.refusal = str(error)
            queue.enqueue(REPLY, asked.pk)
        asked.save()


def _ask(connection: Connection, message: Message | None, mention: Mention) -> Question:
    if message is None:
        raise RefusedError(_("To ask about an incident, mention me in a reply to its card."))
    who = Actor(f"{mention.person} in {connection}", Role.VIEWER)
    incident_id = message.incident.merged_into_id or message.incident_id
    try:
        user = user_behind(connection, mention.person)
        access_hold.require_released(user)
        who, readers = actor_for(user), None if mention.private else _readers(message)
        return Ask.parse({"text": mention.text}).about_incident(incident_id, who, readers)
    except ForbiddenError as error:
        summary = recorded(
            "A question in %(connection)s was refused. %(error)s",
            connection=connection,
            error=error,
        )
        trail.record(trail.Kind.RESPONSE, "question_refused", who, summary, incident_id=incident_id)
        raise


def _readers(message: Message) -> frozenset[int] | None:
    """The teams whose data all in the chat may see. None if the site has no other.

    That is the one team that is paged there. A chat that several share, or that the fallback
    pages, may see what concerns the incident and no more.
    """
    paged = set(
        Route.objects.filter(levels__channels=message.channel).values_list("team", flat=True)
    )
    teams = frozenset(filter(None, paged)) if len(paged) == 1 else frozenset[int]()
    return teams if Team.objects.exclude(pk__in=teams).exists() else None
