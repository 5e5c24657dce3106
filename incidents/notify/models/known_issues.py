"""Faults that page nobody for now."""

from typing import Self

from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _

from incidents.models import Incident
from incidents.states import Severity


class KnownIssueQuerySet(models.QuerySet["KnownIssue"]):
    def active(self) -> Self:
        return self.filter(ended_at=None)


class KnownIssue(models.Model):
    """A fault that is lived with for now. Its alerts join its incident and page nobody."""

    incident = models.ForeignKey(
        Incident, models.CASCADE, related_name="known_issues", editable=False
    )
    owner = models.CharField(max_length=150, help_text="The person or team that will deal with it.")
    until = models.DateTimeField(help_text="When it wakes, if it is still firing.")
    note = models.TextField(blank=True)
    # Found by its recurrences, and not declared by a person.
    chronic = models.BooleanField(default=False, editable=False)
    # An alert above this severity wakes it.
    severity = models.CharField(choices=Severity, editable=False)
    occurrences = models.PositiveIntegerField(default=1, editable=False)
    last_seen_at = models.DateTimeField(editable=False)
    ended_at = models.DateTimeField(null=True, editable=False)
    ended_because = models.TextField(blank=True, editable=False)

    objects = KnownIssueQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]
        constraints = [
            models.UniqueConstraint(
                fields=["incident"], condition=Q(ended_at=None), name="known_issue_once"
            )
        ]

    def __str__(self) -> str:
        return str(self.incident)

    def clean(self) -> None:
        if self.ended_at:
            raise ValidationError(
                _("This known issue has ended: %(ended_because)s")
                % {"ended_because": self.ended_because}
            )
