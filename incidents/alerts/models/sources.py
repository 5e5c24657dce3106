from datetime import timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Any

from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django_stubs_ext import StrOrPromise
from pydantic import Field, TypeAdapter

from aiops.connectors.models import Connection
from aiops.core.models import HasSecrets
from incidents.alerts.models.validation import blaming
from incidents.alerts.senders import SENDERS, FieldMapping, LabelMapping, Sender
from incidents.alerts.senders.labels import Names
from incidents.catalog.resource import RESOURCE_PARTS, Resource

_CONFINEMENT = TypeAdapter(dict[str, Annotated[Names, Field(min_length=1)]])
_CONFINABLE = (*RESOURCE_PARTS, "environment")
_A_SENSIBLE_TIME = [MinValueValidator(timedelta(seconds=1)), MaxValueValidator(timedelta(days=365))]


def sender_kinds() -> list[tuple[str, StrOrPromise]]:
    return [(kind, sender.title) for kind, sender in SENDERS.items()]


class WebhookSources(models.Manager["Source"]):
    def get_queryset(self) -> models.QuerySet["Source"]:
        return super().get_queryset().filter(built_in=False)


class Source(HasSecrets):
    """A sender of alerts, with its own address and token."""

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField(choices=sender_kinds)
    # Manual reports and inspections have sources too, which no webhook reaches.
    built_in = models.BooleanField(default=False, editable=False)
    enabled = models.BooleanField(default=True)
    environment = models.CharField(
        max_length=50,
        default="production",
        help_text="That of the alerts whose labels name none. Nothing crosses environments.",
    )
    token_digest = models.CharField(blank=True, editable=False)
    allow_url_token = models.BooleanField(
        "allow the token in the URL",
        default=False,
        help_text="Proxies log URLs. Senders that cannot set a header may always do so.",
    )
    label_mapping = models.JSONField(default=dict, blank=True)
    field_mapping = models.JSONField(default=dict, blank=True)
    confined_to = models.JSONField(
        default=dict,
        blank=True,
        help_text='For example {"namespace": ["shop", "shop-*"]}. '
        "Alerts about anything else are stored, but open no incident.",
    )
    expire_after = models.DurationField(
        default=timedelta(hours=24),
        validators=_A_SENSIBLE_TIME,
        help_text="An alert that is not sent again for this long expires.",
    )
    heartbeat_timeout = models.DurationField(
        default=timedelta(minutes=10),
        validators=_A_SENSIBLE_TIME,
        help_text="Once a Watchdog alert has come, its absence for this long pages.",
    )
    prometheus = models.ForeignKey(
        Connection,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        limit_choices_to={"kind": "prometheus"},
        help_text="Where the rules of its alerts are read, to verify a fix.",
    )
    alertmanager = models.ForeignKey(
        Connection,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        limit_choices_to={"kind": "alertmanager"},
        help_text="Where its silences and live alerts are read back.",
    )
    reads_alerts = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Read the alerts that fire in its Alertmanager or, without one, in its "
        "Prometheus, whether or not they are sent.",
    )
    # The first reading of that server. What fired then pages nobody.
    read_since = models.DateTimeField(null=True, editable=False)

    objects = WebhookSources()
    with_built_in = models.Manager["Source"]()
    is_configuration = True

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        before = Source.objects.filter(pk=self.pk or 0).first()
        self.read_since = before.read_since if before and before.reads == self.reads else None
        super().save(*args, **kwargs)

    @classmethod
    def fed_by(cls, prometheus: Connection) -> "Source | None":
        """The first that names it or, at a site with one of each, the one that names none."""
        if named := cls.objects.filter(prometheus=prometheus).order_by("pk").first():
            return named
        servers = Connection.objects.filter(kind="prometheus", access=Connection.Access.READ)
        sources = cls.objects.filter(kind__in=["alertmanager", "prometheus"], enabled=True)
        alone = list(servers[:2]) == [prometheus] and sources.count() == 1
        return sources.first() if alone else None

    @property
    def reads(self) -> int | None:
        """The id of the connection from which its alerts are read."""
        reading = self.enabled and self.reads_alerts
        return (self.alertmanager_id or self.prometheus_id) if reading else None

    def clean(self) -> None:
        if self.reads_alerts and self.kind not in ("alertmanager", "prometheus"):
            only = _("Only a source of kind alertmanager or prometheus can read its alerts.")
            raise ValidationError({"reads_alerts": only})
        with blaming("label_mapping"):
            self.label_mapping = self.label_mapping or {}
            LabelMapping.model_validate(self.label_mapping)
        with blaming("field_mapping"):
            self.field_mapping = self.field_mapping or {}
            if self.field_mapping:
                FieldMapping.model_validate(self.field_mapping)
        with blaming("confined_to"):
            self.confined_to = self.confined_to or {}
            if unknown := _CONFINEMENT.validate_python(self.confined_to).keys() - {*_CONFINABLE}:
                raise ValueError(
                    _("%(unknown)r is not one of %(resource_parts)s.")
                    % {"unknown": min(unknown), "resource_parts": ", ".join(_CONFINABLE)}
                )

    @property
    def sender(self) -> Sender:
        return SENDERS[self.kind]

    @property
    def repeats(self) -> bool:
        return self.built_in or self.sender.repeats

    @property
    def webhook_path(self) -> str:
        return f"/api/v1/ingest/{self.name}"

    @property
    def takes_url_token(self) -> bool:
        return self.allow_url_token or self.sender.needs_url_token

    def covers(self, resource: Resource) -> bool:
        """Whether the source may speak for `resource`."""
        return all(
            any(fnmatchcase(getattr(resource, part), pattern) for pattern in patterns)
            for part, patterns in _CONFINEMENT.validate_python(self.confined_to).items()
        )


class Delivery(models.Model):
    """One request to a webhook. Those pending are the inbox; of the rest, the latest are kept."""

    class Outcome(models.TextChoices):
        PENDING = "pending", gettext_lazy("Pending")
        STORED = "stored", gettext_lazy("Stored")
        IGNORED = "ignored", gettext_lazy("Ignored")
        REFUSED = "refused", gettext_lazy("Refused")
        SET_ASIDE = "set_aside", gettext_lazy("Set aside")

    source = models.ForeignKey(Source, models.CASCADE, related_name="deliveries", db_index=False)
    received_at = models.DateTimeField()
    outcome = models.CharField(choices=Outcome)
    alert_count = models.PositiveIntegerField(default=0)
    # Why it was refused, ignored or set aside, or what it left out.
    note = models.TextField(blank=True)
    # An address that an operator must open. It is shown, and never fetched.
    link = models.TextField(blank=True)
    # The envelopes, until they are stored. The body is never kept: it may hold a credential.
    payload = models.BinaryField(null=True)
    # A hash for each envelope, so that another worker need not unpack them to know what they are.
    fingerprints = models.BinaryField(null=True)

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [models.Index(fields=["outcome", "source", "id"], name="delivery_by_outcome")]

    def __str__(self) -> str:
        return _("Delivery %(pk)s") % {"pk": self.pk}


class InboxPartition(models.Model):
    """Pending deliveries that are triaged together. See `incidents.alerts.ingest.partitions`."""

    deliveries = ArrayField(models.BigIntegerField())

    def __str__(self) -> str:
        return str(self.pk)
