from functools import cached_property
from typing import Any

import pgtrigger
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _
from django_fsm import FSMField, FSMModelMixin, transition
from pydantic import ValidationError

from aiops.core import yamlfile
from aiops.core.errors import RefusedError, describe
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.models import Plan
from runbooks.schema import Definition


class Runbook(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    # Which version is active, or that none is, was last decided in a review and not by a file.
    settled_in_review = models.BooleanField(default=False, editable=False)
    # The last file that spoke of it said to delete it.
    deleted_by_file = models.BooleanField(default=False, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def flag_reason(self) -> str:
        """While it is flagged, its fix never runs unattended."""
        return self.flags.filter(cleared_at=None).values_list("reason", flat=True).last() or ""


class RunbookVersion(FSMModelMixin, models.Model):
    """What it says never changes. Its status changes only through `review` and `versions`."""

    class Status(models.TextChoices):
        DRAFT = "draft", _("Waiting for review")
        CHANGES_REQUESTED = "changes_requested", _("Changes requested")
        REJECTED = "rejected", _("Rejected")
        # A later draft took its place before it was ever active.
        REPLACED = "replaced", _("Replaced")
        ACTIVE = "active", _("Active")
        RETIRED = "retired", _("Retired")

    class Origin(models.TextChoices):
        LIBRARY = "library", _("Starter library")
        FILE = "file", _("YAML file")
        EDITOR = "editor", _("Editor")
        INCIDENT = "incident", _("Incident")
        DOCUMENT = "document", _("Prose document")

    OPEN = (Status.DRAFT, Status.CHANGES_REQUESTED)

    runbook = models.ForeignKey(Runbook, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    body = models.JSONField()
    status: Any = FSMField(choices=Status.choices, default=Status.DRAFT, protected=True)
    origin = models.CharField(choices=Origin, default=Origin.FILE)
    author = models.CharField()
    # The id outlives the user, and stays the same when they are renamed or use a token.
    author_user_id = models.BigIntegerField(null=True)
    # What its author tells the reviewer.
    note = models.TextField(blank=True)
    source_incident = models.ForeignKey(
        Incident, models.SET_NULL, null=True, related_name="runbook_drafts"
    )
    # The name of the knowledge base's document that it restates.
    document = models.TextField(blank=True)
    created_at = models.DateTimeField()
    # The last change of its status. The audit log has them all.
    reviewed_by = models.CharField(blank=True)
    reviewed_at = models.DateTimeField(null=True)
    review_note = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["runbook", "number"], name="runbook_version_once"),
            models.UniqueConstraint(
                fields=["runbook"], condition=Q(status="active"), name="runbook_one_active_version"
            ),
        ]
        triggers = [
            pgtrigger.ReadOnly(
                name="immutable", fields=["runbook", "body", "number", "author", "author_user_id"]
            )
        ]

    def __str__(self) -> str:
        return f"{self.runbook} v{self.number}"

    @cached_property
    def definition(self) -> Definition:
        """Raises RefusedError if it is no longer valid, as when an action's plug-in is removed."""
        try:
            return Definition.model_validate(self.body)
        except ValidationError as error:
            about = {"version": self, "problem": describe(error)}
            message = _("%(version)s is no longer valid, and matches nothing: %(problem)s")
            raise RefusedError(message % about) from None

    @cached_property
    def problem(self) -> str:
        """Why it has no `definition`; empty if it has one."""
        try:
            self.definition  # noqa: B018
        except RefusedError as error:
            return str(error)
        return ""

    def as_yaml(self) -> str:
        return yamlfile.dump(self.body) if self.problem else self.definition.as_yaml()

    @property
    def reference(self) -> str:
        return f"runbook {self}"

    @property
    def is_open(self) -> bool:
        return self.status in self.OPEN

    @property
    def from_library(self) -> bool:
        return self.origin == self.Origin.LIBRARY

    @transition(status, list(OPEN), Status.ACTIVE)
    def approve(self) -> None: ...

    @transition(status, Status.DRAFT, Status.CHANGES_REQUESTED)
    def request_changes(self) -> None: ...

    @transition(status, list(OPEN), Status.REJECTED)
    def reject(self) -> None: ...

    @transition(status, list(OPEN), Status.REPLACED)
    def replace(self) -> None: ...

    @transition(status, Status.ACTIVE, Status.RETIRED)
    def retire(self) -> None: ...

    @transition(status, Status.RETIRED, Status.ACTIVE)
    def restore(self) -> None: ...


class RunbookMatch(models.Model):
    """The version that made a diagnosis."""

    diagnosis = models.OneToOneField(
        Diagnosis, models.CASCADE, primary_key=True, related_name="runbook_match"
    )
    version = models.ForeignKey(RunbookVersion, models.PROTECT, related_name="matches")

    class Meta:
        verbose_name_plural = "runbook matches"

    def __str__(self) -> str:
        return self.version.reference


class RunbookPlan(models.Model):
    """The version whose fix a plan is, also where a person or the agent has adopted that fix."""

    plan = models.OneToOneField(Plan, models.CASCADE, primary_key=True, related_name="runbook_plan")
    version = models.ForeignKey(RunbookVersion, models.PROTECT, related_name="plans")

    def __str__(self) -> str:
        return self.version.reference


class RunbookFlag(models.Model):
    """Until it is cleared, the runbook never runs unattended, whatever the allow-list says."""

    runbook = models.ForeignKey(Runbook, models.CASCADE, related_name="flags")
    reason = models.TextField()
    at = models.DateTimeField()
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="+")
    cleared_at = models.DateTimeField(null=True)
    cleared_by = models.CharField(blank=True)

    def __str__(self) -> str:
        return f"{self.runbook}: {self.reason}"
