"""A fix as its source proposes it, before targets are looked up and a plan is made."""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from enum import StrEnum
from typing import Any, Self, TypeVar

from django.utils.translation import gettext as _
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from aiops.core.durations import Duration
from aiops.core.types import JsonObject, Schema
from incidents.evidence.checks import Check

MAX_STEPS = 20
# With those inside other steps.
MAX_STEPS_IN_ALL = 50
MAX_NESTING = 5


class ProposedStep(Schema):
    action: str
    target: str = Field("", description="By default, the one that fits the blamed resource.")
    args: JsonObject = {}


class StepKind(StrEnum):
    """Each is also the key that makes a step one of that kind."""

    ACTION = "action"
    SEQUENCE = "sequence"
    PARALLEL = "parallel"
    CONDITION = "condition"
    HUMAN = "human"


KEYS_OF_KIND = {
    StepKind.ACTION: ("action", "target", "args"),
    StepKind.SEQUENCE: ("sequence",),
    StepKind.PARALLEL: ("parallel",),
    StepKind.CONDITION: ("condition", "then", "otherwise"),
    StepKind.HUMAN: ("human", "timeout"),
}


class FlowStep(Schema):
    """An action, a sequence, parallel branches, a condition, or a task for a person."""

    action: str = Field("", description="The name of an action.")
    target: str = Field("", description="By default, the one that fits the blamed resource.")
    args: JsonObject = Field({}, description="The action's arguments.")
    sequence: list[Self] = Field([], description="Steps that run one after another.")
    parallel: list[Self] = Field([], description="Steps that run at the same time.")
    condition: Check | None = Field(None, description="A check, run when its turn comes.")
    then: list[Self] = Field([], description="The steps to run if the condition holds.")
    otherwise: list[Self] = Field([], description="The steps to run if it does not.")
    human: str = Field("", max_length=2000, description="What a person is asked to do.")
    timeout: Duration = Field(
        timedelta(minutes=30),
        gt=timedelta(0),
        le=timedelta(days=1),
        description="How long the person has. After that the step has failed.",
    )

    @model_validator(mode="before")
    @classmethod
    def _from_plain_action(cls, given: Any) -> Any:
        return given.model_dump() if isinstance(given, ProposedStep) else given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        kinds = [kind for kind in StepKind if getattr(self, kind)]
        if len(kinds) != 1:
            found = " and ".join(kinds) or "none"
            raise ValueError(
                _("a step needs exactly one of %(stepkind)s; this has %(found)s")
                % {"stepkind": ", ".join(StepKind), "found": found}
            )
        if foreign := sorted(self.model_fields_set - set(KEYS_OF_KIND[self.kind])):
            raise ValueError(
                _("%(foreign)s does not go with %(kind)s")
                % {"foreign": foreign[0], "kind": self.kind}
            )
        if self.condition and not (self.then or self.otherwise):
            raise ValueError(_("a condition needs steps under then, otherwise or both"))
        return self

    @model_serializer(mode="wrap")
    def _only_its_own_keys(self, dump: SerializerFunctionWrapHandler) -> JsonObject:
        return {key: value for key, value in dump(self).items() if key in KEYS_OF_KIND[self.kind]}

    @property
    def kind(self) -> StepKind:
        return next(kind for kind in StepKind if getattr(self, kind))

    @property
    def children(self) -> list[Self]:
        return [*self.sequence, *self.parallel, *self.then, *self.otherwise]

    @property
    def depth(self) -> int:
        return 1 + max((child.depth for child in self.children), default=0)


AnyStep = TypeVar("AnyStep", bound=FlowStep)


def every_step(steps: Iterable[AnyStep]) -> Iterator[AnyStep]:
    """In reading order, with those inside others."""
    for step in steps:
        yield step
        yield from every_step(step.children)


def check_size(steps: list[AnyStep]) -> list[AnyStep]:
    if any(step.depth > MAX_NESTING for step in steps):
        raise ValueError(
            _("steps are nested more than %(max_nesting)s levels deep")
            % {"max_nesting": MAX_NESTING}
        )
    if len(list(every_step(steps))) > MAX_STEPS_IN_ALL:
        raise ValueError(
            _("there are more than %(max_steps_in_all)s steps in all")
            % {"max_steps_in_all": MAX_STEPS_IN_ALL}
        )
    return steps


class Proposal(Schema):
    steps: list[FlowStep] = Field([], max_length=MAX_STEPS)
    # They follow the undo, when a step or a gate has failed.
    rollback: list[FlowStep] = Field([], max_length=MAX_STEPS)
    # With the target's own health, these are the "service healthy" gate.
    verify: list[Check] = []
    soak: Duration = timedelta(0)
    cooldown: Duration = timedelta(0)
    # Only for the API to show. The key is `runbooks.models.RunbookProposal`.
    runbook: str = ""
    runbook_version: int | None = None
    # The runbook was reviewed, and no person has made the plan their own.
    trusted: bool = False
