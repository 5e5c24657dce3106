"""Allowing, checking and stopping fixes."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import ApprovalCommand, IncidentCommand, Line, SiteCommand, Text
from aiops.core.roles import Actor, Role
from aiops.queries.situation import Situation
from incidents.states import Status
from remediation import approvals
from remediation.policy import controls
from remediation.verification import verifier


class Approve(ApprovalCommand):
    name, label = "approve", _("Approve")
    about = _("Lets the plan run, once as many people as it needs have approved.")
    role = Role.APPROVER

    def run(self, request_id: int, actor: Actor) -> None:
        approvals.approve(request_id, actor=actor)


class Deny(ApprovalCommand):
    name, label = "deny", _("Deny")
    about = _("The plan does not run, and the incident goes to a person.")
    expected = ("reason",)

    reason: Text = Field("", description=_("It goes into the incident's report."))

    def run(self, request_id: int, actor: Actor) -> None:
        approvals.deny(request_id, actor=actor, reason=self.reason)


class VerifyFix(IncidentCommand):
    name, label = "verify", _("I fixed it; verify")
    about = _("Runs the gates on your fix, and resolves the incident if they pass.")
    offered_in = (Status.ESCALATED,)

    note: Text = Field("", title=_("What you did"))

    def run(self, incident_id: int, actor: Actor) -> None:
        verifier.verify_manual_fix(incident_id, actor=actor, note=self.note)


class ReleaseTarget(IncidentCommand):
    name, label = "release_target", _("Release")
    about = _("Lets other plans change the target again. Make sure of its state first.")
    role = Role.APPROVER
    implied = ("target",)

    target: Line

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.stuck)

    def run(self, incident_id: int, actor: Actor) -> None:
        controls.release_target(self.target, actor=actor)


class Pause(SiteCommand):
    name, label = "pause", _("Pause remediation")
    about = _("No action runs anywhere until someone resumes. Alerts and pages go on.")

    reason: Text = ""

    def run(self, actor: Actor) -> None:
        controls.pause(actor=actor, reason=self.reason)


class Resume(SiteCommand):
    name, label = "resume", _("Resume")
    about = _("Lets actions run again.")
    role = Role.APPROVER

    def run(self, actor: Actor) -> None:
        controls.resume(actor=actor)


class ResetBreaker(SiteCommand):
    name, label = "reset_breaker", _("Reset the breaker")
    about = _("Allows fixes on a component again, although several have just failed.")
    role = Role.APPROVER
    implied = ("component",)

    component: Line

    def run(self, actor: Actor) -> None:
        controls.reset_breaker(self.component, actor=actor)
