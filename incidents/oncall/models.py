from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.db.models import F, Q
from django.urls import reverse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from aiops.core.language import validate_time_zone
from incidents.catalog.models import Team
from incidents.oncall.resolver import Turns
from incidents.oncall.restrictions import parse_restriction

YEARS = range(1971, 2200)
LONGEST_OVERRIDE = timedelta(days=366)


def validate_year(moment: datetime) -> None:
    if moment.year not in YEARS:
        raise ValidationError(_("Check the year."))


class Schedule(models.Model):
    """Says who is on call. A level of a route can name it."""

    name = models.SlugField(max_length=100, unique=True)
    team = models.ForeignKey(Team, models.PROTECT, null=True, blank=True, related_name="+")
    time_zone = models.CharField(default="UTC", validators=[validate_time_zone])
    feed = models.ForeignKey(
        Connection,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        limit_choices_to={"kind": "icalendar", "access": Connection.Access.READ},
        help_text="An outside calendar to follow. Rotations and overrides outrank it.",
    )
    feed_read_at = models.DateTimeField(null=True, editable=False)
    # Why it could not be read, or which of its events name nobody.
    feed_problem = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("console:schedule", args=[self.name])


class Rotation(models.Model):
    """People who take turns."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="rotations", editable=False)
    # A higher layer outranks a lower one. The rotations of one layer are on call together.
    layer = models.PositiveSmallIntegerField(default=1)
    starts_at = models.DateTimeField(validators=[validate_year])
    ends_at = models.DateTimeField(null=True, blank=True, validators=[validate_year])
    shift = models.DurationField(
        default=timedelta(days=7), validators=[MinValueValidator(timedelta(seconds=1))]
    )
    # Without one, the schedule's.
    time_zone = models.CharField(blank=True, validators=[validate_time_zone])
    restrictions = models.JSONField(default=list, blank=True)

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return _("%(schedule)s, layer %(layer)s") % {"schedule": self.schedule, "layer": self.layer}

    def clean(self) -> None:
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": _("It must end after it starts.")})
        try:
            for text in self.restrictions:
                parse_restriction(text)
        except ValueError as error:
            raise ValidationError({"restrictions": str(error)}) from None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.time_zone or self.schedule.time_zone)

    @property
    def usernames(self) -> list[str]:
        return [member.user.username for member in self.members.all()]

    def turns(self) -> Turns:
        users = [member.user_id for member in self.members.all()]
        hours = [parse_restriction(text) for text in self.restrictions]
        return Turns(users, self.starts_at, self.shift, self.zone, self.ends_at, hours)


class Member(models.Model):
    """A place in a rotation, in the order of the ids. A person can have several."""

    rotation = models.ForeignKey(Rotation, models.CASCADE, related_name="members")
    # Taking a place away would move everybody else's turns.
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")

    class Meta:
        ordering = ["id"]
        verbose_name = "place in a rotation"

    def __str__(self) -> str:
        return str(self.rotation)


class Override(models.Model):
    """Somebody is on call for a time, whatever the rotations say. The newest counts."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="overrides")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField(validators=[validate_year])
    ends_at = models.DateTimeField(validators=[validate_year])
    # Without one, it takes the place of everybody who is on call.
    replaces = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, blank=True, related_name="+"
    )
    # The other half of a swap.
    in_return = models.ForeignKey(
        "self", models.SET_NULL, null=True, editable=False, related_name="+"
    )

    class Meta:
        ordering = ["id"]
        indexes = [models.Index(fields=["schedule", "ends_at"], name="override_by_end")]
        constraints = [
            models.CheckConstraint(
                condition=Q(ends_at__gt=F("starts_at")),
                name="override_ends_after_its_start",
                violation_error_message=gettext_lazy("It must end after it starts."),
            )
        ]

    def __str__(self) -> str:
        return _("%(user)s in %(schedule)s") % {"user": self.user, "schedule": self.schedule}

    def clean(self) -> None:
        if self.starts_at and self.ends_at and self.ends_at - self.starts_at > LONGEST_OVERRIDE:
            raise ValidationError({"ends_at": _("An override lasts at most a year.")})


class FeedShift(models.Model):
    """What a schedule's feed said when it was last read, so that a page never waits for it."""

    schedule = models.ForeignKey(Schedule, models.CASCADE, related_name="feed_shifts")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    starts_at = models.DateTimeField()
    ends_at = models.DateTimeField()

    def __str__(self) -> str:
        return _("%(user)s in %(schedule)s") % {"user": self.user, "schedule": self.schedule}
