"""What an admin can set about investigations."""

from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext as _

from aiops.core.models import SiteSettings
from incidents.catalog.models import Service

_POSITIVE = [MinValueValidator(1)]
_A_SECOND_OR_MORE = [MinValueValidator(timedelta(seconds=1))]
_MOST_RANKER_POINTS = 1000


class InvestigationSettings(SiteSettings):
    ranker_history = models.DurationField(
        default=timedelta(hours=1), help_text="How much of the time before the alert is normal."
    )
    ranker_step = models.DurationField(
        default=timedelta(seconds=30),
        validators=_A_SECOND_OR_MORE,
        help_text="Rates are taken over four steps, which must hold at least two scrapes.",
    )
    max_rounds = models.PositiveSmallIntegerField(default=7, validators=_POSITIVE)
    max_tokens = models.PositiveIntegerField(
        default=60_000, validators=_POSITIVE, help_text="For one run of the agent."
    )
    max_time = models.DurationField(
        default=timedelta(minutes=5),
        validators=_A_SECOND_OR_MORE,
        help_text="For one run of the agent, not counting waits for a person.",
    )
    probe_timeout = models.DurationField(
        default=timedelta(seconds=60),
        validators=_A_SECOND_OR_MORE,
        help_text="For all the probes of one round.",
    )
    answer_timeout = models.DurationField(
        default=timedelta(minutes=3), help_text="How long the agent's question waits for a person."
    )

    class Meta:
        verbose_name = verbose_name_plural = "investigation settings"

    def clean(self) -> None:
        step, history = self.ranker_step, self.ranker_history
        if step and history is not None and not 10 <= history / step <= _MOST_RANKER_POINTS:
            raise ValidationError(
                {
                    "ranker_history": _("It must be 10 to %(most_ranker_points)s steps long.")
                    % {"most_ranker_points": _MOST_RANKER_POINTS}
                }
            )


class ModelLimits(SiteSettings):
    """For all workers and both models together."""

    requests_per_minute = models.PositiveIntegerField(default=60, validators=_POSITIVE)
    tokens_per_minute = models.PositiveIntegerField(default=200_000, validators=_POSITIVE)
    tokens_per_day = models.PositiveIntegerField(
        default=5_000_000, help_text="Counted from midnight UTC. 0 turns all model calls off."
    )
    call_deadline = models.DurationField(
        default=timedelta(minutes=2),
        validators=_A_SECOND_OR_MORE,
        help_text="For one answer, with all its waits and retries.",
    )
    retries = models.PositiveSmallIntegerField(
        default=3, help_text="After a rate limit, a server error or a lost connection."
    )

    class Meta:
        verbose_name = verbose_name_plural = "model limits"


class RankerQuery(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    metric = models.SlugField(
        help_text="Its words say what is harmful, as in latency_p99, error_ratio or queue_depth. "
        "The name of a default query replaces that query."
    )
    query = models.TextField(help_text="PromQL. ${window} stands for the range of a rate.")
    service = models.ForeignKey(
        Service,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="The one service that the query is about. If empty, the labels of each series "
        "name its service.",
    )

    is_configuration = True

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "ranker queries"

    def __str__(self) -> str:
        return self.name
