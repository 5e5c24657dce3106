"""What a gate says, and how the words of its parts add up."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

from aiops.core.language import recorded
from aiops.core.units import shown
from incidents.evidence.checks import Check
from incidents.evidence.models import CheckResult, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes.base import Scope
from incidents.evidence.replay import GATES
from remediation.models import Execution, GateResult
from remediation.planning.builder import sentence

Verdict = GateResult.Verdict

MOST_TOLD = 20
_OF_OUTCOME = {
    Outcome.HOLDS: Verdict.PASSED,
    Outcome.FAILS: Verdict.FAILED,
    Outcome.UNKNOWN: Verdict.UNKNOWN,
}
_GRAVEST_FIRST = [Verdict.FAILED, Verdict.UNKNOWN, Verdict.PASSED, Verdict.SKIPPED]


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    explanation: str
    checks: list[CheckResult] = field(default_factory=list)
    # For this long after the fix, samples from before it may keep the gate from passing.
    window: timedelta = timedelta(0)
    # Waiting would change nothing.
    final: bool = False
    # Only news of an alert can change it, and that brings a try of its own.
    awaits_news: bool = False

    @property
    def blocks(self) -> bool:
        return self.verdict in (Verdict.FAILED, Verdict.UNKNOWN)


def combine(parts: Sequence[Judgement], if_none: str) -> Judgement:
    if not parts:
        return Judgement(Verdict.SKIPPED, if_none)
    verdict = min((part.verdict for part in parts), key=_GRAVEST_FIRST.index)
    deciding = [part for part in parts if part.verdict is verdict]
    return Judgement(
        verdict,
        " ".join(sentence(part.explanation) for part in deciding[:MOST_TOLD]),
        [check for part in parts for check in part.checks],
        max(part.window for part in deciding),
        any(part.final for part in deciding),
        all(part.awaits_news for part in deciding),
    )


def judged(result: CheckResult) -> Judgement:
    """It is read on cards, so it gives the reading and leaves the comparison to the check."""
    check, outcome = Check.model_validate(result.definition), Outcome(result.outcome)
    if outcome is Outcome.UNKNOWN:
        return Judgement(_OF_OUTCOME[outcome], f"{check}: {result.explanation}", [result])
    field = check.compared_field
    said = {"check": check.name or check.probe, "field": field}
    said["seen"] = shown(result.evidence.values[field], field)
    holds = outcome is Outcome.HOLDS
    if check.name and isinstance(result.evidence.values[field], bool):
        # "firing is False" would add nothing to the name.
        told = check.name if holds else recorded("“%(check)s” does not hold", check=check.name)
    elif holds:
        told = recorded("%(check)s: %(field)s is %(seen)s", **said)
    else:
        told = recorded("“%(check)s” does not hold: %(field)s is %(seen)s", **said)
    return Judgement(_OF_OUTCOME[outcome], told, [result])


def after_the_fix(execution: Execution, scope: Scope) -> Observer:
    scope = replace(scope, not_before=execution.fixed_at)
    return Observer(execution.plan.incident_id, scope, asked_by=GATES)
