"""What is kept of an incident."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Id, IncidentCommand, Line, Text
from aiops.core.roles import Actor, Role
from aiops.queries.situation import Situation
from aiops.workflows.investigation.responding import correct_cause
from learning import corpus
from learning.reports.versions import request_report


class CorrectCause(IncidentCommand):
    name, label = "correct_cause", _("Correct the cause")
    about = _(
        "Rejects the cause that is shown and confirms yours. Its plan is withdrawn or stopped."
    )
    implied = ("diagnosis",)

    diagnosis: Id | None = Field(None, description="The one that you were looking at.")
    summary: Text = Field(title=_("What is the cause?"))
    component: Line = Field(
        "", description=_("The service or host at fault, if not the one that alerts.")
    )
    failure_mode: Line = Field("", description=_("In a few words, such as: disk full."))

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.diagnosis is not None

    def run(self, incident_id: int, actor: Actor) -> None:
        cause = self.model_dump(exclude={"diagnosis"})
        correct_cause(incident_id, actor=actor, diagnosis_id=self.diagnosis, **cause)


class UpdateReport(IncidentCommand):
    name, label = "update_report", _("Update the report")
    about = _("Makes a new version of the report in a moment, if anything has changed.")

    def run(self, incident_id: int, actor: Actor) -> None:
        request_report(incident_id, actor=actor)


class RetireEntry(IncidentCommand):
    name, label = "retire_entry", _("Stop learning from it")
    about = _("It is never again offered as a match, and it leaves the golden set.")
    role = Role.ADMIN

    reason: Line = ""

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.incident.resolved_at and corpus.live_entry(now.incident.pk))

    def run(self, incident_id: int, actor: Actor) -> None:
        corpus.retire_incident(incident_id, actor=actor, reason=self.reason)
