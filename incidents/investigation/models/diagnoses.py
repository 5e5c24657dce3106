"""What the ranker, the look and the tiers concluded."""

from typing import Self

from django.conf import settings
from django.db import models
from django.db.models import Exists, OuterRef
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from incidents.catalog.fields import ResourceFields
from incidents.evidence.models import CheckResult, Evidence
from incidents.investigation.models.agent import AgentRun
from incidents.models import Incident


class Suspect(models.Model):
    """One line of an incident's latest ranking."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="suspects")
    rank = models.PositiveSmallIntegerField()
    component = models.TextField()
    score = models.FloatField()
    reason = models.TextField()
    # True only for the first, and only if it is clearly ahead. Otherwise the ranker is not sure.
    stands_out = models.BooleanField(default=False)
    evidence = models.ForeignKey(Evidence, models.SET_NULL, null=True, related_name="+")

    class Meta:
        ordering = ["rank"]

    def __str__(self) -> str:
        return f"{self.component}: {self.reason}"


# For those that only tell of a look, whose sight is by far the most of it.
WITHOUT_SIGHT = (
    "SELECT id, incident_id, at, component, failure_mode, confirmed, account "
    "FROM investigation_look"
)


class Look(models.Model):
    """What the signs showed at one time. The latest is the one that people see."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="looks")
    at = models.DateTimeField()
    # Of the finding that explains the incident, if one does.
    component = models.TextField(blank=True)
    failure_mode = models.TextField(blank=True)
    confirmed = models.BooleanField(default=False)
    checks = models.ManyToManyField(CheckResult, related_name="+")
    # A `look.telling.Account`, and the `look.explanation.Sight` from which it can be made again.
    account = models.JSONField()
    sight = models.JSONField()

    def __str__(self) -> str:
        return self.account["summary"]


class DiagnosisQuerySet(models.QuerySet["Diagnosis"]):
    """A diagnosis is never edited: an incident's current one is the last that was stored."""

    def current(self) -> "Diagnosis | None":
        return self.order_by("pk").last()

    def only_current(self) -> Self:
        later = self.model.objects.filter(incident=OuterRef("incident"), pk__gt=OuterRef("pk"))
        return self.filter(~Exists(later))


class Diagnosis(ResourceFields):
    """What one investigation concluded. Its resource is the one that it blames."""

    class Source(models.TextChoices):
        LOOK = "look", gettext_lazy("Look")
        RUNBOOK = "runbook", gettext_lazy("Runbook")
        SIMILAR = "similar", gettext_lazy("Similar incident")
        AGENT = "agent", gettext_lazy("Agent")
        RANKER = "ranker", gettext_lazy("Ranker")
        PERSON = "person", gettext_lazy("Person")

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="diagnoses")
    created_at = models.DateTimeField()
    source = models.CharField(choices=Source)
    # None where a person named the cause.
    tier = models.PositiveSmallIntegerField(null=True)
    # False for a best effort, which is shown to a person and never acted on.
    confirmed = models.BooleanField()
    component = models.TextField(blank=True)
    failure_mode = models.TextField(blank=True)
    summary = models.TextField()
    # What a person should do about it. `Backticks` hold a command.
    advice = models.TextField(blank=True, default="", db_default="")
    confidence = models.FloatField()
    # How the confidence came about, and what was ruled out, in sentences.
    reasons = models.JSONField(default=list)
    decisive_checks = models.ManyToManyField(CheckResult, related_name="diagnoses")
    # The labels that fill placeholders in the proposal.
    labels = models.JSONField(default=dict)
    # The fix that its source proposes, as a `remediation.planning.proposals.Proposal`.
    proposal = models.JSONField(null=True, blank=True)
    # Where it came from; for a runbook, see `runbooks.models.RunbookMatch`. The first two have no
    # constraint, so that their numbers outlive retention, as the author's name outlives the user.
    past_incident = models.ForeignKey(
        Incident,
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    agent_run = models.ForeignKey(
        "AgentRun",
        models.DO_NOTHING,
        null=True,
        related_name="+",
        db_constraint=False,
        db_index=False,
    )
    author = models.TextField(blank=True)
    author_user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    facts_version = models.PositiveIntegerField(default=0)

    objects = DiagnosisQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "diagnoses"
        get_latest_by = "id"
        indexes = [
            models.Index(
                fields=["id"],
                include=["incident", "created_at"],
                condition=models.Q(source="runbook", confirmed=True),
                name="diagnosis_runbook_hits",
            )
        ]

    def __str__(self) -> str:
        return self.summary

    @property
    def reference(self) -> str:
        """Where it came from, in words."""
        if self.source == self.Source.LOOK:
            return _("the look")
        if self.past_incident_id:
            return f"incident #{self.past_incident_id}"
        if self.agent_run_id:
            return str(AgentRun(pk=self.agent_run_id))
        return self.author or str(getattr(self, "runbook_match", ""))
