"""What was done, and how it turned out."""

from datetime import datetime

from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from incidents.catalog.models import Target
from incidents.evidence.models import CheckResult
from remediation.models.plans import Plan


class Gate(models.IntegerChoices):
    COMMAND = 1, gettext_lazy("Command succeeded")
    HEALTH = 2, gettext_lazy("Service healthy")
    METRIC = 3, gettext_lazy("Metric recovered")
    BASELINE = 4, gettext_lazy("Back near the baseline")
    IMPACT = 5, gettext_lazy("No new harm")


class Execution(models.Model):
    """The one run of a plan. Its lease is that of the incident's EXECUTE job."""

    class State(models.TextChoices):
        RUNNING = "running", gettext_lazy("Running")
        VERIFYING = "verifying", gettext_lazy("Verifying")
        UNDOING = "undoing", gettext_lazy("Undoing")

        VERIFIED = "verified", gettext_lazy("Verified")
        NOT_STARTED = "not_started", gettext_lazy("Not started")
        OUTDATED = "outdated", gettext_lazy("Not started: the target changed")
        FAILED = "failed", gettext_lazy("Failed, and changed nothing")
        UNDONE = "undone", gettext_lazy("Failed, and undone")
        ROLLED_BACK = "rolled_back", gettext_lazy("Failed, and its rollback ran")
        HELD = "held", gettext_lazy("Not verified; changes stay in place")
        STOPPED = "stopped", gettext_lazy("Stopped")
        UNCERTAIN = "uncertain", gettext_lazy("Outcome unknown; the target stays reserved")

    plan = models.OneToOneField(Plan, models.CASCADE, related_name="execution")
    state = models.CharField(choices=State)
    # The stop flag: once the incident's version differs, the turn is no longer this run's.
    incident_version = models.PositiveIntegerField()
    unattended = models.BooleanField(default=False)
    created_at = models.DateTimeField()
    # When the last step ended. Only what was measured after this counts at a gate.
    fixed_at = models.DateTimeField(null=True)
    soak_until = models.DateTimeField(null=True)
    # The watch for harm, which begins when the other gates have first passed.
    watched_since = models.DateTimeField(null=True)
    watch_until = models.DateTimeField(null=True)
    # The latest try at which no gate stood in the way.
    passed_at = models.DateTimeField(null=True)
    settled_at = models.DateTimeField(null=True)
    # The gate that showed the fix to be wrong; an unknown gate shows nothing.
    failed_gate = models.PositiveSmallIntegerField(choices=Gate, null=True)
    # Why it failed or stopped, and what it left behind.
    reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return (
            _("%(first)s. %(rest)s") % {"first": self.State(self.state).label, "rest": self.reason}
        ).strip()

    @property
    def holds_until(self) -> datetime | None:
        """When both the soak and the watch for harm are over."""
        return max(filter(None, [self.soak_until, self.watch_until]), default=None)


class GateResult(models.Model):
    """The latest try of one gate. The audit trail has each change of verdict."""

    class Verdict(models.TextChoices):
        PASSED = "passed", gettext_lazy("Passed")
        FAILED = "failed", gettext_lazy("Failed")
        UNKNOWN = "unknown", gettext_lazy("Unknown")
        # There is nothing of this kind to measure. It proves nothing.
        SKIPPED = "skipped", gettext_lazy("Does not apply")
        # Nothing is wrong so far, and it is too early to say more.
        WATCHING = "watching", gettext_lazy("Being watched")
        # Something happened that may or may not be the fix's doing. It stops nothing.
        DOUBTFUL = "doubtful", gettext_lazy("In doubt")

    execution = models.ForeignKey(Execution, models.CASCADE, related_name="gates")
    gate = models.PositiveSmallIntegerField(choices=Gate)
    at = models.DateTimeField()
    verdict = models.CharField(choices=Verdict)
    explanation = models.TextField()
    checks = models.ManyToManyField(CheckResult, related_name="+")

    class Meta:
        ordering = ["execution_id", "gate"]
        constraints = [models.UniqueConstraint(fields=["execution", "gate"], name="gate_once")]

    def __str__(self) -> str:
        # Each `get_..._display` would translate all of the field's choices.
        verdict = self.Verdict(self.verdict).label.lower()
        return _("%(gate)s: %(verdict)s. %(explanation)s") % {
            "gate": Gate(self.gate).label,
            "verdict": verdict,
            "explanation": self.explanation,
        }


class Reservation(models.Model):
    """The unique index on `target` is what keeps two executions off one target."""

    target = models.OneToOneField(Target, models.PROTECT, related_name="+")
    execution = models.ForeignKey(Execution, models.PROTECT, related_name="reservations")

    def __str__(self) -> str:
        return _("%(target)s is reserved by incident #%(incident_id)s") % {
            "target": self.target,
            "incident_id": self.execution.plan.incident_id,
        }


class Strike(models.Model):
    """A failed fix, as the breaker counts it."""

    component = models.TextField()
    at = models.DateTimeField(db_index=True)
    execution = models.ForeignKey(Execution, models.CASCADE, related_name="+")

    class Meta:
        verbose_name = "breaker strike"

    def __str__(self) -> str:
        return self.component
