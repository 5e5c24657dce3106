"""What is to be done, and who allowed it."""

from typing import Any
from uuid import uuid4

from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.roles import Role
from incidents.catalog.models import Target
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.actions.base import Risk
from remediation.models.policy import Mode


class Plan(models.Model):
    """One without steps stands for a fix that a person made by hand."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="plans")
    diagnosis = models.ForeignKey(Diagnosis, models.CASCADE, null=True, related_name="plans")
    created_at = models.DateTimeField()
    incident_version = models.PositiveIntegerField()
    facts_version = models.PositiveIntegerField()
    # The `Proposal` that it was made from.
    proposal = models.JSONField()
    summary = models.TextField()
    risk = models.CharField(choices=Risk, default=Risk.LOW)
    required_role = models.CharField(choices=Role, default=Role.APPROVER)
    blast_radius = models.PositiveIntegerField(default=0)
    # The `Check`s of the "service healthy" gate.
    checks = models.JSONField(default=list)
    soak = models.DurationField()

    class Meta:
        ordering = ["id"]
        get_latest_by = "id"
        constraints = [
            models.UniqueConstraint(
                fields=["incident", "incident_version"], name="plan_once_per_incident_version"
            )
        ]

    def __str__(self) -> str:
        return self.summary

    @property
    def made_from(self) -> Any:
        """The version of a runbook that proposed it, or None. See `runbooks.models.RunbookPlan`."""
        link = getattr(self, "runbook_plan", None)
        return link and link.version

    @property
    def runbook(self) -> str:
        return self.made_from.runbook.name if self.made_from else ""

    @property
    def runbook_version(self) -> int | None:
        return self.made_from and self.made_from.number


class Step(models.Model):
    """An action, a condition or a task for a person, and its line in the intent log."""

    class Kind(models.TextChoices):
        ACTION = "action", gettext_lazy("Action")
        CONDITION = "condition", gettext_lazy("Condition")
        HUMAN = "human", gettext_lazy("Task for a person")

    class State(models.TextChoices):
        PLANNED = "planned", gettext_lazy("Not started")
        STARTED = "started", gettext_lazy("Running")
        WAITING = "waiting", gettext_lazy("Waiting for a person")
        SKIPPED = "skipped", gettext_lazy("Not needed")
        DONE = "done", gettext_lazy("Done")
        FAILED = "failed", gettext_lazy("Failed, and changed nothing")
        UNKNOWN = "unknown", gettext_lazy("Outcome unknown")
        UNDOING = "undoing", gettext_lazy("Being undone")
        UNDONE = "undone", gettext_lazy("Undone")
        UNDO_FAILED = "undo_failed", gettext_lazy("Could not be undone")
        UNDO_UNKNOWN = "undo_unknown", gettext_lazy("Outcome of the undo unknown")

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="steps")
    position = models.PositiveSmallIntegerField()
    key = models.UUIDField(default=uuid4, editable=False)
    kind = models.CharField(choices=Kind, default=Kind.ACTION)
    # It belongs to the runbook's rollback, and runs only after a failure.
    rollback = models.BooleanField(default=False)
    # The positions of the steps that must be done or skipped before it.
    needs = models.JSONField(default=list)
    # The position of the condition that it depends on, and which answer lets it run.
    condition = models.PositiveSmallIntegerField(null=True)
    if_holds = models.BooleanField(default=True)
    # How many conditions and parallel groups it is inside.
    depth = models.PositiveSmallIntegerField(default=0)
    # Empty unless it is an action, as are the target and the snapshots.
    action = models.CharField()
    # An action's arguments, a condition's `Check`, or a person's time-out.
    args = models.JSONField(default=dict)
    target = models.ForeignKey(Target, models.SET_NULL, null=True, related_name="+")
    target_name = models.CharField()
    # A hash of how the target and its connections were registered.
    registration = models.CharField()
    # The real thing behind the target; see `incidents.catalog.target_identity`.
    identity = models.JSONField(default=list, db_default=[])
    # The service or machine whose breaker a failure counts against.
    component = models.TextField()
    risk = models.CharField(choices=Risk)
    # The `Snapshot` that the preview was made from.
    approved = models.JSONField(encoder=DjangoJSONEncoder)

    # What it does and, unless it simply follows the step before, when.
    change = models.TextField()
    # Empty if it cannot be undone.
    undo = models.TextField(blank=True)
    # It stays in place when a later step or a gate fails.
    holds = models.BooleanField(default=False)
    items = models.JSONField(default=list)
    warnings = models.JSONField(default=list)
    # For a step in a branch: the health `Check`s that count only if it ran.
    checks = models.JSONField(default=list)

    state = models.CharField(choices=State, default=State.PLANNED)
    # Set only for an action.
    started_at = models.DateTimeField(null=True, db_index=True)
    # Until when a person has, and who answered.
    due_at = models.DateTimeField(null=True)
    answered_by = models.CharField(blank=True)
    # When it ended or, once it is undone, when its undo did.
    finished_at = models.DateTimeField(null=True)
    # The `Snapshot` from just before acting, and what the action, or its undo, left behind.
    before = models.JSONField(null=True, encoder=DjangoJSONEncoder)
    after = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    result = models.TextField(blank=True)
    undo_result = models.TextField(blank=True)

    wait_ends = ("due_at",)

    class Meta:
        ordering = ["plan_id", "position"]
        constraints = [models.UniqueConstraint(fields=["plan", "position"], name="step_in_order")]

    def __str__(self) -> str:
        if self.kind != self.Kind.ACTION:
            return _("Step %(position)s (%(name)s)") % {
                "position": self.position,
                "name": self.get_kind_display().lower(),
            }
        return _("Step %(position)s (%(action)s on %(target_name)s)") % {
            "position": self.position,
            "action": self.action,
            "target_name": self.target_name,
        }

    @property
    def undo_note(self) -> str:
        """What the approver is told about taking it back."""
        if self.kind == self.Kind.CONDITION:
            return _("It changes nothing.")
        if self.kind == self.Kind.HUMAN:
            return _("What a person did is not undone automatically.")
        if self.rollback:
            return _("A step of the rollback is not undone.")
        if not self.undo:
            return _("This cannot be undone.")
        return _("It stays in place if the fix fails.") if self.holds else self.undo


class Decision(models.Model):
    class Stage(models.TextChoices):
        PLANNING = "planning", gettext_lazy("When planning")
        ACTING = "acting", gettext_lazy("Just before acting")

    plan = models.ForeignKey(Plan, models.CASCADE, related_name="decisions")
    at = models.DateTimeField()
    stage = models.CharField(choices=Stage)
    mode = models.CharField(choices=Mode)
    # `mode` is what would have happened; nothing was done.
    shadow = models.BooleanField(default=False)
    reasons = models.JSONField(default=list)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        prefix = _("Shadow mode, so nothing is done. Otherwise: ") if self.shadow else ""
        return prefix + _("%(first)s. %(rest)s") % {
            "first": Mode(self.mode).label,
            "rest": " ".join(self.reasons),
        }


class ApprovalRequest(models.Model):
    class State(models.TextChoices):
        PENDING = "pending", gettext_lazy("Pending")
        APPROVED = "approved", gettext_lazy("Approved")
        DENIED = "denied", gettext_lazy("Denied")
        EXPIRED = "expired", gettext_lazy("Expired")
        VOID = "void", gettext_lazy("Withdrawn")

    plan = models.OneToOneField(Plan, models.CASCADE, related_name="request")
    plan_digest = models.CharField()
    people_needed = models.PositiveSmallIntegerField(default=1)
    state = models.CharField(choices=State, default=State.PENDING)
    # When the next level is to be paged; None once it has been.
    page_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField()
    decided_at = models.DateTimeField(null=True)
    decided_by = models.CharField(blank=True)
    reason = models.TextField(blank=True)

    wait_ends = "page_at", "expires_at"

    def __str__(self) -> str:
        return _("Request %(pk)s (%(name)s)") % {
            "pk": self.pk,
            "name": self.get_state_display().lower(),
        }


class Approval(models.Model):
    """One person's yes."""

    request = models.ForeignKey(ApprovalRequest, models.CASCADE, related_name="approvals")
    at = models.DateTimeField()
    name = models.CharField()
    # None for a token that belongs to nobody. The id outlives the user, whose yes then lapses.
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.DO_NOTHING,
        db_constraint=False,
        null=True,
        related_name="+",
    )

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint(fields=["request", "user"], name="one_yes_each")]

    def __str__(self) -> str:
        return self.name
