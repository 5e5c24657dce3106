"""The record of what models were asked."""

from django.db import models

from incidents.models import Incident


class Exchange(models.Model):
    """One request to a model, as it was sent, and what came back."""

    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="exchanges")
    at = models.DateTimeField(db_index=True)
    purpose = models.CharField()
    model = models.CharField()
    request = models.JSONField()
    response = models.JSONField(null=True)
    error = models.TextField(blank=True)
    # Until the reply is in, these are estimates that hold its place under the limits.
    input_tokens = models.PositiveIntegerField()
    output_tokens = models.PositiveIntegerField()
    # In the currency of the connection's prices.
    cost = models.DecimalField(max_digits=14, decimal_places=6, default=0)
    # None while the request is under way, or if its worker died.
    seconds = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"{self.purpose} ({self.model})"
