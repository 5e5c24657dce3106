"""Holds what a replay found against what people confirmed and the gates verified."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from incidents.catalog.targets import find_target
from incidents.evidence.binding import bind
from incidents.evidence.probes.base import Scope
from incidents.investigation.models import Diagnosis
from incidents.states import Event
from learning.feedback import rejected_diagnoses
from learning.golden.cases import Case
from learning.models import CaseResult
from learning.symptoms import same_failure
from remediation.actions import catalogue
from remediation.actions.calls import load_action
from remediation.models import Execution, Step
from remediation.planning.builder import read_proposal, scope_of
from remediation.planning.proposals import FlowStep, Proposal, every_step
from runbooks.matching import matched_version

Cause, Fix = CaseResult.Cause, CaseResult.Fix


class Move(NamedTuple):
    """What makes two steps the same fix. Their figures, such as a count of replicas, may differ."""

    action: str
    target: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([self.action, *self.names, "on", self.target or "?"])


def judge(case: Case, found: Diagnosis, result: CaseResult) -> None:
    """Fill in `result`."""
    result.found, result.reference = describe(found), found.reference
    if not found.confirmed:
        result.cause = Cause.NOT_FOUND
        return
    steps, scope = read_proposal(found).steps, scope_of(found.incident, found)
    possible, certain = _moves(every_step(steps), scope), _moves(_unconditional(steps), scope)

    def repeats(execution: Execution) -> bool:
        return bool(made := _made_by(execution)) and set(certain) <= made <= set(possible)

    executions = Execution.objects.filter(plan__incident=case.incident).order_by("pk")
    closed_by_gates = case.incident.last_event == Event.VERIFY_PASSED
    cure = executions.filter(state=Execution.State.VERIFIED).last() if closed_by_gates else None
    cures = bool(cure and repeats(cure))
    right = _is_right(case, found, cures)
    result.cause, result.steps = Cause.RIGHT if right else Cause.WRONG, [*map(str, possible)]
    result.learnt_from_itself = _learnt_from(case, found)
    if not possible:
        result.fix = Fix.NONE
    elif cures:
        result.fix = Fix.VERIFIED
    elif not right or any(map(repeats, executions.exclude(failed_gate=None))):
        result.fix = Fix.WRONG
    else:
        result.fix = Fix.DIFFERENT if cure and _made_by(cure) else Fix.UNKNOWN


def describe(diagnosis: Diagnosis) -> str:
    label = ", ".join(filter(None, [diagnosis.component, diagnosis.failure_mode]))
    return ": ".join(filter(None, [label, diagnosis.summary]))


def _is_right(case: Case, found: Diagnosis, cures: bool) -> bool:
    """People word one fault in many ways, so the verified cure also makes it the same."""
    rejected = {(each.component, each.failure_mode) for each in rejected_diagnoses(case.incident)}
    return (
        found.component.casefold() == case.cause.component.casefold()
        and (found.component, found.failure_mode) not in rejected
        and (cures or same_failure(found.failure_mode, case.cause.failure_mode))
    )


def _learnt_from(case: Case, found: Diagnosis) -> bool:
    """From a runbook that was drafted from the case, or an incident that the case helped solve."""
    if version := matched_version(found):
        approved = case.incident.runbook_drafts.filter(status__in=["active", "retired"])
        return approved.filter(runbook=version.runbook_id).exists()
    recalled = found.incident.matches.filter(entry__incident=found.past_incident_id)
    return recalled.filter(entry__diagnosis__past_incident=case.incident).exists()


def _unconditional(steps: Iterable[FlowStep]) -> Iterator[FlowStep]:
    for step in steps:
        yield step
        yield from _unconditional([*step.sequence, *step.parallel])


def _moves(steps: Iterable[FlowStep], scope: Scope) -> list[Move]:
    return [_proposed(step, scope) for step in steps if step.action]


def _proposed(step: FlowStep, scope: Scope) -> Move:
    """Its target is looked up in the catalogue, and never read."""
    with suppress(RefusedError):
        args, named = bind(step.args, scope), bind({"target": step.target}, scope)["target"]
        names = _names(step.action, args)
        action = catalogue()[step.action]
        target = find_target(named, scope.resource, action.target_kinds, action.connection_kinds)
        return Move(step.action, target.name, names)
    return Move(step.action, step.target, ())


def _made_by(execution: Execution) -> set[Move]:
    steps = execution.plan.steps.filter(kind="action", rollback=False).exclude(started_at=None)
    proposed = list(every_step(Proposal.model_validate(execution.plan.proposal).steps))
    return {_made(step, proposed) for step in steps}


def _made(step: Step, proposed: list[FlowStep]) -> Move:
    """Without the arguments that planning added, since a replay makes no plan."""
    given = {name for it in proposed if it.action == step.action for name in it.args}
    args = {name: value for name, value in step.args.items() if name in given}
    with suppress(RefusedError):
        return Move(step.action, step.target_name, _names(step.action, args))
    return Move(step.action, step.target_name, ())


def _names(action: str, args: JsonObject) -> tuple[str, ...]:
    given = load_action(action, args).model_dump(exclude_defaults=True)
    return tuple(value for value in given.values() if isinstance(value, str))
