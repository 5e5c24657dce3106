"""Lays nested steps out as one numbered list, and says whose turn it is. All of it is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aiops.core.language import recorded
from remediation.models import Step
from remediation.planning.proposals import FlowStep, Proposal

_OVER = (Step.State.DONE, Step.State.SKIPPED)


@dataclass(frozen=True)
class Place:
    """Where a step stands among the others. The fields are those of `Step`."""

    rollback: bool = False
    needs: tuple[int, ...] = ()
    condition: int | None = None
    if_holds: bool = True
    depth: int = 0
    # For each parallel group around it: the group's first position and depth, and the branch.
    branches: tuple[tuple[int, int, int], ...] = ()
    # The same in words, outermost first.
    headings: tuple[str, ...] = ()
    # For each condition around it: the condition's position, and the answer that lets it run.
    answers: frozenset[tuple[int, bool]] = frozenset()

    def runs_if(self, later: "Place") -> bool:
        """It has run whenever the turn of `later` comes."""
        return self.answers <= later.answers

    def excludes(self, later: "Place") -> bool:
        """Its change is never in place when `later` runs. A rollback follows the undo."""
        opposite = {(position, not holds) for position, holds in self.answers}
        return self.rollback != later.rollback or not opposite.isdisjoint(later.answers)

    def runs_beside(self, other: "Place") -> bool:
        return any(
            ours[:2] == theirs[:2] and ours != theirs
            for ours, theirs in zip(self.branches, other.branches, strict=False)
        )

    def introduce(self, change: str) -> str:
        return " ".join([*self.headings, change])


def lay_out(proposal: Proposal) -> list[tuple[FlowStep, Place]]:
    """Each action, condition and task, in reading order. Positions count from 1."""
    laid: list[tuple[FlowStep, Place]] = []

    def inside(place: Place, heading: str) -> Place:
        return replace(place, depth=place.depth + 1, headings=(*place.headings, heading))

    def in_turn(steps: Sequence[FlowStep], place: Place) -> tuple[int, ...]:
        """Returns the positions that whatever comes next has to wait for."""
        for step in steps:
            place = replace(place, needs=one(step, place))
        return place.needs

    def one(step: FlowStep, place: Place) -> tuple[int, ...]:
        position, ends = len(laid) + 1, set[int]()
        if step.sequence:
            return in_turn(step.sequence, place)
        for number, branch in enumerate(step.parallel, start=1):
            heading = recorded(
                "In parallel branch %(number)d of %(all)d:", number=number, all=len(step.parallel)
            )
            branches = (*place.branches, (position, place.depth, number))
            ends.update(one(branch, replace(inside(place, heading), branches=branches)))
        if not step.parallel:
            laid.append((step, place))
        if step.condition:
            asked = replace(place, needs=(position,), condition=position)
            yes = inside(asked, recorded("If step %(number)d holds:", number=position))
            no = inside(asked, recorded("If step %(number)d does not hold:", number=position))
            for steps, branch_place, holds in (step.then, yes, True), (step.otherwise, no, False):
                answers = place.answers | {(position, holds)}
                ends.update(in_turn(steps, replace(branch_place, if_holds=holds, answers=answers)))
        return tuple(sorted(ends)) or (position,)

    in_turn(proposal.steps, Place())
    in_turn(proposal.rollback, Place(rollback=True, headings=(recorded("If the fix fails:"),)))
    return laid


def ready(steps: Sequence[Step]) -> list[Step]:
    """Those that have not started, and wait for no other."""
    over = {step.position for step in steps if step.state in _OVER}
    return [s for s in steps if s.state == Step.State.PLANNED and over.issuperset(s.needs)]


def is_needed(step: Step, steps: Sequence[Step]) -> bool:
    """For a step that is ready: whether its condition chose its branch."""
    asked = next((each for each in steps if each.position == step.condition), None)
    return asked is None or asked.after.get("holds") is step.if_holds


def changed_something(steps: Sequence[Step]) -> bool:
    taken = (Step.State.DONE, Step.State.UNDONE)
    return failed_midway(steps) or any(
        step.state in taken and step.kind != Step.Kind.CONDITION for step in steps
    )


def failed_midway(steps: Sequence[Step]) -> bool:
    """An action failed after it had changed its target."""
    return any(
        s.state == Step.State.FAILED and s.kind == Step.Kind.ACTION and s.after for s in steps
    )
