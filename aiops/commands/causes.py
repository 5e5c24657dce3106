"""Investigating by hand, and judging the cause that was found."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Id, IncidentCommand, Line, Text
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.queries.situation import Situation
from aiops.workflows.investigation import probe_runs, responding
from incidents.evidence.checks import Operator
from incidents.evidence.models import Evidence, ProbeRun
from incidents.states import Status
from learning import feedback
from learning.proof import verdict_on
from remediation.planning.proposals import ProposedStep


class RunProbe(IncidentCommand):
    name, label = "run_probe", _("Run a probe")
    about = _("A probe only reads. What it sees is kept as evidence.")

    probe: Line
    args: JsonObject = {}

    def run(self, incident_id: int, actor: Actor) -> Evidence:
        return responding.run_probe(incident_id, self.probe, self.args, actor=actor)

    def start(self, incident_id: int, actor: Actor) -> ProbeRun:
        """As `run`, but by a worker."""
        return probe_runs.ask_for_probe(incident_id, self.probe, self.args, actor=actor)


class PinCheck(IncidentCommand):
    name, label = "pin_check", _("Pin as a check")
    about = _("Say what about this reading shows the fault. It will back the cause that you name.")
    implied = ("evidence",)

    evidence: Id
    field: Line = Field("", title=_("Reading"))
    op: Operator = Field("==", title=_("Comparison"))
    value: bool | float | Line
    meaning: Line = Field("", title=_("What it means if this holds"))

    def run(self, incident_id: int, actor: Actor) -> None:
        responding.pin_check(
            incident_id,
            self.evidence,
            actor=actor,
            value=self.value,
            op=self.op,
            field=self.field,
            name=self.meaning,
        )


class UnpinCheck(IncidentCommand):
    name, label = "unpin_check", _("Unpin")
    about = _("The check no longer backs the cause that you name.")
    implied = ("check",)

    check: Id

    def run(self, incident_id: int, actor: Actor) -> None:
        responding.unpin_check(incident_id, self.check, actor=actor)


class Diagnose(IncidentCommand):
    name, label = "diagnose", _("Name the cause")
    about = _("Add steps to have it fixed. They go through policy, approval and the gates.")
    offered_in = (Status.ESCALATED, Status.RESOLVED)

    summary: Text = Field(title=_("What is the cause?"))
    component: Line = Field(
        "", description=_("The service or host at fault, if not the one that alerts.")
    )
    failure_mode: Line = Field("", description=_("In a few words, such as: disk full."))
    steps: list[ProposedStep] = Field([], max_length=20)
    verify: list[JsonObject] = Field(
        [], max_length=20, description="Checks that must hold after the steps, as in a runbook."
    )

    @classmethod
    def overwrites(cls, now: Situation) -> str:
        return str(now.diagnosis and now.diagnosis.pk)

    def run(self, incident_id: int, actor: Actor) -> None:
        responding.diagnose(incident_id, actor=actor, **self.model_dump())


class AdoptDiagnosis(IncidentCommand):
    name, label = "adopt_diagnosis", _("Plan the proposed fix")
    about = _("You stand behind this cause. Its fix goes through policy, approval and the gates.")
    implied = ("diagnosis",)

    diagnosis: Id

    @classmethod
    def offered(cls, now: Situation) -> bool:
        proposal = now.diagnosis and now.diagnosis.proposal
        return now.status == Status.ESCALATED and bool(proposal and proposal.get("steps"))

    def run(self, incident_id: int, actor: Actor) -> None:
        responding.adopt_diagnosis(incident_id, self.diagnosis, actor=actor)


class _Verdict(IncidentCommand):
    implied = ("diagnosis",)

    diagnosis: Id | None = Field(None, description="The one that you were looking at.")
    note: Text = ""


class ConfirmCause(_Verdict):
    name, label = "confirm_cause", _("Confirm the cause")
    about = _("Once its fix is verified too, this incident can help to solve the next one.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.diagnosis and now.diagnosis.component) and _accepted(now) is not True

    def run(self, incident_id: int, actor: Actor) -> None:
        feedback.confirm_cause(
            incident_id, actor=actor, note=self.note, diagnosis_id=self.diagnosis
        )


class RejectCause(_Verdict):
    name, label = "reject_cause", _("Reject the cause")
    about = _("Its plan is withdrawn or stopped, and this cause is not offered again.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.diagnosis and now.diagnosis.component) and _accepted(now) is not False

    def run(self, incident_id: int, actor: Actor) -> None:
        feedback.reject_cause(incident_id, actor=actor, note=self.note, diagnosis_id=self.diagnosis)


def _accepted(now: Situation) -> bool | None:
    judged = now.diagnosis and hasattr(now.diagnosis, "feedback")
    return verdict_on(now.diagnosis) if now.diagnosis and judged else None
