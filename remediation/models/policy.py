"""What a site allows."""

from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.core.language import labelled, recorded
from aiops.core.models import SiteSettings
from incidents.catalog.environments import crosses
from remediation.actions.base import Risk


class Mode(models.TextChoices):
    """From the most autonomy to the least."""

    AUTO = "auto", gettext_lazy("Runs unattended")
    APPROVAL = "approval", gettext_lazy("Needs approval")
    MANUAL = "manual", gettext_lazy("Left to a person")

    @property
    def strictness(self) -> int:
        return Mode.values.index(self)


def _confidence(label: str, default: float | None) -> "models.FloatField[Any, float | None]":
    return models.FloatField(
        label,
        default=default,
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="A confidence from 0 to 1. Empty means never.",
    )


def _span(help_text: Any, least: int = 0, **default: int) -> "models.DurationField[Any, timedelta]":
    return models.DurationField(
        default=timedelta(**default),
        validators=[MinValueValidator(timedelta(seconds=least))],
        help_text=help_text,
    )


class PolicySettings(SiteSettings):
    shadow_mode = models.BooleanField(
        default=False, help_text="Plan, record what would have been done, and change nothing."
    )
    low_auto_from = _confidence("low risk: unattended from", 0.85)
    low_approval_from = _confidence("low risk: with approval from", 0.8)
    medium_auto_from = _confidence("medium risk: unattended from", 0.9)
    medium_approval_from = _confidence("medium risk: with approval from", 0.8)
    high_auto_from = _confidence("high risk: unattended from", None)
    high_approval_from = _confidence("high risk: with approval from", 0.8)

    two_people_for_high_risk = models.BooleanField(default=False)
    approval_timeout = _span(
        "After this the next level is paged; after as long again the fix is denied.", 1, minutes=15
    )

    max_unattended_blast_radius = models.PositiveIntegerField(
        default=10, help_text="A plan that touches more pods, processes or statements asks first."
    )
    max_blast_radius = models.PositiveIntegerField(
        default=100, help_text="A plan that touches more is left to a person."
    )
    max_actions_per_hour = models.PositiveIntegerField(
        default=20, help_text="For the whole site. Past it, every plan asks first."
    )
    cooldown = _span("For this long after an action, a plan on its target asks first.", minutes=5)
    breaker_failures = models.PositiveSmallIntegerField(
        default=3,
        validators=[MinValueValidator(1)],
        help_text="This many failed fixes within the window stop all actions on a component.",
    )
    breaker_window = _span("How long a failed fix counts.", 1, hours=1)
    repeat_fixes = models.PositiveSmallIntegerField(
        default=5,
        help_text=gettext_lazy(
            "A runbook that fixes one component this often within the window is flagged. "
            "0 means never."
        ),
    )
    repeat_window = _span(gettext_lazy("How long a fix counts as a repeat."), 1, days=1)

    gate_time_limit = _span("How long the gates have to pass after a fix.", 1, minutes=10)
    longest_watch = _span(
        gettext_lazy("A fix is watched for harm as long as the alerting rules need, up to this."),
        minutes=30,
    )
    crash_soak = _span(
        gettext_lazy("The least soak after a crash, a leak or an out-of-memory kill."), minutes=5
    )
    baseline_tolerance = models.FloatField(
        default=0.5,
        validators=[MinValueValidator(0), MaxValueValidator(1)],
        help_text="How far a metric may stay from its baseline (0) towards its threshold (1).",
    )

    class Meta:
        verbose_name = verbose_name_plural = "policy settings"

    def clean(self) -> None:
        for risk in Risk:
            auto, approval = self.thresholds(risk)
            if isinstance(auto, float) and (approval is None or auto < float(approval)):
                message = _("An unattended fix cannot need less confidence than an approved one.")
                raise ValidationError({f"{risk}_auto_from": message})
        if self.two_people_for_high_risk and self.high_auto_from is not None:
            message = _("High risk cannot both need two people and run unattended.")
            raise ValidationError({"high_auto_from": message})

    def thresholds(self, risk: Risk) -> tuple[float | None, float | None]:
        """The least confidence for an unattended fix, and for an approved one."""
        return getattr(self, f"{risk}_auto_from"), getattr(self, f"{risk}_approval_from")


class FreezeWindow(models.Model):
    class Repeat(models.TextChoices):
        NEVER = "never", gettext_lazy("Never")
        DAILY = "daily", gettext_lazy("Daily")
        WEEKLY = "weekly", gettext_lazy("Weekly")

    _PERIODS = {Repeat.DAILY.value: timedelta(days=1), Repeat.WEEKLY.value: timedelta(weeks=1)}

    name = models.CharField(max_length=100, unique=True)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    repeat = models.CharField(choices=Repeat, default=Repeat.NEVER)
    time_zone = models.CharField(default="UTC", help_text="Repeats keep to this zone's clock.")
    environment = models.CharField(max_length=50, blank=True, help_text="Empty means all.")
    allows_approved = models.BooleanField(
        "allows approved fixes", default=False, help_text="Otherwise no action runs at all."
    )

    class Meta:
        ordering = ["starts_at"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if self.time_zone not in available_timezones():
            raise ValidationError({"time_zone": _("Give a zone's name, such as Europe/Berlin.")})
        times = (self.starts_at, self.ends_at)
        if all(isinstance(time, datetime) for time in times) and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": _("The window must end after it starts.")})

    def covers(self, environment: str, now: datetime) -> bool:
        if crosses(self.environment, environment) or now < self.starts_at:
            return False
        if self.repeat == self.Repeat.NEVER:
            return now < self.ends_at
        # Subtracting times of one zone goes by the wall clock, across daylight saving too.
        zone = ZoneInfo(self.time_zone)
        start, end, local = (time.astimezone(zone) for time in (self.starts_at, self.ends_at, now))
        return (local - start) % self._PERIODS[self.repeat] < end - start


class Pause(models.Model):
    """While this row exists, no action runs. It is no setting, so applying YAML cannot lift it."""

    at = models.DateTimeField()
    by = models.CharField()
    reason = models.TextField(blank=True)

    def __str__(self) -> str:
        return labelled(recorded("All actions were paused by %(name)s", name=self.by), self.reason)
