"""What the policy and the guards would say to a plan that does not exist."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aiops.core import clock
from remediation.actions.base import Risk
from remediation.models import Decision, Mode, PolicySettings
from remediation.policy.autonomy import Case, case_limits, decide
from remediation.policy.decisions import allow_listed
from remediation.policy.guards import Reach, guard_limits, read_conditions


@dataclass(frozen=True)
class MatrixRow:
    confidence_from: float
    # For each risk: on the allow-list, and off it.
    cells: Sequence[tuple[Mode, Mode]]


def what_if(case: Case, reach: Reach) -> Decision:
    """As the site stands now. Nothing is stored."""
    settings, now = PolicySettings.load(), clock.now()
    case = replace(case, allow_listed=allow_listed(case.runbook, reach.targets))
    guards = guard_limits(reach, read_conditions(reach, settings, now), settings, now)
    mode, reasons = decide([*case_limits(case, settings), *guards])
    return Decision(mode=mode, shadow=settings.shadow_mode, reasons=reasons)


def matrix(settings: PolicySettings) -> list[MatrixRow]:
    """For a reviewed runbook whose checks hold, with no guard in the way."""

    def mode(confidence: float, risk: Risk, listed: bool) -> Mode:
        case = Case(confidence, risk, trusted=True, allow_listed=listed)
        return decide(case_limits(case, settings))[0]

    edges = {edge for risk in Risk for edge in settings.thresholds(risk) if edge is not None}
    return [
        MatrixRow(edge, [(mode(edge, risk, True), mode(edge, risk, False)) for risk in Risk])
        for edge in sorted(edges | {0.0}, reverse=True)
    ]
