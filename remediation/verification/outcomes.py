"""How the latest fix of an incident turned out, for those who learn from it."""

from dataclasses import dataclass

from incidents.investigation.models import Diagnosis
from remediation.models import Execution
from remediation.planning.proposals import Proposal


@dataclass(frozen=True)
class FixOutcome:
    verified: bool
    # A gate showed that the fix did not work. With neither, the gates could not tell.
    failed_gate: bool
    # It has no steps and names no runbook where a person made the fix by hand.
    proposal: Proposal
    diagnosis: Diagnosis | None


def latest_outcome(incident_id: int) -> FixOutcome | None:
    """Of the latest fix that reached the gates and has settled; None if there is none."""
    gated = Execution.objects.filter(
        plan__incident=incident_id, fixed_at__isnull=False, settled_at__isnull=False
    )
    execution = gated.select_related("plan__diagnosis").order_by("pk").last()
    if execution is None:
        return None
    return FixOutcome(
        verified=execution.state == Execution.State.VERIFIED,
        failed_gate=execution.failed_gate is not None,
        proposal=Proposal.model_validate(execution.plan.proposal),
        diagnosis=execution.plan.diagnosis,
    )
