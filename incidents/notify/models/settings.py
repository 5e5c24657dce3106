"""What an admin can set about paging."""

from datetime import timedelta

from django.core.validators import MinValueValidator
from django.db import models

from aiops.core.models import SiteSettings


class PagingSettings(SiteSettings):
    chronic_occurrences = models.PositiveSmallIntegerField(
        default=3,
        validators=[MinValueValidator(2)],
        help_text="A fault that clears by itself is chronic when it comes this often.",
    )
    chronic_window = models.DurationField(
        default=timedelta(hours=24), help_text="The time in which those occurrences are counted."
    )
    chronic_review_after = models.DurationField(
        default=timedelta(days=7), help_text="How long a chronic fault stays a known issue."
    )
    chronic_longest = models.DurationField(
        default=timedelta(hours=1), help_text="A chronic fault that fires for longer has worsened."
    )
    personal_hosts = models.CharField(
        default="ntfy.sh api.day.app",
        db_default="ntfy.sh api.day.app",
        blank=True,
        help_text="The servers, as host or host:port with spaces between, that people may name in "
        "the channels that they add themselves.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "paging settings"
