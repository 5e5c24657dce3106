from django.db import models
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from incidents.catalog.models import Service


class AlertRule(models.Model):
    """One of the site's alerting rules, and what its alerts would be about."""

    class Subject(models.TextChoices):
        NEVER_FIRES = "never_fires", gettext_lazy("Cannot fire")
        NONE = "none", gettext_lazy("Finds no service")
        BY_METRIC = "by_metric", gettext_lazy("Found by its metric")
        BY_LABELS = "by_labels", gettext_lazy("Found by its labels")
        HEARTBEAT = "heartbeat", gettext_lazy("Reads no metric")
        UNKNOWN = "unknown", gettext_lazy("Could not be read")

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    name = models.TextField()
    query = models.TextField()
    subject = models.CharField(choices=Subject)
    # Set if all the series that it reads are of this one.
    service = models.ForeignKey(Service, models.SET_NULL, null=True, related_name="alert_rules")
    # The integration whose signs read metrics like the rule's.
    technology = models.CharField(blank=True)
    absent_metrics = models.JSONField(default=list)
    read_at = models.DateTimeField()

    class Meta:
        ordering = ["name", "pk"]

    def __str__(self) -> str:
        return self.name
