import pgtrigger
from django.db import models

from incidents.models import Incident


class Report(models.Model):
    """One version of an incident's report."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="reports", db_index=False)
    version = models.PositiveIntegerField()
    created_at = models.DateTimeField()
    # A `learning.reports.content.Content`.
    content = models.JSONField()

    class Meta:
        ordering = ["id"]
        constraints = [
            models.UniqueConstraint(fields=["incident", "version"], name="report_version_once")
        ]
        triggers = [pgtrigger.ReadOnly(name="immutable")]

    def __str__(self) -> str:
        return f"incident #{self.incident_id} v{self.version}"

    @property
    def file_name(self) -> str:
        return f"incident-{self.incident_id}-v{self.version}.md"
