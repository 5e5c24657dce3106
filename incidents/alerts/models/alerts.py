from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from incidents.alerts.envelope import Envelope
from incidents.alerts.models.sources import Source
from incidents.catalog.fields import ResourceFields
from incidents.models import Incident
from incidents.states import Severity

# An alert that has come back quickly this many times in a row is flapping.
FLAPPING_AFTER = 3


class AlertStatus(models.TextChoices):
    FIRING = "firing", gettext_lazy("Firing")
    RESOLVED = "resolved", gettext_lazy("Resolved")
    # A later episode began, and this one's resolve never came.
    SUPERSEDED = "superseded", gettext_lazy("Superseded")
    # The sender stopped sending it. Like the next, this is no recovery.
    EXPIRED = "expired", gettext_lazy("Expired")
    # Silenced or inhibited in Alertmanager, which then sends nothing more.
    SILENCED = "silenced", gettext_lazy("Silenced")


class Alert(ResourceFields):
    """One episode: a source, a fingerprint and a start. Only `incidents.alerts.store` writes it.

    A storm inserts thousands a second, so it has few indexes and no foreign key constraints.
    """

    Status = AlertStatus

    class Quiet(models.TextChoices):
        """Why one that was read gets no unattended fix. It is investigated like any other."""

        ALREADY_FIRING = (
            "already_firing",
            gettext_lazy("It was already firing when its server was connected."),
        )
        SILENCES_UNKNOWN = (
            "silences_unknown",
            gettext_lazy("It may be silenced in an Alertmanager that is not connected."),
        )
        ROUTED_TO_NOBODY = (
            "routed_to_nobody",
            gettext_lazy("Alertmanager routes it to a receiver that notifies nobody."),
        )

    # A silence that cannot be read is no reason to miss a page.
    PAGES_NOBODY = (Quiet.ALREADY_FIRING, Quiet.ROUTED_TO_NOBODY)

    source = models.ForeignKey(
        Source, models.PROTECT, related_name="alerts", db_index=False, db_constraint=False
    )
    fingerprint = models.CharField(db_collation="C")
    starts_at = models.DateTimeField()
    status = models.CharField(choices=AlertStatus, default=AlertStatus.FIRING)
    ends_at = models.DateTimeField(null=True, blank=True)

    name = models.TextField()
    severity = models.CharField(choices=Severity, default=Severity.WARNING)
    labels = models.JSONField(default=dict)
    annotations = models.JSONField(default=dict)
    links = models.JSONField(default=dict)
    sender_group = models.TextField(blank=True)
    # It speaks of the monitoring itself (no data, a failed query): never remediate on it.
    about_monitoring = models.BooleanField(default=False)

    received_at = models.DateTimeField()
    last_seen_at = models.DateTimeField()
    # The time that the sender put on its latest repeat or resolve, by which a late one is known.
    sent_at = models.DateTimeField(null=True, blank=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    # A firing came just after its resolve. It counts from this time, unless it is resolved again.
    refires_at = models.DateTimeField(null=True, blank=True)
    # How many times in a row it has come back quickly.
    flaps = models.PositiveIntegerField(default=0)

    incident = models.ForeignKey(
        Incident,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="alerts",
        db_index=False,
        db_constraint=False,
    )
    group_reason = models.TextField(blank=True)
    # The incident of the last episode that had one, where a relapse belongs.
    earlier_incident_id = models.BigIntegerField(null=True, blank=True)
    # Equal for alerts that say the same of the same service, and lower for graver ones.
    symptom = models.BigIntegerField(default=0)
    # The key of the `muting.Mute` that keeps it from opening an incident, and the reason in words.
    muted_by = models.TextField(blank=True)
    muted_reason = models.TextField(blank=True)
    # The source that has read it on its server, and resolves it when it is gone from there.
    read_by = models.ForeignKey(
        Source,
        models.SET_NULL,
        null=True,
        editable=False,
        related_name="+",
        db_index=False,
        db_constraint=False,
    )
    quiet = models.CharField(choices=Quiet, blank=True, default="", db_default="", editable=False)

    wait_ends = "expires_at", "refires_at"

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["source", "fingerprint", "starts_at"], name="alert_episode_once"
            )
        ]
        indexes = [
            models.Index(fields=["incident", "status", "symptom"], name="alert_by_incident"),
            # One small index, with few distinct keys, for any mix of the API's filters.
            models.Index(fields=["service", "name", "status", "severity"], name="alert_by_kind"),
            # For the gates, which ask again and again what has come since a fix.
            models.Index(fields=["received_at"], name="alert_by_arrival"),
            models.Index(fields=["expires_at"], condition=Q(status="firing"), name="alert_expiry"),
            models.Index(
                fields=["refires_at"], condition=Q(refires_at__isnull=False), name="alert_refire"
            ),
            models.Index(
                fields=["muted_by"],
                condition=Q(status="firing") & ~Q(muted_by=""),
                name="alert_muted",
            ),
            models.Index(
                fields=["read_by", "status"], condition=Q(read_by__isnull=False), name="alert_read"
            ),
        ]

    def __str__(self) -> str:
        return (
            _("%(name)s on %(resource)s") % {"name": self.name, "resource": self.resource}
            if str(self.resource)
            else self.name
        )

    @property
    def firing(self) -> bool:
        return self.status == AlertStatus.FIRING

    @property
    def flapping(self) -> bool:
        return self.flaps >= FLAPPING_AFTER

    @property
    def summary(self) -> str:
        texts = (self.annotations.get(key) for key in ("summary", "description", "message"))
        return next(filter(None, texts), "")

    def matched_labels(self) -> dict[str, str]:
        return self.envelope().matched_labels()

    def envelope(self) -> Envelope:
        return Envelope(
            fingerprint=self.fingerprint,
            firing=self.firing,
            name=self.name,
            severity=Severity(self.severity),
            starts_at=self.starts_at,
            labels=self.labels,
            annotations=self.annotations,
            links=self.links,
            resource=self.resource,
            group=self.sender_group,
            about_monitoring=self.about_monitoring,
        )


