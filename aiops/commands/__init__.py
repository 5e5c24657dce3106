"""All that a person can do, once. The API and the console make their routes from these tables."""

from aiops.commands.base import ApprovalCommand, IncidentCommand, SiteCommand
from aiops.core.registry import named_subclasses
from aiops.queries.situation import Situation

INCIDENT_COMMANDS: dict[str, type[IncidentCommand]] = named_subclasses(__name__, IncidentCommand)
APPROVAL_COMMANDS: dict[str, type[ApprovalCommand]] = named_subclasses(__name__, ApprovalCommand)
SITE_COMMANDS: dict[str, type[SiteCommand]] = named_subclasses(__name__, SiteCommand)


def offered(now: Situation) -> list[type[IncidentCommand]]:
    if now.incident.merged_into_id:
        return []
    allowed = [command for command in INCIDENT_COMMANDS.values() if now.actor.can(command.role)]
    return [command for command in allowed if command.offered(now)]
