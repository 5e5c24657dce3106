"""What the policy and the guards would say to a plan that does not exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from django.utils.translation import gettext as _

from incidents.alerts.models import Source
from incidents.catalog.environments import canonical
from incidents.catalog.models import Target
from incidents.investigation.models import Diagnosis
from remediation.actions.base import Risk
from remediation.models import Decision, Mode, PolicySettings
from remediation.planning.proposals import every_step
from remediation.policy.autonomy import Case, case_limits, decide
from remediation.policy.decisions import Policy
from remediation.policy.guards import Reach
from runbooks.models import RunbookVersion


@dataclass(frozen=True)
class MatrixRow:
    confidence_from: float
    # For each risk: on the allow-list, and off it.
    cells: Sequence[tuple[Mode, Mode]]


def what_if(
    *,
    target: Target,
    source: Source | None,
    author: str,
    runbook: RunbookVersion | None,
    risk: str,
    confidence: float,
    blast_radius: int,
) -> Decision:
    """For an incident in the target's environment, as the site stands now. Nothing is stored."""
    actions, cooldown, obstacles = 1, timedelta(0), []
    if runbook and runbook.problem:
        obstacles.append(runbook.problem)
    elif runbook:
        steps, cooldown = runbook.definition.action, runbook.definition.cooldown
        actions = sum(bool(step.action) for step in every_step(steps))
        obstacles += [] if steps else [_("No fix is proposed for this cause.")]
    reach = Reach(
        targets=[target],
        actions=actions,
        blast_radius=blast_radius,
        sources=[source] if source else [],
        environments=[canonical(target.environment)],
    )
    case = Case(confidence, Risk(risk), Diagnosis.Source(author), trusted=True)
    return Policy(runbook, cooldown).judge(case, reach, obstacles)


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
