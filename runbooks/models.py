from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import pgtrigger
import pydantic
from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _
from django_fsm import FSMField, FSMModelMixin, transition

from aiops.core import yamlfile
from aiops.core.bulk import Query, Reading, Rows, Values
from aiops.core.errors import RefusedError, describe
from incidents.catalog.models import Target
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from remediation.models import Plan
from runbooks.schema import Definition


class RunbookQuerySet(models.QuerySet["Runbook"]):
    def written(self) -> Self:
        return self.filter(Exists(RunbookVersion.objects.filter(runbook=OuterRef("pk"))))

    def named(self, name: str) -> "Runbook | None":
        """The one that has this name or, failing that, had it before it was renamed."""
        once = self.filter(versions__body__name=name, versions__status__in=RunbookVersion.APPROVED)
        return self.filter(name=name).first() or once.order_by("-versions__status_at").first()


class Runbook(models.Model):
    """One with no version is only a name that the allow-list has, ahead of the runbook itself."""

    # That of the version which became active last.
    name = models.CharField(max_length=200, unique=True)
    # Which version is active, or that none is, was last decided in a review and not by a file.
    settled_in_review = models.BooleanField(default=False, editable=False)
    # The last file that spoke of it said to delete it.
    deleted_by_file = models.BooleanField(default=False, editable=False)

    objects = RunbookQuerySet.as_manager()
    is_configuration = True

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def flag_reason(self) -> str:
        """While it is flagged, its fix never runs unattended."""
        return self.flags.filter(cleared_at=None).values_list("reason", flat=True).last() or ""

    @staticmethod
    def standing_queries() -> list[Query]:
        """For the policy, which reads them anew each time. They take the `runbook`'s id."""
        return [_RAISED, _ALLOWED]

    def is_flagged_in(self, reading: Reading) -> bool:
        return bool(reading.values(_RAISED))

    def is_allowed_on(self, targets: Sequence[Target], reading: Reading) -> bool:
        return any(all(map(entry.covers, targets)) for entry in reading.rows(_ALLOWED))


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
    APPROVED = (Status.ACTIVE, Status.RETIRED)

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
    edited_from = models.ForeignKey("self", models.SET_NULL, null=True, related_name="edits")
    created_at = models.DateTimeField()
    # The verdict of its review: approved, sent back or rejected.
    reviewed_by = models.CharField(blank=True)
    reviewed_at = models.DateTimeField(null=True)
    review_note = models.TextField(blank=True)
    # The last change of its status, which may be that verdict. The audit log has them all.
    status_by = models.CharField(blank=True, db_default="", default="")
    status_at = models.DateTimeField(null=True)
    status_note = models.TextField(blank=True, db_default="", default="")

    is_configuration = True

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
        except pydantic.ValidationError as error:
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
    def new_name(self) -> str:
        """What the runbook is called once this version is active, if that is not its name now."""
        return "" if self.body["name"] == self.runbook.name else self.body["name"]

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


class RunbookProposal(models.Model):
    """The version whose fix a diagnosis proposes, whoever made that diagnosis."""

    diagnosis = models.OneToOneField(
        Diagnosis, models.CASCADE, primary_key=True, related_name="runbook_proposal"
    )
    version = models.ForeignKey(RunbookVersion, models.PROTECT, related_name="proposals")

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


class AllowedRunbook(models.Model):
    """The allow-list: the only runbooks that may ever run without a person."""

    runbook = models.OneToOneField(Runbook, models.PROTECT, related_name="allowed")
    # Names, so that deleting the last of them cannot widen the entry to every target.
    targets = models.JSONField(
        default=list, blank=True, help_text='Names of targets, as ["cart"]. Empty means any.'
    )
    # Else a write connection for a namespace would widen each entry without anyone saying so.
    include_discovered = models.BooleanField(
        default=False,
        db_default=False,
        help_text="Whether “any” also means the targets that discovery makes in a cluster.",
    )

    class Meta:
        # Sealed audit entries name it by this label.
        app_label = "remediation"
        ordering = ["runbook__name"]

    def __str__(self) -> str:
        return self.runbook.name

    def clean(self) -> None:
        self.targets = self.targets or []
        if not isinstance(self.targets, list):
            raise ValidationError({"targets": _('Give a list of names, as ["cart", "checkout"].')})
        known = list(Target.objects.values_list("name", flat=True))
        if missing := [str(name) for name in self.targets if name not in known]:
            raise ValidationError(
                {
                    "targets": _("No target is registered as %(missing)s.")
                    % {"missing": ", ".join(missing)}
                }
            )

    def covers(self, target: Target) -> bool:
        if self.targets:
            return target.name in self.targets
        return self.include_discovered or not target.discovered


_RAISED = Values(
    "SELECT id FROM runbooks_runbookflag WHERE runbook_id = %(runbook)s AND cleared_at IS NULL"
)
_ALLOWED = Rows.where(AllowedRunbook, "runbook_id = %(runbook)s")


class LiveTrial(models.Model):
    """The editor has asked a worker to try some checks. It ends in a result, or in a problem."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    body = models.JSONField()
    asked_at = models.DateTimeField()
    # How many probes have answered. None while it waits for a worker.
    readings = models.PositiveIntegerField(null=True)
    result = models.JSONField(null=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"#{self.incident_id}"
