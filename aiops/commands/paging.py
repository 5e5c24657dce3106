"""Whom an incident rings, and when."""

from datetime import timedelta

from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import IncidentCommand, Line
from aiops.commands.oncall import user_named
from aiops.core.durations import Duration
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from aiops.queries.situation import Situation
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.notify import by_hand
from incidents.states import Status


class _PagingCommand(IncidentCommand):
    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.status != Status.RESOLVED and now.incident.origin != Incident.Origin.IMPORT


class Assign(_PagingCommand):
    name, label = "assign", _("Assign")
    about = _("Says who looks after it, and pages them unless it is you. The automation goes on.")

    user: Line = ""
    note: Line = ""

    @classmethod
    def overwrites(cls, now: Situation) -> str:
        return str(now.incident.assignee_id)

    def run(self, incident_id: int, actor: Actor) -> None:
        user = user_named(self.user) if self.user else None
        by_hand.assign(incident_id, user, self.note, actor=actor)


class PageSomebody(_PagingCommand):
    name, label = "page_somebody", _("Page somebody")
    about = _("Rings one person, or whoever is on call for a team, with your note.")
    expected = ("note",)

    user: Line = ""
    team: Line = ""
    note: Line = Field("", description=_("What do you need from them?"))

    def run(self, incident_id: int, actor: Actor) -> None:
        if bool(self.user) == bool(self.team):
            raise RefusedError(gettext("Name either a person or a team."))
        if self.user:
            by_hand.page_person(incident_id, user_named(self.user), self.note, actor=actor)
        elif team := Team.objects.filter(name__iexact=self.team).first():
            by_hand.page_team(incident_id, team, self.note, actor=actor)
        else:
            raise RefusedError(gettext("There is no team called %(name)r.") % {"name": self.team})


class Snooze(_PagingCommand):
    name, label = "snooze", _("Snooze")
    about = _("Acknowledges it for this long. It rings again then, or sooner if it gets worse.")

    duration: Duration = Field(timedelta(hours=1), description=_("Such as 30m, 2h or 1d."))

    @classmethod
    def overwrites(cls, now: Situation) -> str:
        return str(now.incident.snoozed_until)

    def run(self, incident_id: int, actor: Actor) -> None:
        by_hand.snooze(incident_id, self.duration, actor=actor)


class AcknowledgeForAll(_PagingCommand):
    name, label = "acknowledge_for_all", _("Acknowledge for all teams")
    about = _("Also stops the pages of the teams that were called in and have not answered.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return by_hand.awaits_another_team(now.incident)

    def run(self, incident_id: int, actor: Actor) -> None:
        by_hand.acknowledge_for_all(incident_id, actor=actor)
