"""The words of the lifecycle."""

from django.db import models


class Status(models.TextChoices):
    DETECTED = "detected"
    TRIAGING = "triaging"
    INVESTIGATING = "investigating"
    RCA_READY = "rca_ready", "Cause found"
    REMEDIATING = "remediating"
    VERIFYING = "verifying"
    ESCALATED = "escalated"
    RESOLVED = "resolved"


# The states in which it is the product's turn, and so a deadline runs.
WORKING = (
    Status.DETECTED,
    Status.TRIAGING,
    Status.INVESTIGATING,
    Status.RCA_READY,
    Status.REMEDIATING,
    Status.VERIFYING,
)

_LEGACY = {
    "open": Status.DETECTED,
    "mitigated": Status.REMEDIATING,
    "closed": Status.RESOLVED,
    "suppressed": Status.ESCALATED,
}


def read_status(text: str) -> Status:
    """Today's state for any name of one, legacy names included."""
    name = text.strip().lower()
    return Status(name) if name in Status.values else _LEGACY.get(name, Status.DETECTED)


class Event(models.TextChoices):
    PREPROCESS_START = "preprocess_start", "Triage started"
    PREPROCESS_DONE = "preprocess_done", "Investigation started"
    RCA_CONFIRMED = "rca_confirmed", "Cause confirmed"
    RCA_INSUFFICIENT = "rca_insufficient", "No cause could be confirmed"
    NEW_ALERT_MERGED = "new_alert_merged", "A new alert restarted the investigation"
    AUTONOMY_AUTO = "autonomy_auto", "Policy allowed the fix"
    AUTONOMY_APPROVAL = "autonomy_approval", "Fix approved"
    AUTONOMY_DENIED = "autonomy_denied", "Fix denied"
    AUTONOMY_HANDOFF = "autonomy_handoff", "Handed to a person"
    EXECUTION_DONE = "execution_done", "Fix carried out"
    EXECUTION_FAILED = "execution_failed", "Fix failed"
    VERIFY_PASSED = "verify_passed", "Fix verified"
    VERIFY_FAILED = "verify_failed", "Fix not verified"
    PULLBACK_EXHAUSTED = "pullback_exhausted", "It keeps coming back"
    HUMAN_RESOLVED = "human_resolved", "Resolved by a person"
    TIMED_OUT = "timed_out", "Ran out of time"
    HUMAN_TOOK_OVER = "human_took_over", "Taken over"
    ALERTS_CLEARED = "alerts_cleared", "Alerts cleared without a fix"
    MERGED_AWAY = "merged_away", "Merged into another incident"
    RCA_REJECTED = "rca_rejected", "Cause rejected"
    PLAN_OUTDATED = "plan_outdated", "The target changed, so the plan is made again"
    HUMAN_RETRIED = "human_retried", "Investigation asked for again"
    HUMAN_DIAGNOSED = "human_diagnosed", "Cause named by a person"
    HUMAN_FIXED = "human_fixed", "Fixed by a person, to be verified"
    HUMAN_REOPENED = "human_reopened", "Reopened"


class Severity(models.TextChoices):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return Severity.values.index(self)
