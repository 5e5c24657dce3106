from django.db import models

from incidents.catalog.models import ResourceFields
from incidents.evidence.models import CheckResult
from incidents.models import Incident


class Diagnosis(ResourceFields):
    """What one investigation concluded. Its resource is the one that it blames."""

    class Source(models.TextChoices):
        RUNBOOK = "runbook"
        SIMILAR = "similar", "Similar incident"
        AGENT = "agent"
        RANKER = "ranker"
        PERSON = "person"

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
    confidence = models.FloatField()
    # How the confidence came about, and what was ruled out, in sentences.
    reasons = models.JSONField(default=list)
    decisive_checks = models.ManyToManyField(CheckResult, related_name="diagnoses")
    # The labels that fill placeholders in the proposal.
    labels = models.JSONField(default=dict)
    # The fix that its source proposes, as a `remediation.proposals.Proposal`.
    proposal = models.JSONField(null=True, blank=True)
    # Names the runbook version, past incident, agent run or person that it came from.
    reference = models.TextField(blank=True)
    facts_version = models.PositiveIntegerField(default=0)

    class Meta:
        verbose_name_plural = "diagnoses"
        get_latest_by = "id"

    def __str__(self) -> str:
        return self.summary
