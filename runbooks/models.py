from functools import cached_property

import pgtrigger
from django.db import models
from django.db.models import Q
from django_fsm import FSMField, FSMModelMixin, transition

from runbooks.schema import Definition


class Runbook(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    flag_reason = models.TextField(
        blank=True, help_text="While it is flagged, its fix never runs unattended."
    )
    # The execution whose failure flagged it last.
    flagged_for = models.BigIntegerField(default=0, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class RunbookVersion(FSMModelMixin, models.Model):
    class Status(models.TextChoices):
        DRAFT = "draft"
        ACTIVE = "active"
        RETIRED = "retired"

    runbook = models.ForeignKey(Runbook, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    body = models.JSONField()
    status = FSMField(choices=Status.choices, default=Status.DRAFT, protected=True)
    author = models.CharField()
    from_library = models.BooleanField(default=False)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["runbook", "number"], name="runbook_version_once"),
            models.UniqueConstraint(
                fields=["runbook"], condition=Q(status="active"), name="runbook_one_active_version"
            ),
        ]
        triggers = [pgtrigger.ReadOnly(name="immutable", fields=["body", "number", "author"])]

    def __str__(self) -> str:
        return f"{self.runbook} v{self.number}"

    @cached_property
    def definition(self) -> Definition:
        return Definition.model_validate(self.body)

    @transition(status, [Status.DRAFT, Status.RETIRED], Status.ACTIVE)
    def activate(self) -> None: ...

    @transition(status, Status.ACTIVE, Status.RETIRED)
    def retire(self) -> None: ...
