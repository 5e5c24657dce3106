"""Sends the answer to a question that was asked in a chat, once."""

import logging
from dataclasses import replace
from datetime import timedelta

from django.conf import settings
from django.db.models import F
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.connectors.cards import Reply
from aiops.connectors.chat import chat_app
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.sending import ContentRefusedError, MessageGoneError, RateLimitedError
from aiops.core import clock
from aiops.core.language import in_language, recorded
from aiops.core.redaction import redact
from aiops.core.roles import SYSTEM
from aiops.core.secrets import hash_token
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.waiting import outside_call
from incidents.investigation.models import ChatQuestion

logger = logging.getLogger(__name__)

# Keyed by the id of a `ChatQuestion`.
REPLY = JobKind("chat.reply", Queue.NOTIFICATION, waits=True)
# The tries end within the hour for which Feishu knows a message's key.
_MOST_TRIES = 12
_LONGEST_WAIT_SECONDS = 240


def queue_replies(incident_id: int) -> None:
    """Call it in the transaction that closes a question."""
    closed = ChatQuestion.objects.filter(
        question__incident=incident_id, question__closed_at__isnull=False, done_at=None, tries=0
    )
    for pk in closed.values_list("pk", flat=True):
        queue.enqueue(REPLY, pk)


def send_reply(chat_question_id: int) -> None:
    waiting = ChatQuestion.objects.filter(pk=chat_question_id, done_at=None)
    if (asked := waiting.first()) is None:
        return
    # Counted first, so that a try after a crash knows that the reply may have arrived.
    waiting.update(tries=F("tries") + 1)
    with guarded(read_only=False) as guard, in_language(asked.language):
        try:
            _send(asked)
        except ConnectorError as error:
            if asked.tries + 1 < _MOST_TRIES and not isinstance(error, MessageGoneError):
                wait = error.seconds if isinstance(error, RateLimitedError) else 2**asked.tries
                due_at = clock.now() + timedelta(seconds=min(wait, _LONGEST_WAIT_SECONDS))
                queue.enqueue(REPLY, asked.pk, due_at=due_at)
                return
            _give_up(asked, redact(guard.scrub(str(error))))
    waiting.update(done_at=clock.now())


def _send(asked: ChatQuestion) -> None:
    app, reply = chat_app(asked.connection), _reply(asked)
    key = hash_token(f"{asked.connection_id} {asked.reference}")[:32]
    with outside_call():
        try:
            app.answer(asked.thread, asked.reference, reply, key, again=asked.tries > 0)
        except ContentRefusedError:
            text = _("The chat refused the answer. Open the incident to read it.")
            plain = replace(reply, text=text, evidence=[])
            app.answer(asked.thread, asked.reference, plain, f"{key}-short", again=asked.tries > 0)


def _reply(asked: ChatQuestion) -> Reply:
    if (question := asked.question) is None:
        return Reply(asked.refusal)
    return Reply(
        question.answer or _("No answer came."),
        [str(it) for it in question.evidence.defer("data").order_by("pk")],
        settings.PUBLIC_URL + question.incident.get_absolute_url(),
    )


def _give_up(asked: ChatQuestion, problem: str) -> None:
    logger.warning("An answer did not reach %s. %s", asked.connection, problem)
    if asked.question:
        summary = recorded(
            "The answer did not reach %(connection)s. %(problem)s",
            connection=asked.connection,
            problem=problem,
        )
        kind, incident_id = trail.Kind.NOTIFICATION, asked.question.incident_id
        trail.record(kind, "reply_failed", SYSTEM, summary, incident_id=incident_id)
