"""A run's results as the five targets, and what has changed since another run."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from learning.models import CaseResult

Cause, Fix = CaseResult.Cause, CaseResult.Fix
TargetName = Literal["right_cause", "rounds", "seconds", "fixes_succeed", "wrong_actions"]

GOALS: dict[TargetName, tuple[Literal["above", "under"], float]] = {
    "right_cause": ("above", 0.8),
    "rounds": ("under", 8),
    "seconds": ("under", 300),
    "fixes_succeed": ("above", 0.9),
    "wrong_actions": ("under", 0.01),
}
# Worst first.
_CAUSE_RANK: dict[str, int] = {Cause.WRONG: 0, Cause.NOT_FOUND: 1, Cause.RIGHT: 2}
_FIX_RANK: dict[str, int] = {
    Fix.WRONG: 0,
    Fix.DIFFERENT: 1,
    Fix.NONE: 2,
    Fix.UNKNOWN: 2,
    Fix.VERIFIED: 3,
}


class Measure(BaseModel):
    name: TargetName
    side: Literal["above", "under"]
    goal: float
    # `value` is `total` over `cases`. With no case there is no value, and no verdict.
    total: float
    cases: int
    value: float | None
    met: bool | None
    # In the run that this one is compared with.
    was: float | None = None
    was_met: bool | None = None


class TierShare(BaseModel):
    tier: int
    cases: int
    share: float | None


class CaseChange(BaseModel):
    incident: int
    kind: Literal["worse", "better", "other_tier"]
    # Each is (cause, fix, tier).
    before: tuple[str, str, int | None]
    after: tuple[str, str, int | None]


class Score(BaseModel):
    # No target is missed, nothing got worse, and no case was skipped.
    passed: bool
    regressed: bool
    cases: int
    skipped: int
    learnt_from_itself: int
    targets: list[Measure]
    tiers: list[TierShare]
    changes: list[CaseChange]
    new_cases: int
    dropped_cases: int
    model_calls: int
    tokens: int
    cost: Decimal


def score(results: Sequence[CaseResult], baseline: Sequence[CaseResult] = ()) -> Score:
    cases, earlier = _replayed(results), {c.incident_id: c for c in _replayed(baseline)}
    targets = [
        now.model_copy(update={"was": then.value, "was_met": then.met})
        for now, then in zip(_targets(cases), _targets([*earlier.values()]), strict=True)
    ]
    pairs = [(earlier[c.incident_id], c) for c in cases if c.incident_id in earlier]
    changes = [change for pair in pairs if (change := _change(*pair))]
    regressed = any(change.kind == "worse" for change in changes) or any(
        target.was_met and target.met is False for target in targets
    )
    missed = any(target.met is False for target in targets)
    tiers = Counter(case.tier for case in cases)
    return Score(
        passed=bool(cases) and len(cases) == len(results) and not missed and not regressed,
        regressed=regressed,
        cases=len(cases),
        skipped=len(results) - len(cases),
        learnt_from_itself=sum(case.learnt_from_itself for case in cases),
        targets=targets,
        tiers=[
            TierShare(tier=tier, cases=tiers[tier], share=_mean(tiers[tier], len(cases)))
            for tier in (1, 2, 3)
        ],
        changes=changes,
        new_cases=len(cases) - len(pairs),
        dropped_cases=len(earlier) - len(pairs),
        model_calls=sum(case.model_calls for case in cases),
        tokens=sum(case.tokens for case in cases),
        cost=sum((case.cost for case in cases), Decimal(0)),
    )


def _replayed(results: Sequence[CaseResult]) -> list[CaseResult]:
    return [result for result in results if result.cause in _CAUSE_RANK]


def _targets(cases: Sequence[CaseResult]) -> list[Measure]:
    proposed = [case.fix for case in cases if case.fix != Fix.NONE]
    return [
        _target("right_cause", [case.cause == Cause.RIGHT for case in cases]),
        _target("rounds", [case.rounds for case in cases]),
        _target("seconds", [case.seconds for case in cases]),
        _target("fixes_succeed", [fix == Fix.VERIFIED for fix in proposed if fix != Fix.UNKNOWN]),
        _target("wrong_actions", [fix == Fix.WRONG for fix in proposed]),
    ]


def _target(name: TargetName, figures: Sequence[float]) -> Measure:
    (side, goal), value = GOALS[name], _mean(sum(figures), len(figures))
    met = None if value is None else value > goal if side == "above" else value < goal
    return Measure(
        name=name,
        side=side,
        goal=goal,
        total=sum(figures),
        cases=len(figures),
        value=value,
        met=met,
    )


def _mean(total: float, count: int) -> float | None:
    return total / count if count else None


def _change(was: CaseResult, now: CaseResult) -> CaseChange | None:
    moves = [
        _CAUSE_RANK[now.cause] - _CAUSE_RANK[was.cause],
        _FIX_RANK[now.fix] - _FIX_RANK[was.fix],
    ]
    if not any(moves) and was.tier == now.tier:
        return None
    return CaseChange(
        incident=now.incident_id,
        kind="worse" if min(moves) < 0 else "better" if max(moves) > 0 else "other_tier",
        before=(was.cause, was.fix, was.tier),
        after=(now.cause, now.fix, now.tier),
    )
