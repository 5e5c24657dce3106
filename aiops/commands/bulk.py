"""One command on many incidents. Each succeeds or is refused by itself."""

from collections.abc import Iterable
from typing import Literal

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.commands.alerts import Merge
from aiops.commands.base import Command, Id, IncidentCommand
from aiops.commands.response import Acknowledge, Resolve
from aiops.core.errors import NotFoundError, RefusedError
from aiops.core.roles import Actor, Role
from incidents.models import Incident
from incidents.states import FIXING

MOST_INCIDENTS = 100
_COMMANDS: dict[str, type[IncidentCommand]] = {
    "acknowledge": Acknowledge,
    "merge": Merge,
    "resolve": Resolve,
}


class BulkCommand(Command):
    action: Literal["acknowledge", "merge", "resolve"]
    incidents: list[Id] = Field(min_length=1, max_length=MOST_INCIDENTS)


def run_on_each(name: str, ids: Iterable[int], actor: Actor) -> dict[int, RefusedError | None]:
    """The refusal for each incident, or None. The survivor of a merge is left out."""
    actor.require(Role.RESPONDER)
    wanted = sorted(set(ids))
    visible = Incident.objects.visible_to(actor).filter(pk__in=wanted).values_list("pk", flat=True)
    known = set(visible)
    arguments = {"into": _survivor(known)} if name == "merge" and known else {}
    command, outcomes = _COMMANDS[name], dict[int, RefusedError | None]()
    for incident_id in wanted:
        if incident_id in arguments.values():
            continue
        try:
            if incident_id not in known:
                raise NotFoundError(_("There is no incident #%(id)d.") % {"id": incident_id})
            command.parse(arguments).run(incident_id, actor)
            outcomes[incident_id] = None
        except RefusedError as error:
            outcomes[incident_id] = error
    return outcomes


def _survivor(ids: set[int]) -> int:
    """The oldest, unless another has a fix that merging would withdraw."""
    fixing = Incident.objects.filter(pk__in=ids, status__in=FIXING)
    return min(fixing.values_list("pk", flat=True), default=min(ids))
