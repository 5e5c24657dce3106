from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from aiops.core.models import SiteSettings
from incidents.models import Incident
from incidents.notify.models import Channel
from learning.models.digests import TAKES_NOTICES


class EvaluationSettings(SiteSettings):
    weekly = models.BooleanField(default=True)
    max_cases = models.PositiveIntegerField(
        default=100,
        validators=[MinValueValidator(1)],
        help_text="The newest confirmed incidents are replayed.",
    )
    max_tokens = models.PositiveIntegerField(
        default=1_000_000,
        validators=[MinValueValidator(1)],
        help_text="Once a run has spent them, its remaining cases are skipped.",
    )
    channels = models.ManyToManyField(
        Channel,
        blank=True,
        related_name="+",
        limit_choices_to=TAKES_NOTICES,
        help_text="Told of a regression. If empty, those of the weekly digest.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "evaluation settings"


class Evaluation(models.Model):
    """One replay of the golden set."""

    class Kind(models.TextChoices):
        WEEKLY = "weekly", _("Weekly")
        MANUAL = "manual", _("On request")
        # With another model or only some cases. No later run is compared with it.
        TRIAL = "trial", _("Trial")

    kind = models.CharField(choices=Kind)
    # Empty if there was none.
    model = models.CharField(blank=True)
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    baseline = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    # A `learning.golden.scoring.Score`, once it has finished.
    score = models.JSONField(null=True)

    def __str__(self) -> str:
        return f"Evaluation {self.pk}"

    def get_absolute_url(self) -> str:
        return f"/evaluations/{self.pk}/"


class CaseResult(models.Model):
    """What the ladder made of one confirmed incident."""

    class Cause(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SKIPPED = "skipped", _("Skipped")
        RIGHT = "right", _("Right cause")
        WRONG = "wrong", _("Wrong cause")
        NOT_FOUND = "not_found", _("No cause confirmed")

    class Fix(models.TextChoices):
        NONE = "none", _("No fix proposed")
        VERIFIED = "verified", _("The fix that was verified")
        DIFFERENT = "different", _("Not the fix that was verified")
        # The incident has no verified plan to compare it with.
        UNKNOWN = "unknown", _("A fix that was never verified")
        WRONG = "wrong", _("Wrong action")

    # The fields that the API and the command line give.
    SHOWN = (
        *("cause", "fix", "expected", "found", "steps", "reference", "learnt_from_itself"),
        *("tier", "rounds", "seconds", "model_calls", "tokens", "unrecorded", "note"),
    )

    evaluation = models.ForeignKey(Evaluation, models.CASCADE, related_name="cases")
    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    cause = models.CharField(choices=Cause, default=Cause.WAITING)
    fix = models.CharField(choices=Fix, default=Fix.NONE)
    expected = models.TextField(blank=True)
    found = models.TextField(blank=True)
    # Each step of the proposed fix, as "action on target".
    steps = models.JSONField(default=list)
    # The runbook version, past incident or agent run that the answer came from.
    reference = models.TextField(blank=True)
    # That runbook or past incident was itself learnt from this case, so it shows little.
    learnt_from_itself = models.BooleanField(default=False)
    tier = models.PositiveSmallIntegerField(null=True)
    rounds = models.PositiveSmallIntegerField(default=0)
    seconds = models.FloatField(default=0)
    model_calls = models.PositiveIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    cost = models.DecimalField(max_digits=14, decimal_places=6, default=0)
    # The probes that were asked for, and that the incident has no record of.
    unrecorded = models.JSONField(default=list)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["evaluation", "incident"], name="case_once_per_run")
        ]

    def __str__(self) -> str:
        return f"#{self.incident_id}: {self.cause}"
