"""Points a fix and its checks at the unwell replicas, and takes them off those again."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from incidents.evidence.checks import Check
from incidents.evidence.probes import PROBES
from remediation.actions import catalogue
from remediation.planning.proposals import MAX_STEPS, FlowStep, Proposal

# Of one replica, the names of its targets by kind.
Targets = Mapping[str, str]

_INNER = ("sequence", "parallel", "then", "otherwise")


def aimed(proposal: Proposal, replicas: Sequence[Targets]) -> Proposal:
    """Its steps are done to each unwell replica in turn, and to no other."""

    def for_each(steps: list[FlowStep]) -> list[FlowStep]:
        versions = {repr(each): each for it in replicas if (each := _steps_on(steps, it))}
        every = [step for each in versions.values() for step in each]
        return every if 0 < len(every) <= MAX_STEPS else steps

    changed = {"steps": for_each(proposal.steps), "rollback": for_each(proposal.rollback)}
    verify = for_each_replica(proposal.verify, replicas)
    return proposal.model_copy(update=changed | {"verify": verify})


def unaimed(proposal: Proposal, replicas: Sequence[Targets]) -> Proposal:
    """What it did to each of these replicas, said once and of none in particular."""
    names = names_of(replicas)
    changed = {
        "steps": _steps_off(proposal.steps, names),
        "rollback": _steps_off(proposal.rollback, names),
        "verify": for_no_replica(proposal.verify, replicas),
    }
    return proposal.model_copy(update=changed)


def for_each_replica(checks: Sequence[Check], replicas: Sequence[Targets]) -> list[Check]:
    each = (_check_on(check, targets) for check in checks for targets in replicas or [{}])
    return list({repr(check): check for check in each}.values())


def for_no_replica(checks: Sequence[Check], replicas: Sequence[Targets]) -> list[Check]:
    general = (_check_off(check, names_of(replicas)) for check in checks)
    return list({repr(check): check for check in general}.values())


def names_of(replicas: Sequence[Targets]) -> set[str]:
    return {name for targets in replicas for name in targets.values()}


def _steps_on(steps: list[FlowStep], targets: Targets) -> list[FlowStep]:
    def on(step: FlowStep) -> FlowStep:
        changed: dict[str, Any] = {key: _steps_on(getattr(step, key), targets) for key in _INNER}
        if step.action and not step.target:
            changed["target"] = _fitting(catalogue()[step.action].target_kinds, targets)
        if step.condition:
            changed["condition"] = _check_on(step.condition, targets)
        return step.model_copy(update=changed)

    return [on(step) for step in steps]


def _steps_off(steps: list[FlowStep], names: Collection[str]) -> list[FlowStep]:
    def off(step: FlowStep) -> FlowStep:
        changed: dict[str, Any] = {key: _steps_off(getattr(step, key), names) for key in _INNER}
        if step.target in names:
            changed["target"] = ""
        if step.condition:
            changed["condition"] = _check_off(step.condition, names)
        return step.model_copy(update=changed)

    general = [off(step) for step in steps]
    # The same steps on each replica in turn have become one round, repeated.
    for size in range(1, len(steps)):
        rounds = len(steps) // size
        if general == general[:size] * rounds and steps != steps[:size] * rounds:
            return general[:size]
    return general


def _check_on(check: Check, targets: Targets) -> Check:
    name = _fitting(getattr(PROBES[check.probe], "target_kinds", ()), targets)
    if not name or check.args.get("target"):
        return check
    return check.model_copy(update={"args": check.args | {"target": name}})


def _check_off(check: Check, names: Collection[str]) -> Check:
    if check.args.get("target") not in names:
        return check
    args = {name: value for name, value in check.args.items() if name != "target"}
    return check.model_copy(update={"args": args})


def _fitting(kinds: Sequence[str], targets: Targets) -> str:
    return next((targets[kind] for kind in kinds if kind in targets), "")
