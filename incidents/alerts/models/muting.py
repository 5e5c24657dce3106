from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from pydantic import TypeAdapter

from aiops.core import clock
from incidents.alerts.matchers import parse_matchers
from incidents.alerts.models.scheduled import Scheduled
from incidents.alerts.models.sources import Source
from incidents.alerts.models.validation import blaming
from incidents.models import Incident

_MATCHERS_HELP = 'As in Alertmanager: service="cart", severity=~"warning|info"'


class Silence(models.Model):
    class Forwarding(models.TextChoices):
        PENDING = "pending", gettext_lazy("Alertmanager has not been told yet")
        DONE = "done", gettext_lazy("Also in Alertmanager")

    matchers = models.TextField(help_text=_MATCHERS_HELP)
    starts_at = models.DateTimeField(default=timezone.now)
    ends_at = models.DateTimeField(db_index=True)
    comment = models.TextField()
    created_by = models.CharField(blank=True, editable=False)
    source = models.ForeignKey(
        Source, models.CASCADE, null=True, blank=True, help_text="Empty for every source."
    )
    # Set on the copy of a silence in the source's Alertmanager.
    external_id = models.CharField(blank=True, editable=False)
    incident = models.ForeignKey(
        Incident, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    # For Alertmanager, where they must differ: it does not know our names for severities.
    forwarded_matchers = models.TextField(blank=True, editable=False, default="", db_default="")
    forwarding = models.CharField(
        choices=Forwarding, blank=True, editable=False, default="", db_default=""
    )
    forwarding_error = models.TextField(blank=True, editable=False, default="", db_default="")

    def __str__(self) -> str:
        return self.matchers

    def get_absolute_url(self) -> str:
        return f"/silences/{self.pk}/"

    @property
    def state(self) -> str:
        now = clock.now()
        return "ended" if self.ends_at <= now else "active" if self.starts_at <= now else "pending"

    def clean(self) -> None:
        with blaming("matchers"):
            if parse_matchers(self.matchers).matches({}):
                raise ValueError(_("These would silence nearly everything; name a label's value."))
        if self.starts_at and self.ends_at and self.ends_at <= self.starts_at:
            raise ValidationError({"ends_at": _("The end must come after the start.")})


class MaintenanceWindow(Scheduled):
    """Mutes alerts for `duration` each time that its schedule comes due."""

    duration = models.DurationField(
        validators=[MinValueValidator(timedelta(minutes=1)), MaxValueValidator(timedelta(days=31))]
    )
    matchers = models.TextField(blank=True, help_text=f"{_MATCHERS_HELP}. Empty mutes all.")

    def clean(self) -> None:
        super().clean()
        with blaming("matchers"):
            parse_matchers(self.matchers)

    def is_open(self, now: datetime) -> bool:
        return self.next_time(now - self.duration) <= now


class InhibitRule(models.Model):
    """While an alert fires that matches one side, those that match the other are muted."""

    name = models.CharField(max_length=100, unique=True)
    source_matchers = models.TextField(help_text=_MATCHERS_HELP)
    target_matchers = models.TextField(help_text="The alerts to mute.")
    equal = models.JSONField(
        default=list, blank=True, help_text='Labels that both must agree on: ["cluster", "node"]'
    )
    # The version of the rule for which the firing alerts have been searched for inhibitors.
    indexed_as = models.CharField(blank=True, editable=False)

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for field in ("source_matchers", "target_matchers"):
            with blaming(field):
                parse_matchers(getattr(self, field))
        with blaming("equal"):
            self.equal = TypeAdapter(list[str]).validate_python(self.equal or [])


class Inhibitor(models.Model):
    """A firing alert that matches a rule's source side, so that none has to be searched for."""

    pk = models.CompositePrimaryKey("key", "identity")
    # The values of the `equal` labels, and the source side, which rules may share.
    key = models.TextField(db_collation="C")
    identity = models.TextField(db_collation="C", db_index=True)
    alert_name = models.TextField()
    # The target sides of those rules that it matches too.
    targets = models.TextField(db_default="")
    # Of one that Alertmanager suppresses: only read-back knows that it still fires.
    until = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.alert_name
