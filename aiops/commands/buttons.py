"""The command that each button on a card stands for."""

from dataclasses import dataclass

from django.db import transaction
from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _

from aiops.commands.base import ApprovalCommand, IncidentCommand
from aiops.commands.causes import ConfirmCause, RejectCause
from aiops.commands.fixing import Approve, Deny
from aiops.commands.learning import CorrectCause
from aiops.commands.paging import Snooze
from aiops.commands.response import Acknowledge, TakeOver
from aiops.commands.tasks import CompleteTask, FailTask
from aiops.connectors.cards import Button, Verb
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.workflows.investigation.responding import read_correction
from aiops.workflows.paging.cards import offered_buttons
from incidents.actions import lock_for
from incidents.models import Incident
from remediation.approvals import pending_request


@dataclass(frozen=True)
class _Binding:
    command: type[IncidentCommand] | type[ApprovalCommand]
    reply: str
    # The command's field that takes what was typed, and the reply if it needs that and has none.
    typed: str = ""
    untyped: str = ""


_BINDINGS = {
    Verb.ACKNOWLEDGE: _Binding(Acknowledge, _("Acknowledged.")),
    Verb.SNOOZE: _Binding(Snooze, _("Snoozed for an hour.")),
    Verb.APPROVE: _Binding(Approve, _("Approved.")),
    Verb.DENY: _Binding(Deny, _("Denied."), "reason", _("Type a reason first, then tap Deny.")),
    Verb.TASK_DONE: _Binding(CompleteTask, _("Noted. The plan goes on.")),
    Verb.TASK_FAILED: _Binding(FailTask, _("Noted. The step has failed.")),
    Verb.STOP: _Binding(
        TakeOver, _("Stopped. No further step will start, and the incident is yours.")
    ),
    Verb.CONFIRM_CAUSE: _Binding(ConfirmCause, _("The cause is confirmed.")),
    Verb.REJECT_CAUSE: _Binding(RejectCause, _("The cause is rejected."), "note"),
    Verb.CORRECT_CAUSE: _Binding(
        CorrectCause,
        _("The cause is corrected, and lies with %(component)s."),
        "summary",
        _("Type the real cause first, then tap Correct the cause."),
    ),
}


@transaction.atomic
def press(incident_id: int, button: Button, typed: str, actor: Actor) -> str:
    """Run the button's command, unless its card is out of date, and say what became of it."""
    incident, binding = lock_for(incident_id, actor), _BINDINGS[button.verb]
    if button not in offered_buttons(incident):
        raise ConflictError(gettext("That has been settled or overtaken, so nothing was changed."))
    command = binding.command.parse(_arguments(binding, incident, button, typed.strip()))
    command.run(button.subject if isinstance(command, ApprovalCommand) else incident_id, actor)
    if isinstance(command, Approve) and pending_request(incident_id):
        return gettext("Your approval is recorded. It needs a second person.")
    cause = incident.diagnoses.current()
    return gettext(binding.reply) % {"component": (cause and cause.component) or "?"}


def _arguments(binding: _Binding, incident: Incident, button: Button, typed: str) -> JsonObject:
    arguments: JsonObject = dict.fromkeys(binding.command.implied, button.subject)
    if binding.typed:
        if not typed and binding.command.asks_for(binding.typed):
            raise RefusedError(gettext(binding.untyped))
        arguments[binding.typed] = typed
    if binding.command is TakeOver:
        arguments["reason"] = recorded("Stopped from a chat card.")
    if binding.command is CorrectCause:
        arguments["component"], arguments["summary"] = read_correction(incident, typed)
    return arguments
