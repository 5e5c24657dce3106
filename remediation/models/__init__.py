from remediation.models.executions import Execution, Gate, GateResult, Reservation, Strike
from remediation.models.plans import Approval, ApprovalRequest, Decision, Plan, Step
from remediation.models.policy import FreezeWindow, Mode, Pause, PolicySettings

__all__ = [
    "Approval",
    "ApprovalRequest",
    "Decision",
    "Execution",
    "FreezeWindow",
    "Gate",
    "GateResult",
    "Mode",
    "Pause",
    "Plan",
    "PolicySettings",
    "Reservation",
    "Step",
    "Strike",
]
