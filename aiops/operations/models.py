from datetime import timedelta

from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext as _

from aiops.core.models import SiteSettings


def shortest(name: str) -> timedelta:
    """Retention holds to this whatever is stored, so editing the table cannot hurry it."""
    return timedelta(days=90 if name == "audit" else 7)


class RetentionSettings(SiteSettings):
    """How long each class of data is kept. None is for ever."""

    alerts = models.DurationField(
        default=timedelta(days=90),
        null=True,
        blank=True,
        help_text="Ended alerts; an incident keeps one of each symptom. An empty field keeps all.",
    )
    evidence = models.DurationField(
        default=timedelta(days=90),
        null=True,
        blank=True,
        help_text="Charts, tables and log lines. Summaries and checked values stay.",
    )
    model_exchanges = models.DurationField(
        default=timedelta(days=90),
        null=True,
        blank=True,
        help_text="What models were sent and answered. Tokens and cost stay.",
    )
    changes = models.DurationField(
        default=timedelta(days=365),
        null=True,
        blank=True,
        help_text="Deploys and other reported changes.",
    )
    incidents = models.DurationField(
        null=True,
        blank=True,
        help_text="Resolved incidents with all their records, unless a person confirmed the cause.",
    )
    audit = models.DurationField(
        null=True,
        blank=True,
        help_text="Audit entries. Those of an incident stay for as long as the incident does.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "retention settings"

    def clean(self) -> None:
        too_short = {
            field.name: _("Keep it for %(days)d days at least, or leave it empty to keep all.")
            % {"days": shortest(field.name).days}
            for field in self._meta.fields
            if isinstance(period := getattr(self, field.name), timedelta)
            and period < shortest(field.name)
        }
        if too_short:
            raise ValidationError(too_short)
