"""Answering a step that a plan leaves to a person."""

from typing import ClassVar

from django.utils.translation import gettext
from django.utils.translation import gettext_noop as _

from aiops.commands.base import Id, IncidentCommand, Text
from aiops.core.errors import ConflictError
from aiops.core.roles import Actor
from aiops.queries.situation import Situation
from remediation.execution import tasks
from remediation.models import Step


class _Answer(IncidentCommand):
    done: ClassVar[bool]
    implied = ("task",)

    task: Id
    note: Text = ""

    @classmethod
    def offered(cls, now: Situation) -> bool:
        return bool(now.tasks)

    def run(self, incident_id: int, actor: Actor) -> None:
        if not Step.objects.filter(pk=self.task, plan__incident=incident_id).exists():
            raise ConflictError(gettext("This task is not waiting for anybody."))
        tasks.complete_task(self.task, actor=actor, done=self.done, note=self.note)


class CompleteTask(_Answer):
    name, label, done = "complete_task", _("Done"), True
    about = _("Says that you have done what the step asks. The plan goes on.")


class FailTask(_Answer):
    name, label, done = "fail_task", _("I cannot do it"), False
    about = _("The step fails, and what the plan has changed is undone.")
