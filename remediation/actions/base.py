from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import ClassVar, Literal

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.language import recorded
from aiops.core.roles import Role
from aiops.core.types import JsonObject, Schema
from incidents.catalog.models import Target
from incidents.catalog.targets import find_target, is_reached
from incidents.evidence.checks import Check
from incidents.evidence.probes.base import Scope


class Risk(models.TextChoices):
    LOW = "low", gettext_lazy("Low")
    MEDIUM = "medium", gettext_lazy("Medium")
    HIGH = "high", gettext_lazy("High")


class Effect(StrEnum):
    """What a look at the target proves about a call whose result was lost."""

    APPLIED = "applied"
    NOT_APPLIED = "not_applied"
    UNKNOWN = "unknown"


class NotAppliedError(Exception):
    """The action or undo stopped, and certainly changed nothing.

    Any other exception but `FailedError` leaves it open whether the target was changed.
    """

    @classmethod
    @contextmanager
    def instead_of(cls, *kinds: type[Exception]) -> Iterator[None]:
        """Around a call in which these errors prove that nothing was changed."""
        try:
            yield
        except kinds as error:
            raise cls(str(error)) from None


class FailedError(Exception):
    """The action changed the target and then certainly failed, so nothing is left open."""

    def __init__(self, message: str, after: JsonObject) -> None:
        super().__init__(message)
        # As in a `Result`; not empty.
        self.after = after


@dataclass(frozen=True)
class Snapshot:
    # The fields that the plan depends on. An approval binds them, and a change of one is drift.
    bound: JsonObject
    # The rest that acting, undoing or looking afterwards needs. It may change without harm.
    detail: JsonObject = field(default_factory=dict)


@dataclass(frozen=True)
class Preview:
    """What the approver reads."""

    change: str
    # Empty if the action cannot be undone.
    undo: str = ""
    # For instance the files that would be deleted.
    items: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # How many pods, processes or statements it touches.
    blast_radius: int = 1
    # It revives something that had crashed, which looks cured at first. So the fix must soak.
    after_crash: bool = False


@dataclass(frozen=True)
class Attempt:
    """One step, as the intent log has it."""

    target: Target
    # These two are the step's own, and the same however often it is looked at.
    key: str
    intended_at: datetime
    # The target as the approver saw it.
    approved: Snapshot
    # The target just before acting.
    before: Snapshot


@dataclass(frozen=True)
class Result:
    summary: str
    # The bound fields that it changed, as it left them. By these, its undo and later steps on the
    # same target see whether someone else has been there.
    after: JsonObject = field(default_factory=dict)


class Action(Schema):
    """Changes the world. Its fields are its parameters.

    The docstring and the fields' descriptions are shown to responders and to models.
    `snapshot`, `preview` and the two `*_effect` methods use only the target's read connection.
    """

    name: ClassVar[str]
    target_kinds: ClassVar[tuple[str, ...]]
    # Of those, only the ones reached through these. A database may be PostgreSQL or Redis.
    connection_kinds: ClassVar[tuple[str, ...]] = ()
    base_risk: ClassVar[Risk]
    # What happens to this step when a later step or a gate fails.
    on_failure: ClassVar[Literal["undo", "hold"]] = "undo"

    @classmethod
    def suits(cls, target: Target) -> bool:
        """Whether a target of the right kind is set up for it. If not, it is not offered."""
        return True

    @classmethod
    def is_for(cls, target: Target) -> bool:
        """Whether the target is of the right kind."""
        return target.kind in cls.target_kinds and is_reached(target, cls.connection_kinds)

    def find(self, name: str, scope: Scope) -> Target:
        """The target of that name or, without one, the target that fits the incident."""
        return find_target(name, scope.resource, self.target_kinds, self.connection_kinds)

    def lacks(self, targets: Sequence[Target]) -> str:
        """For a runbook's reviewer: what its parameters name that none of these targets has.

        Empty if one of them will do. It reads no connection, and a text may hold placeholders.
        """
        return ""

    def defaults(self, scope: Scope) -> JsonObject:
        """Parameters that were left out and that the incident supplies. The plan stores them."""
        return {}

    def risk(self, target: Target) -> Risk:
        return self.base_risk

    def required_role(self, target: Target) -> Role:
        """The least role that may approve it."""
        return Role.APPROVER

    def snapshot(self, target: Target) -> Snapshot:
        """Raise RefusedError, with the reason, if the action must not be planned on it."""
        raise NotImplementedError

    def preview(self, target: Target, snapshot: Snapshot) -> Preview:
        raise NotImplementedError

    def leaves(self, target: Target, snapshot: Snapshot) -> JsonObject:
        """The bound fields as it will leave them, if `preview` works from those fields.

        A later step of this action on the same target is then described from there.
        """
        return {}

    def following(self, earlier: Sequence[Snapshot], snapshot: Snapshot) -> JsonObject:
        """Parameters that it needs after earlier steps of this action on other targets."""
        return {}

    def drift(self, approved: Snapshot, present: Snapshot) -> list[str]:
        """How the target differs from what was approved."""
        return [
            recorded(
                "%(name)s was %(old)s and is now %(new)s",
                name=name,
                old=approved.bound.get(name),
                new=present.bound.get(name),
            )
            for name in approved.bound | present.bound
            if approved.bound.get(name) != present.bound.get(name)
        ]

    def apply(self, attempt: Attempt) -> Result:
        raise NotImplementedError

    def effect(self, attempt: Attempt) -> tuple[Effect, Result]:
        """Look at the target after a crash. Answer UNKNOWN unless it proves the outcome."""
        return Effect.UNKNOWN, Result(recorded("The target does not show whether the action ran."))

    def undo(self, attempt: Attempt, result: Result) -> Result:
        """Raise NotAppliedError if someone else has changed the target since."""
        raise NotAppliedError(_("This action cannot be undone."))

    def undo_effect(self, attempt: Attempt, result: Result) -> Effect:
        return Effect.UNKNOWN

    def health_checks(self, target: Target) -> list[Check]:
        """What must hold of the target for the "service healthy" gate."""
        return []
