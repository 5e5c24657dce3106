from django.db import models

from incidents.alerts.models.scheduled import Scheduled
from incidents.alerts.models.validation import blaming
from incidents.catalog.fields import ResourceFields
from incidents.evidence.checks import Check
from incidents.evidence.models import Evidence, Outcome
from incidents.states import Severity


class Inspection(Scheduled, ResourceFields):
    """A check on a schedule. It raises an alert for as long as it does not hold."""

    definition = models.JSONField(
        "check",
        help_text='What holds when all is well: {"probe": "disk_usage", "op": "<", "value": 90}',
    )
    severity = models.CharField(choices=Severity, default=Severity.WARNING)
    environment = models.CharField(max_length=50, default="production")
    last_run_at = models.DateTimeField(null=True, editable=False)
    last_outcome = models.CharField(choices=Outcome, blank=True, editable=False)
    last_explanation = models.TextField(blank=True, editable=False)
    # Retention may remove it with its incident.
    last_reading = models.ForeignKey(
        Evidence,
        models.DO_NOTHING,
        db_constraint=False,
        null=True,
        editable=False,
        related_name="+",
    )

    last_times = ("last_run_at",)

    def clean(self) -> None:
        super().clean()
        with blaming("definition"):
            Check.model_validate(self.definition)
