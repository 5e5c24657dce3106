"""The buttons that an actor is shown."""

from dataclasses import dataclass

from django.urls import reverse

from aiops.commands import SITE_COMMANDS, offered
from aiops.commands.base import Command
from aiops.commands.fixing import Approve, Deny, Resume
from aiops.core.roles import Actor
from aiops.queries.situation import Situation


@dataclass(frozen=True)
class Offer:
    label: str
    url: str
    # It opens a form. Otherwise one tap does it.
    asks: bool


def incident_offers(now: Situation) -> dict[str, Offer]:
    # What the page shows now is what the form will be about, whatever comes meanwhile.
    shown = {
        "diagnosis": now.diagnosis,
        "question": now.question,
        "task": next(iter(now.tasks), None),
    }
    offers = {}
    for command in offered(now):
        query = {name: row.pk for name in command.implied if (row := shown.get(name))}
        offers[command.name] = _offer(command, [now.incident.pk], query)
    if now.approval and now.actor.can(Deny.role):
        offers["deny"] = _offer(Deny, [now.approval.pk])
        if not now.why_not_approve:
            offers["approve"] = _offer(Approve, [now.approval.pk])
    return offers


def site_offers(actor: Actor) -> dict[str, Offer]:
    allowed = [command for command in SITE_COMMANDS.values() if actor.can(command.role)]
    if actor.team_ids is not None:
        allowed = [command for command in allowed if command is not Resume]
    return {command.name: _offer(command, []) for command in allowed}


def _offer(command: type[Command], args: list[int], query: dict[str, int] | None = None) -> Offer:
    url = reverse(f"console:{command.name}", args=args, query=query)
    return Offer(command.label, url, asks=bool(command.model_fields))
