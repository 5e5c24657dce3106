from django.db import models
from django.db.models import Q

from aiops.core.models import APP_LABEL


class Job(models.Model):
    """Deferred work. See `aiops.jobs.queue`."""

    # Kinds that match are keyed by an incident's id.
    OF_INCIDENTS = r"^(incident|agent|approval)\."

    kind = models.CharField()
    key = models.CharField(blank=True)
    queue = models.CharField()
    # While the job is leased, this is when the lease ends and another worker may take it.
    due_at = models.DateTimeField()
    lease_token = models.UUIDField(null=True, blank=True)
    attempts = models.PositiveIntegerField(db_default=0)
    last_error = models.TextField(db_default="", blank=True)

    # The configuration's, at the claim. See `aiops.core.configuration`.
    stamp: str | None = None

    class Meta:
        app_label = APP_LABEL
        indexes = [
            models.Index(fields=["queue", "due_at"], name="job_due"),
            models.Index(fields=["kind", "key", "due_at"], name="job_subject"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"],
                condition=Q(lease_token__isnull=False),
                name="job_one_lease_per_subject",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}".strip()
