from typing import Self
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.utils import timezone

from aiops.connectors.models import Connection
from aiops.core import clock
from aiops.core.roles import Actor
from incidents.history import merged_into
from incidents.models import Incident


class FollowUpQuerySet(models.QuerySet["FollowUp"]):
    def of(self, incident_id: int) -> Self:
        """With those of the incidents that were merged into it."""
        return self.filter(incident__in=[incident_id, *merged_into(incident_id)])

    def open_for(self, actor: Actor) -> Self:
        visible = Incident.objects.visible_to(actor)
        return self.filter(done_at=None, incident__in=visible).select_related("owner", "incident")


class FollowUp(models.Model):
    """An action item."""

    class TicketState(models.TextChoices):
        REQUESTED = "requested"
        # The tracker may have it, so from here on it is only looked for.
        SENT = "sent"
        MADE = "made"
        FAILED = "failed"

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    title = models.TextField()
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    due_on = models.DateField()
    created_at = models.DateTimeField()
    done_at = models.DateTimeField(null=True)

    tracker = models.ForeignKey(Connection, models.SET_NULL, null=True, related_name="+")
    ticket_state = models.CharField(choices=TicketState, blank=True)
    ticket_marker = models.UUIDField(default=uuid4)
    # Of the last request that may have arrived.
    ticket_sent_at = models.DateTimeField(null=True)
    ticket_key = models.CharField(blank=True)
    ticket_url = models.TextField(blank=True)
    ticket_error = models.TextField(blank=True)

    objects = FollowUpQuerySet.as_manager()

    class Meta:
        ordering = ["due_on", "id"]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return f"/incidents/{self.incident.merged_into_id or self.incident_id}/#follow-up-{self.pk}"

    @property
    def is_overdue(self) -> bool:
        return self.done_at is None and self.due_on < timezone.localdate(clock.now())

    @property
    def lacks_ticket(self) -> bool:
        return self.ticket_state in ("", self.TicketState.FAILED)