class IncidentTriage(models.Model):
    """What triage remembers of an incident. It changes only under the incident's lock."""

    incident = models.OneToOneField(
        Incident, models.CASCADE, primary_key=True, related_name="triage"
    )
    # When it was opened or last relapsed.
    opened_at = models.DateTimeField()
    # Kept by difference, so that nothing has to count a storm.
    alert_count = models.IntegerField(default=0)
    firing_count = models.IntegerField(default=0)
    alerts_changed_at = models.DateTimeField()
    # The incident's context does not show the latest change yet.
    stale = models.BooleanField(default=True)
    # The `subjects.coverage` of the alerts that the context was made from, if they are many.
    covered = ArrayField(models.BigIntegerField(), default=list, db_default=[])
    # Alerts have joined that no investigation has seen.
    has_news = models.BooleanField(default=False)
    investigated_at = models.DateTimeField(null=True, blank=True)
    # Since `opened_at`, it has taken an alert that flaps.
    flapping = models.BooleanField(default=False)
    # A person split it, so triage does not merge it again.
    kept_apart = models.BooleanField(default=False)

    last_times = "opened_at", "alerts_changed_at", "investigated_at"

    def __str__(self) -> str:
        return _("Triage of #%(pk)s") % {"pk": self.pk}


class IncidentKeywords(models.Model):
    """What search knows of an incident's alerts, so that it never has to read them."""

    incident = models.OneToOneField(
        Incident, models.CASCADE, primary_key=True, related_name="keywords"
    )
    # In lower case, one a line: the names, services and machines of all the alerts that it has
    # had, and the titles of the incidents that were merged into it.
    text = models.TextField()

    class Meta:
        verbose_name_plural = "incident keywords"

    def __str__(self) -> str:
        return self.text


class CorrelationKey(models.Model):
    """An incident lately took an alert with this group, service or machine. See `correlation`."""

    pk = models.CompositePrimaryKey("key", "incident_id", "cluster", "namespace", "service")
    key = models.TextField(db_collation="C")
    incident_id = models.BigIntegerField(db_index=True)
    cluster = models.TextField()
    namespace = models.TextField()
    service = models.TextField()
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.key
