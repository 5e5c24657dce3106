"""Who is paged, and in which order."""

from datetime import timedelta
from typing import Self

from django.conf import settings
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from incidents.catalog.models import Team
from incidents.notify.models.channels import Channel
from incidents.oncall.models import Schedule
from incidents.states import Severity


class Route(models.Model):
    """Who is paged for one team's incidents, from one severity up."""

    name = models.SlugField(max_length=100, unique=True)
    team = models.ForeignKey(
        Team,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Without a team, this is the fallback.",
    )
    min_severity = models.CharField("least severity", choices=Severity, default=Severity.CRITICAL)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["team", "min_severity"],
                nulls_distinct=False,
                name="route_once_per_team_and_severity",
                violation_error_message=gettext_lazy("Another route has this team and severity."),
            )
        ]

    def __str__(self) -> str:
        return self.name


class LevelQuerySet(models.QuerySet["Level"]):
    def in_use(self) -> Self:
        """Those that name a channel, a person or a schedule."""
        return self.exclude(channels=None, users=None, schedules=None)


class Level(models.Model):
    WHOM = ("schedules", "users", "channels")

    route = models.ForeignKey(Route, models.CASCADE, related_name="levels")
    number = models.PositiveSmallIntegerField(default=1, validators=[MinValueValidator(1)])
    channels = models.ManyToManyField(
        Channel, blank=True, related_name="levels", limit_choices_to=~Q(kind=Channel.Kind.HEARTBEAT)
    )
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="levels")
    schedules = models.ManyToManyField(Schedule, blank=True, related_name="levels")
    wait = models.DurationField(
        default=timedelta(minutes=10),
        validators=[MinValueValidator(timedelta(seconds=1))],
        help_text="For an acknowledgement, before the next level is paged.",
    )

    objects = LevelQuerySet.as_manager()

    class Meta:
        ordering = ["route_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["route", "number"], name="level_once_per_route")
        ]

    def __str__(self) -> str:
        return _("%(route)s, level %(number)s") % {"route": self.route, "number": self.number}

    def names(self) -> list[str]:
        return [str(each) for whom in self.WHOM for each in getattr(self, whom).all()]
