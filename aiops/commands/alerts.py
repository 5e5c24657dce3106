"""Reporting, regrouping and silencing."""

from datetime import timedelta

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Command, Id, IncidentCommand, Line, Text
from aiops.core.durations import Duration
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from aiops.queries.services import service_spelt
from aiops.queries.situation import Situation
from aiops.workflows.investigation.merging import merge_by_hand
from incidents.alerts import silences
from incidents.alerts.ingest import reports
from incidents.alerts.triage import regrouping
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.states import FIXING, Severity, Status


class Report(Command):
    name, label = "report", _("Report an incident")
    about = _("It is triaged, paged and investigated as an alert would be.")

    title: Line = Field(title=_("What is wrong?"))
    severity: Severity = Field(Severity.WARNING, description=_("Critical pages at once."))
    service: Line = Field(
        "", description=_("It joins this service's open incident in the same environment, if any.")
    )
    team: Line = Field("", description=_("By default, the service's owner."))
    environment: Line = Field("", description=_("By default, production."))
    description: Text = ""

    def run(self, actor: Actor) -> Incident:
        team = Team.objects.filter(name__iexact=self.team).first()
        if self.team and team is None:
            raise RefusedError(f"The catalogue has no team called {self.team!r}.")
        actor.require(self.role)
        given = self.model_dump()
        given |= {"team": team, "service": service_spelt(self.service, actor)}
        return reports.report_incident(**given, actor=actor)


class Merge(IncidentCommand):
    name, label = "merge", _("Merge into another")
    about = _("Moves all alerts to the other incident, and closes this one.")
    offered_in = set(Status) - {Status.RESOLVED, *FIXING}

    into: Id

    def run(self, incident_id: int, actor: Actor) -> Incident:
        return merge_by_hand(incident_id, self.into, actor=actor)


class Split(IncidentCommand):
    name, label = "split", _("Split off alerts")
    about = _("Moves the chosen alerts to a new incident.")

    alerts: list[Id] = Field(min_length=1, max_length=1000)

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.status != Status.RESOLVED and now.context.alert_count > 1

    def run(self, incident_id: int, actor: Actor) -> Incident:
        return regrouping.split(incident_id, self.alerts, actor=actor)


class Silence(IncidentCommand):
    name, label = "silence", _("Silence")
    about = _("For this long, the alerts that now fire here open or reopen no incident.")

    duration: Duration = Field(timedelta(hours=2), description=_("Such as 30m, 2h or 1d."))
    comment: Line = Field("", title=_("Why"))

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.context.firing_count > 0

    def run(self, incident_id: int, actor: Actor) -> None:
        silences.silence_incident(
            incident_id, actor=actor, duration=self.duration, comment=self.comment
        )
