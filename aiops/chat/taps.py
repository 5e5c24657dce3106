"""What a tap on a card does. It goes through the same functions as the console."""

import time

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.accounts import access_hold
from aiops.accounts.access import actor_for
from aiops.audit import trail
from aiops.connectors.cards import Tap, Verb
from aiops.connectors.models import Connection
from aiops.core import language
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.workflows.investigation.responding import correct_cause, read_correction
from aiops.workflows.paging.cards import offered_buttons
from incidents import actions
from incidents.models import Incident
from incidents.notify.models import ChatIdentity, Message
from learning import feedback
from remediation import approvals
from remediation.execution import tasks
from remediation.models import ApprovalRequest

# A chat wants its answer within three seconds.
_POSTING_SECONDS = 2


def answer_tap(connection: Connection, tap: Tap) -> str:
    """Act on the tap if it counts, and say what became of it."""
    language.refresh()
    message = _tapped_message(connection, tap.reference)
    with language.in_language(message.channel.language if message else ""):
        return _answer(connection, message, tap)


def _answer(connection: Connection, message: Message | None, tap: Tap) -> str:
    if message is None:
        return _("This card is out of date, so nothing was changed.")
    who = Actor(f"{tap.person} in {connection}", Role.VIEWER)
    try:
        who = _actor(connection, tap)
        return _act(message.incident, tap, who)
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
    except RefusedError as error:
        return str(error)


def _tapped_message(connection: Connection, reference: str) -> Message | None:
    """A card is on the phone a moment before its reference is stored."""
    messages = Message.objects.filter(channel__connection=connection)
    deadline = time.monotonic() + _POSTING_SECONDS
    while True:
        posting = messages.filter(reference="", due_at__isnull=False).exists()
        found = messages.filter(reference=reference).exclude(reference="").first()
        if found or not posting or time.monotonic() > deadline:
            return found
        time.sleep(0.1)


def _actor(connection: Connection, tap: Tap) -> Actor:
    known = ChatIdentity.objects.filter(connection=connection, user__is_active=True)
    if identity := known.filter(chat_user=tap.person).first():
        # Paging goes on after a restore, and so must the way to answer a page.
        if tap.button.verb is not Verb.ACKNOWLEDGE:
            access_hold.require_released(identity.user)
        return actor_for(identity.user)
    raise ForbiddenError(
        _("AIOps does not know %(person)s. An admin can add it as a chat identity.")
        % {"person": tap.person}
    )


def _act(incident: Incident, tap: Tap, actor: Actor) -> str:
    actions.require_access(incident.pk, actor)
    if tap.button.verb in (Verb.APPROVE, Verb.DENY):
        # No lock is needed here: the decision itself is a compare-and-set.
        _require_offered(incident, tap)
        return _decide(tap, actor)
    with transaction.atomic():
        _require_offered(actions.lock_for(incident.pk, actor), tap)
        if tap.button.verb in (Verb.CONFIRM_CAUSE, Verb.REJECT_CAUSE, Verb.CORRECT_CAUSE):
            return _judge(incident, tap, actor)
        if tap.button.verb is Verb.STOP:
            actions.take_over(
                incident.pk, actor=actor, reason=recorded("Stopped from a chat card.")
            )
            return _("Stopped. No further step will start, and the incident is yours.")
        if tap.button.verb in (Verb.TASK_DONE, Verb.TASK_FAILED):
            done = tap.button.verb is Verb.TASK_DONE
            tasks.complete_task(tap.button.subject, actor=actor, done=done)
            return _("Noted. The plan goes on.") if done else _("Noted. The step has failed.")
        actions.acknowledge(incident.pk, actor=actor)
        return _("Acknowledged.")


def _decide(tap: Tap, actor: Actor) -> str:
    if tap.button.verb is Verb.APPROVE:
        state = approvals.approve(tap.button.subject, actor=actor).state
        waiting = state == ApprovalRequest.State.PENDING
        return (
            _("Your approval is recorded. It needs a second person.") if waiting else _("Approved.")
        )
    if not tap.reason.strip():
        raise RefusedError(_("Type a reason first, then tap Deny."))
    approvals.deny(tap.button.subject, actor=actor, reason=tap.reason)
    return _("Denied.")


def _judge(incident: Incident, tap: Tap, actor: Actor) -> str:
    seen, typed = tap.button.subject, tap.reason.strip()
    if tap.button.verb is Verb.CONFIRM_CAUSE:
        feedback.confirm_cause(incident.pk, actor=actor, diagnosis_id=seen)
        return _("The cause is confirmed.")
    if tap.button.verb is Verb.REJECT_CAUSE:
        feedback.reject_cause(incident.pk, actor=actor, diagnosis_id=seen, note=typed)
        return _("The cause is rejected.")
    if not typed:
        raise RefusedError(_("Type the real cause first, then tap Correct the cause."))
    component, summary = read_correction(incident, typed)
    right = correct_cause(
        incident.pk, actor=actor, summary=summary, component=component, diagnosis_id=seen
    )
    return _("The cause is corrected, and lies with %(component)s.") % {
        "component": right.component or "?"
    }


def _require_offered(incident: Incident, tap: Tap) -> None:
    if tap.button not in offered_buttons(incident):
        raise ConflictError(_("That has been settled or overtaken, so nothing was changed."))
