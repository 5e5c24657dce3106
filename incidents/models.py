from collections.abc import Collection
from datetime import timedelta
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef, Q
from django.utils.translation import gettext_lazy as _
from django_fsm import FSMField, FSMModelMixin, transition

from aiops.core import clock
from aiops.core.models import SiteSettings
from aiops.core.roles import Actor
from incidents.catalog.fields import ResourceFields
from incidents.catalog.models import Team
from incidents.states import WORKING, Event, Severity, Status, read_status

_NOT_ACTING = [Status.TRIAGING, Status.INVESTIGATING, Status.RCA_READY, Status.ESCALATED]


class LifecycleSettings(SiteSettings):
    diagnosis_deadline = models.DurationField(
        default=timedelta(minutes=15),
        help_text="From detection until a person is paged, unless a fix is under way or proposed.",
    )
    remediation_deadline = models.DurationField(default=timedelta(minutes=20))
    verification_deadline = models.DurationField(default=timedelta(minutes=30))
    pullback_window = models.DurationField(
        "relapse window",
        default=timedelta(hours=1),
        help_text="A relapse within this time reopens the incident.",
    )
    max_pullbacks = models.PositiveSmallIntegerField(
        "max relapses", default=3, help_text="The relapse after this many escalates."
    )

    class Meta:
        verbose_name = verbose_name_plural = "lifecycle settings"


class StatusField(FSMField):
    def from_db_value(self, value: str | None, *_: Any) -> Status | None:
        return None if value is None else read_status(value)


class IncidentQuerySet(models.QuerySet["Incident"]):
    def open(self) -> Self:
        return self.exclude(status=Status.RESOLVED)

    def visible_to(self, actor: Actor) -> Self:
        if actor.team_ids is None:
            return self
        reached = Incident.affected_teams.through.objects.filter(
            incident=OuterRef("pk"), team__in=actor.team_ids
        )
        return self.filter(Q(team__in=actor.team_ids) | Exists(reached))

    def ids_of_teams(self, team_ids: Collection[int]) -> models.QuerySet[Any, Any]:
        """What `visible_to` lets through, to join other rows to: PostgreSQL can size this form."""
        reached = Incident.affected_teams.through.objects.filter(team__in=team_ids)
        owned = self.filter(team__in=team_ids)
        return owned.values("pk").union(reached.values("incident"), all=True)


