"""What is kept of an incident."""

from django.db import transaction
from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Id, IncidentCommand, Line, Text
from aiops.core.errors import NotFoundError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.queries.learning import report_of
from aiops.queries.situation import Situation
from aiops.workflows.investigation.responding import correct_cause
from incidents.investigation.gateway import has_model
from incidents.states import Status
from learning import corpus
from learning.reports.content import SectionName
from learning.reports.document import part_of
from learning.reports.drafts import request_draft
from learning.reports.versions import edit_section, request_report, write_report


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


class EditReport(IncidentCommand):
    name, label = "edit_report", _("Edit the report")
    about = _(
        "Your words take the place of the section's prose, in this version and all later ones. "
        "Its facts are still kept up to date."
    )
    implied = ("section", "version", "from_draft")

    section: SectionName = SectionName.SUMMARY
    version: Id | None = Field(
        None, description="The one that you read. You need it to replace what somebody wrote."
    )
    text: Text = Field("", description=_("Markdown. Leave it empty to get the generated text."))
    from_draft: bool = Field(False, description="The text began as the model's draft.")

    def run(self, incident_id: int, actor: Actor) -> None:
        text, seen = self.text.replace("\r\n", "\n"), None
        if self.version:
            try:
                seen = report_of(Situation(incident_id, actor), str(self.version))
            except NotFoundError as error:
                raise RefusedError(str(error)) from None
            # Saved as it was offered, the prose goes on following the facts.
            text = "" if text == part_of(seen, self.section).generated else text
        edit_section(
            incident_id, self.section, text, actor=actor, seen=seen, from_draft=self.from_draft
        )


class DraftReport(IncidentCommand):
    name, label = "draft_report", _("Draft with the model")
    about = _("A model drafts the report's prose. None of it is used until a person saves it.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.status in (Status.ESCALATED, Status.RESOLVED) and has_model()

    def run(self, incident_id: int, actor: Actor) -> None:
        now = Situation(incident_id, actor)
        if now.withheld:
            raise RefusedError(now.withheld.notice)
        with transaction.atomic():
            request_draft(incident_id, actor=actor)
            write_report(incident_id)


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
