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
    def file_stem(self) -> str:
        return f"incident-{self.incident_id}-v{self.version}"


class ReportDraft(models.Model):
    """A model's latest prose for a report. It is no part of the report until a person saves it."""

    incident = models.OneToOneField(
        Incident, models.CASCADE, primary_key=True, related_name="report_draft"
    )
    created_at = models.DateTimeField()
    # Markdown, by the name of the section.
    sections = models.JSONField()
    # The `Content.basis` that it was written on.
    basis = models.CharField()
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"draft for incident #{self.incident_id}"
