"""Whose turn it is."""

from datetime import UTC, date, datetime, time

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import IncidentCommand, Line, Text
from aiops.core.roles import Actor
from aiops.queries.situation import Situation
from incidents import actions
from incidents.alerts.ingest import reports
from incidents.notify import by_hand, known_issues
from incidents.states import WORKING, Status


class Acknowledge(IncidentCommand):
    name, label = "acknowledge", _("Acknowledge")
    about = _("Stops further pages. The automation goes on.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return by_hand.awaits_answer(now.incident, now.actor)

    def run(self, incident_id: int, actor: Actor) -> None:
        by_hand.acknowledge(incident_id, actor=actor)


class TakeOver(IncidentCommand):
    name, label = "take_over", _("Take over")
    about = _("Stops the automation before its next step. The incident is then yours.")

    reason: Text = ""

    @classmethod
    def offered(cls, now: Situation) -> bool:
        mine = now.incident.held_by_id is not None and now.incident.held_by_id == now.actor.user_id
        return now.status in WORKING or (now.status == Status.ESCALATED and not mine)

    @classmethod
    def overwrites(cls, now: Situation) -> str:
        return str(now.incident.held_by_id)

    def run(self, incident_id: int, actor: Actor) -> None:
        actions.take_over(incident_id, actor=actor, reason=self.reason)


class Resolve(IncidentCommand):
    name, label = "resolve", _("Resolve")
    about = _("Closes the incident without verifying anything, and stops the automation.")
    offered_in = set(Status) - {Status.RESOLVED}

    conclusion: Text = Field("", description=_("What was it, and what helped?"))

    def run(self, incident_id: int, actor: Actor) -> None:
        actions.resolve(incident_id, actor=actor, conclusion=self.conclusion)


class Reopen(IncidentCommand):
    name, label = "reopen", _("Reopen")
    about = _("Opens the incident again, as yours.")
    offered_in = (Status.RESOLVED,)

    reason: Text = ""

    def run(self, incident_id: int, actor: Actor) -> None:
        reports.reopen(incident_id, actor=actor, reason=self.reason)


class Retry(IncidentCommand):
    name, label = "retry", _("Investigate again")
    about = _("Hands an escalated incident back to the automation.")
    offered_in = (Status.ESCALATED,)

    def run(self, incident_id: int, actor: Actor) -> None:
        actions.retry(incident_id, actor=actor)


class Comment(IncidentCommand):
    name, label = "comment", _("Comment")
    about = _("Adds a note to the timeline.")

    text: Text

    def run(self, incident_id: int, actor: Actor) -> None:
        actions.comment(incident_id, self.text, actor=actor)


class MarkKnownIssue(IncidentCommand):
    name, label = "known_issue", _("Mark as known issue")
    about = _("Closes the incident. Its alerts page nobody until the date, unless they get worse.")

    owner: Line = Field(description=_("The person or team that will deal with it."))
    until: date = Field(description=_("It wakes at the end of this day (UTC)."))
    note: Text = ""

    def run(self, incident_id: int, actor: Actor) -> None:
        until = datetime.combine(self.until, time(23, 59), UTC)
        known_issues.declare(
            incident_id, actor=actor, owner=self.owner, until=until, note=self.note
        )
