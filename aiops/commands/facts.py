"""Correcting facts, and talking to the agent."""

from django.utils.translation import gettext_noop as _
from pydantic import Field

from aiops.commands.base import Id, IncidentCommand, Line, Text
from aiops.core.roles import Actor
from aiops.queries.situation import Situation
from incidents.facts import corrections, rules, store
from incidents.investigation import conversation


class CorrectFact(IncidentCommand):
    name, label = "correct_fact", _("Correct")
    about = _("Your word outranks the automation's. A plan that waits for approval is withdrawn.")
    implied = ("seen_version",)

    field: rules.Field = Field(title=_("Fact"))
    value: Line
    note: Line = ""
    seen_version: int | None = Field(
        None, ge=0, lt=2**31, description="The `facts.version` that you were looking at."
    )

    def run(self, incident_id: int, actor: Actor) -> None:
        corrections.correct(
            incident_id,
            self.field,
            self.value,
            actor=actor,
            seen_version=self.seen_version,
            note=self.note,
        )


class RetractFact(IncidentCommand):
    name, label = "retract_fact", _("Retract")
    about = _("Withdraws the fact's value. The automation does not put it back.")

    field: rules.Field = Field(title=_("Fact"))
    note: Line = ""

    @classmethod
    def overwrites(cls, now: Situation) -> str:
        return str(store.current(now.incident.pk).plan_version)

    def run(self, incident_id: int, actor: Actor) -> None:
        corrections.retract(incident_id, self.field, actor=actor, note=self.note)


class Answer(IncidentCommand):
    name, label = "answer", _("Answer")
    about = _("The agent goes on with your answer.")
    implied = ("question",)

    question: Id
    text: Text = Field(title=_("Your answer"))

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return now.question is not None

    def run(self, incident_id: int, actor: Actor) -> None:
        conversation.answer_question(incident_id, self.question, self.text, actor=actor)


class CancelAgent(IncidentCommand):
    name, label = "cancel_agent", _("Stop the agent")
    about = _("The incident escalates with what the agent has found so far.")

    @classmethod
    def offered(cls, now: Situation) -> bool:
        runs = now.incident.agent_runs.only("incident", "state")
        waiting = now.incident.questions.filter(closed_at=None)
        return any(run.active for run in runs) or waiting.exists()

    def run(self, incident_id: int, actor: Actor) -> None:
        conversation.cancel(incident_id, actor=actor)