class Incident(FSMModelMixin, ResourceFields):
    """The unit of work. Its status changes only through `incidents.lifecycle`.

    Its resource is the one that triage suspects most.
    """

    class Origin(models.TextChoices):
        ALERT = "alert", _("Alert")
        MANUAL = "manual", _("Manual")
        INSPECTION = "inspection", _("Inspection")
        IMPORT = "import", _("Import")

    title = models.TextField()
    description = models.TextField(blank=True)
    origin = models.CharField(choices=Origin, default=Origin.ALERT)
    # The id that an imported incident had in its old system.
    external_id = models.TextField(blank=True)
    severity = models.CharField(choices=Severity, default=Severity.WARNING)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True, related_name="+")
    affected_teams = models.ManyToManyField(Team, blank=True, related_name="+")
    # Those that a person has paged. They stay among the affected, whatever the alerts say.
    called_teams = models.ManyToManyField(Team, blank=True, related_name="+")
    impact = models.FloatField(default=0)
    # What triage found, as an `incidents.context.IncidentContext`.
    context = models.JSONField(default=dict, blank=True)
    # The deepest tier of the latest investigation.
    tier = models.PositiveSmallIntegerField(null=True, blank=True)

    status: Any = StatusField(choices=Status.choices, default=Status.DETECTED, protected=True)
    status_since = models.DateTimeField()
    last_event = models.CharField(choices=Event, blank=True)
    # Why the last transition happened, in a sentence.
    status_reason = models.TextField(blank=True)
    # Counts transitions. Work that started under an older number has been overtaken.
    version = models.PositiveIntegerField(default=0)
    deadline_at = models.DateTimeField(null=True, blank=True)
    relapses = models.PositiveSmallIntegerField(default=0)
    # A failed action or undo may have left damage, so only a person can close the incident.
    needs_person = models.BooleanField(default=False)
    held_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    # Who looks after it. Unlike holding it, this leaves the automation running.
    assignee = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, blank=True, related_name="+"
    )
    # When the acknowledgement lapses.
    snoozed_until = models.DateTimeField(null=True, blank=True)
    acknowledged_at = models.DateTimeField(null=True, blank=True)
    acknowledged_by = models.CharField(blank=True)
    # Another team was paged after the acknowledgement, which stands, and has yet to answer.
    paged_since_acknowledged = models.BooleanField(default=False, db_default=False)
    # The key of the cause that the look traced it to. Incidents with the same one are merged.
    cause_key = models.TextField(blank=True, default="", db_default="")

    created_at = models.DateTimeField()
    resolved_at = models.DateTimeField(null=True, blank=True)
    merged_into = models.ForeignKey(
        "self", models.PROTECT, null=True, blank=True, related_name="absorbed"
    )
    # The earlier incident of the same fault, where it came back after the relapse window.
    previous = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="recurrences"
    )

    objects = IncidentQuerySet.as_manager()

    wait_ends = "deadline_at", "snoozed_until"

    class Meta:
        indexes = [
            models.Index(fields=["status", "-id"], name="incident_by_status"),
            models.Index(fields=["created_at"], name="incident_by_start"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["external_id"], condition=~Q(external_id=""), name="incident_imported_once"
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk} {self.title}"

    def get_absolute_url(self) -> str:
        return f"/incidents/{self.pk}/"

    @property
    def awaits_acknowledgement(self) -> bool:
        return self.acknowledged_at is None or self.paged_since_acknowledged

    @property
    def is_snoozed(self) -> bool:
        return self.snoozed_until is not None and self.snoozed_until > clock.now()

    def refresh_from_db(self, *args: Any, **kwargs: Any) -> None:
        super().refresh_from_db(*args, **kwargs)
        # The mixin leaves the protected field as it was, beside fields that have moved on.
        if not kwargs.get("fields"):
            self.__dict__["status"] = Incident.objects.values_list("status").get(pk=self.pk)[0]

    @transition(status, Status.DETECTED, Status.TRIAGING)
    def preprocess_start(self) -> None: ...

    @transition(status, Status.TRIAGING, Status.INVESTIGATING)
    def preprocess_done(self) -> None: ...

    @transition(status, Status.INVESTIGATING, Status.RCA_READY)
    def rca_confirmed(self) -> None: ...

    @transition(status, Status.INVESTIGATING, Status.ESCALATED)
    def rca_insufficient(self) -> None: ...

    @transition(
        status, [Status.INVESTIGATING, Status.RCA_READY, Status.RESOLVED], Status.INVESTIGATING
    )
    def new_alert_merged(self) -> None: ...

    @transition(status, Status.RCA_READY, Status.REMEDIATING)
    def autonomy_auto(self) -> None: ...

    @transition(status, Status.RCA_READY, Status.REMEDIATING)
    def autonomy_approval(self) -> None: ...

    @transition(status, Status.RCA_READY, Status.ESCALATED)
    def autonomy_denied(self) -> None: ...

    @transition(status, Status.RCA_READY, Status.ESCALATED)
    def autonomy_handoff(self) -> None: ...

    @transition(status, Status.REMEDIATING, Status.VERIFYING)
    def execution_done(self) -> None: ...

    @transition(status, Status.REMEDIATING, Status.ESCALATED)
    def execution_failed(self) -> None: ...

    @transition(status, Status.VERIFYING, Status.RESOLVED)
    def verify_passed(self) -> None: ...

    @transition(status, Status.VERIFYING, Status.ESCALATED)
    def verify_failed(self) -> None: ...

    @transition(status, Status.RESOLVED, Status.ESCALATED)
    def pullback_exhausted(self) -> None: ...

    @transition(status, Status.ESCALATED, Status.RESOLVED)
    def human_resolved(self) -> None: ...

    @transition(status, WORKING, Status.ESCALATED)
    def timed_out(self) -> None: ...

    @transition(status, WORKING, Status.ESCALATED)
    def human_took_over(self) -> None: ...

    @transition(status, _NOT_ACTING, Status.RESOLVED)
    def alerts_cleared(self) -> None: ...

    @transition(status, _NOT_ACTING, Status.RESOLVED)
    def merged_away(self) -> None: ...

    @transition(status, Status.RCA_READY, Status.INVESTIGATING)
    def rca_rejected(self) -> None: ...

    @transition(status, Status.REMEDIATING, Status.RCA_READY)
    def plan_outdated(self) -> None: ...

    @transition(status, Status.ESCALATED, Status.INVESTIGATING)
    def human_retried(self) -> None: ...

    @transition(status, Status.ESCALATED, Status.RCA_READY)
    def human_diagnosed(self) -> None: ...

    @transition(status, Status.ESCALATED, Status.VERIFYING)
    def human_fixed(self) -> None: ...

    @transition(status, Status.RESOLVED, Status.ESCALATED)
    def human_reopened(self) -> None: ...
