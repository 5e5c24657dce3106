"""What a person can do to runbooks. The API and the console make their routes from these."""

from typing import ClassVar

from django.utils.translation import gettext_noop as _
from pydantic import ConfigDict, Field

from aiops.commands.base import Command, Id, Line, Text
from aiops.commands.runbook_import import Imported, import_file
from aiops.core import yamlfile
from aiops.core.roles import Actor, Role
from aiops.queries.runbooks import runbook_named, visible_versions
from aiops.workflows.live_trials import ask_for_trial
from runbooks import flags, records, review, trials
from runbooks.models import LiveTrial, RunbookVersion
from runbooks.schema import Definition


class ReviewCommand(Command):
    # Its key in `review.ACTIONS`.
    action: ClassVar[str]
    role = Role.APPROVER

    note: Text = Field("", description=_("It is kept with the version, and in the audit log."))

    @classmethod
    def slug(cls) -> str:
        return cls.action.replace("_", "-")

    def run(self, version_id: int, actor: Actor) -> RunbookVersion:
        return review.ACTIONS[self.action](version_id, actor=actor, note=self.note)


class ApproveRunbook(ReviewCommand):
    name, action, label = "approve_runbook", "approve", _("Approve")
    about = _("Makes this the active version. Plans that have been made keep theirs.")


class RequestChanges(ReviewCommand):
    name, action, label = "request_runbook_changes", "request_changes", _("Request changes")
    about = _("Sends the draft back to be edited. The edited one is reviewed anew.")

    note: Text = Field(min_length=1, title=_("What should change"))


class RejectRunbook(ReviewCommand):
    name, action, label = "reject_runbook", "reject", _("Reject")
    about = _("Closes the draft for good. Only its author can do so without being an approver.")
    role = Role.RESPONDER


class RetireRunbook(ReviewCommand):
    name, action, label = "retire_runbook", "retire", _("Retire")
    about = _("The runbook matches no more incidents, until a version is restored or approved.")


class RestoreRunbook(ReviewCommand):
    name, action, label = "restore_runbook", "restore", _("Restore")
    about = _("Makes this version active again, and retires the one that is active now.")


class RunbookCommand(Command):
    role = Role.ADMIN

    def run(self, runbook: str, actor: Actor) -> None:
        raise NotImplementedError


class AllowUnattended(RunbookCommand):
    name, label = "allow_unattended", _("Allow it to run unattended")
    about = _(
        "Puts the runbook on the allow-list, for the targets on which it has proved itself. "
        "Policy and the guards still apply, and a failed verification takes it back."
    )

    def run(self, runbook: str, actor: Actor) -> None:
        records.allow_unattended(runbook_named(runbook, actor).name, actor=actor)


class ClearFlag(RunbookCommand):
    name, label = "clear_flag", _("Clear the flag")
    about = _("If the runbook is on the allow-list, its fix can run unattended again.")

    def run(self, runbook: str, actor: Actor) -> None:
        flags.clear_flag(runbook_named(runbook, actor).name, actor=actor)


class DraftRunbook(Command):
    # Blank lines at the top count, in the line numbers of errors.
    model_config = ConfigDict(str_strip_whitespace=False)

    name, label = "draft_runbook", _("Send for review")
    about = _("Makes a new version, which does nothing until a reviewer approves it.")

    yaml: str = Field(description=_("One runbook, as YAML or JSON."))
    note: Text = Field("", description=_("What the reviewer should know."))
    incident: Id | None = Field(None, description=_("The incident that it was learned from."))
    replaces: Id | None = Field(
        None,
        description=_(
            "The id of the version that was edited. An open draft is closed. With another name in "
            "the YAML, the approval renames the runbook."
        ),
    )

    def run(self, actor: Actor) -> RunbookVersion:
        replaced = self.replaces if visible_versions(actor).filter(pk=self.replaces or 0) else None
        return review.save_draft(
            yamlfile.load(self.yaml.encode(), "yaml").validate(Definition),
            actor=actor,
            note=self.note,
            source_incident_id=self.incident,
            replaces=replaced,
        )


class ImportRunbooks(Command):
    model_config = ConfigDict(str_strip_whitespace=False)

    name, label = "import_runbooks", _("Import")
    about = _("YAML becomes drafts. Prose goes to the knowledge base and, with a model, to review.")

    file: Line = Field(description=_("The file's name. Its ending says what is in it."))
    text: str

    def run(self, actor: Actor) -> Imported:
        return import_file(self.file, self.text.encode(), actor)


class TryChecks(Command):
    name, label = "try_runbook_checks", _("Try the checks")
    about = _("Says whether the runbook would match an incident. It plans nothing.")
    role = Role.VIEWER

    incident: Id
    live: bool = Field(
        False,
        description=_("Run the probes now, as a responder, instead of reading recorded evidence."),
    )

    def run(self, definition: Definition, actor: Actor) -> trials.Trial:
        return trials.try_checks(definition, self.incident, actor=actor, live=self.live)

    def start(self, definition: Definition, actor: Actor) -> LiveTrial:
        """With live probes, in a worker."""
        return ask_for_trial(definition, self.incident, actor=actor)


REVIEW_COMMANDS = {command.action: command for command in ReviewCommand.__subclasses__()}
RUNBOOK_COMMANDS = RunbookCommand.__subclasses__()
