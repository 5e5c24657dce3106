from django.core.validators import MaxValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from aiops.core.models import SiteSettings
from incidents.notify.models import Channel

# PagerDuty would wake somebody for it.
TAKES_NOTICES = Q(kind__in=[Channel.Kind.APPRISE, Channel.Kind.CHAT, Channel.Kind.WEBHOOK])
_AN_HOUR = [MaxValueValidator(23)]


class DigestSettings(SiteSettings):
    class Weekday(models.TextChoices):
        MONDAY = "monday", _("Monday")
        TUESDAY = "tuesday", _("Tuesday")
        WEDNESDAY = "wednesday", _("Wednesday")
        THURSDAY = "thursday", _("Thursday")
        FRIDAY = "friday", _("Friday")
        SATURDAY = "saturday", _("Saturday")
        SUNDAY = "sunday", _("Sunday")

    send = models.BooleanField(default=True, help_text="It can be read in the console either way.")
    channels = models.ManyToManyField(
        Channel,
        blank=True,
        related_name="+",
        limit_choices_to=TAKES_NOTICES,
        help_text="If empty, the first level of the fallback routes.",
    )
    weekday = models.CharField(choices=Weekday, default=Weekday.MONDAY)
    hour = models.PositiveSmallIntegerField(
        default=9, validators=_AN_HOUR, help_text="Hours are in the site's time zone."
    )
    night_starts = models.PositiveSmallIntegerField(default=22, validators=_AN_HOUR)
    night_ends = models.PositiveSmallIntegerField(default=7, validators=_AN_HOUR)

    class Meta:
        verbose_name = verbose_name_plural = "digest settings"


class Digest(models.Model):
    # The ISO week in which it was due, such as 2030-W05.
    week = models.CharField(unique=True)
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()
    # A `learning.digest.figures.WeekFigures`.
    figures = models.JSONField()

    def __str__(self) -> str:
        return self.week

    def get_absolute_url(self) -> str:
        return f"/digests/{self.pk}/"


class Notice(models.Model):
    """A message for one channel that is about no one incident, and wakes nobody."""

    # What it is about, such as "digest 2030-W05".
    subject = models.CharField()
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="+")
    card = models.JSONField()
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    last_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "channel"], name="notice_once")]

    def __str__(self) -> str:
        return f"{self.subject} on {self.channel}"
