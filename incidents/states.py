"""The words of the lifecycle."""

from django.db import models
from django.utils.translation import gettext_lazy as _


class Status(models.TextChoices):
    DETECTED = "detected", _("Detected")
    TRIAGING = "triaging", _("Triaging")
    INVESTIGATING = "investigating", _("Investigating")
    RCA_READY = "rca_ready", _("Cause found")
    REMEDIATING = "remediating", _("Remediating")
    VERIFYING = "verifying", _("Verifying")
    ESCALATED = "escalated", _("Escalated")
    RESOLVED = "resolved", _("Resolved")


# The states in which it is the product's turn, and so a deadline runs.
WORKING = (
    Status.DETECTED,
    Status.TRIAGING,
    Status.INVESTIGATING,
    Status.RCA_READY,
    Status.REMEDIATING,
    Status.VERIFYING,
)

# Those before the investigation, and before its conclusion.
GATHERING = (Status.DETECTED, Status.TRIAGING)
SEEKING = (*GATHERING, Status.INVESTIGATING)
# Those in which a fix waits for its turn or is under way.
FIXING = (Status.RCA_READY, Status.REMEDIATING, Status.VERIFYING)

_LEGACY = {
    "open": Status.DETECTED,
    "mitigated": Status.REMEDIATING,
    "closed": Status.RESOLVED,
    "suppressed": Status.ESCALATED,
}
_BY_NAME = _LEGACY | {status.value: status for status in Status}


def read_status(text: str) -> Status:
    """Today's state for any name of one, legacy names included."""
    return _BY_NAME.get(text.strip().lower(), Status.DETECTED)


class Event(models.TextChoices):
    PREPROCESS_START = "preprocess_start", _("Triage started")
    PREPROCESS_DONE = "preprocess_done", _("Investigation started")
    RCA_CONFIRMED = "rca_confirmed", _("Cause confirmed")
    RCA_INSUFFICIENT = "rca_insufficient", _("No cause could be confirmed")
    NEW_ALERT_MERGED = "new_alert_merged", _("A new alert restarted the investigation")
    AUTONOMY_AUTO = "autonomy_auto", _("Policy allowed the fix")
    AUTONOMY_APPROVAL = "autonomy_approval", _("Fix approved")
    AUTONOMY_DENIED = "autonomy_denied", _("Fix denied")
    AUTONOMY_HANDOFF = "autonomy_handoff", _("Handed to a person")
    EXECUTION_DONE = "execution_done", _("Fix carried out")
    EXECUTION_FAILED = "execution_failed", _("Fix failed")
    VERIFY_PASSED = "verify_passed", _("Fix verified")
    VERIFY_FAILED = "verify_failed", _("Fix not verified")
    PULLBACK_EXHAUSTED = "pullback_exhausted", _("It keeps coming back")
    HUMAN_RESOLVED = "human_resolved", _("Resolved by a person")
    TIMED_OUT = "timed_out", _("Ran out of time")
    HUMAN_TOOK_OVER = "human_took_over", _("Taken over")
    ALERTS_CLEARED = "alerts_cleared", _("Alerts cleared without a fix")
    MERGED_AWAY = "merged_away", _("Merged into another incident")
    RCA_REJECTED = "rca_rejected", _("Cause rejected")
    PLAN_OUTDATED = "plan_outdated", _("The target changed, so the plan is made again")
    HUMAN_RETRIED = "human_retried", _("Investigation asked for again")
    HUMAN_DIAGNOSED = "human_diagnosed", _("Cause named by a person")
    HUMAN_FIXED = "human_fixed", _("Fixed by a person, to be verified")
    HUMAN_REOPENED = "human_reopened", _("Reopened")


class Severity(models.TextChoices):
    INFO = "info", _("Info")
    WARNING = "warning", _("Warning")
    CRITICAL = "critical", _("Critical")

    @property
    def rank(self) -> int:
        return self._member_names_.index(self.name)  # type: ignore[attr-defined]

    @property
    def and_worse(self) -> list[str]:
        return Severity.values[self.rank :]
