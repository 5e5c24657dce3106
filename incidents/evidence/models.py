from django.conf import settings
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.utils.translation import gettext_lazy as _

from aiops.core.language import captioned, term
from incidents.models import Incident


class Evidence(models.Model):
    """What one run of one probe saw. It is never changed, so any claim on it can be replayed."""

    class Shape(models.TextChoices):
        # data: {"series": [{"label": str, "points": [[unix seconds, number or null], ...]}]}
        CHART = "chart", _("Chart")
        # data: {"columns": [str, ...], "rows": [[cell, ...], ...]}
        TABLE = "table", _("Table")
        # data: {"lines": [str, ...]}
        LOG = "log", _("Log")
        # data: a table of `traces.waterfall.Row`, with "trace_id" and "url"
        TRACE = "trace", _("Trace")

    # None for a scheduled inspection that found nothing wrong.
    incident = models.ForeignKey(Incident, models.CASCADE, null=True, related_name="evidence")
    at = models.DateTimeField()
    probe = models.CharField()
    args = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    # Which independent kind of evidence this is: see `probes.base.Signal`.
    signal = models.CharField()
    # The service or machine that the reading is about, where the probe can tell.
    component = models.TextField(blank=True)
    # The name of the registered target that was read, if one was.
    target = models.CharField(blank=True)
    # Who or what ran the probe.
    asked_by = models.CharField()
    query = models.TextField(blank=True)
    summary = models.TextField(blank=True)
    # The named figures and words that a check can compare.
    values = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    shape = models.CharField(choices=Shape, default=Shape.TABLE)
    data = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    # Why the probe could not read, if it could not.
    error = models.TextField(blank=True)

    class Meta:
        verbose_name_plural = "evidence"

    def __str__(self) -> str:
        return f"{self.probe}: {self.error or self.summary}"


class ProbeRun(models.Model):
    """A probe that a person has asked a worker for. It ends in evidence, or in a problem."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="probe_runs")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    probe = models.CharField()
    args = models.JSONField(default=dict, encoder=DjangoJSONEncoder)
    asked_at = models.DateTimeField()
    started_at = models.DateTimeField(null=True)
    evidence = models.ForeignKey(Evidence, models.CASCADE, null=True, related_name="+")
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.probe

    @property
    def stage(self) -> str:
        return "refused" if self.problem else "reading" if self.started_at else "waiting"


class Outcome(models.TextChoices):
    HOLDS = "holds", _("Holds")
    FAILS = "fails", _("Fails")
    UNKNOWN = "unknown", _("Unknown")


class CheckResult(models.Model):
    evidence = models.ForeignKey(Evidence, models.CASCADE, related_name="checks")
    # The `checks.Check`, with its placeholders still in it, so that it can be run elsewhere.
    definition = models.JSONField()
    outcome = models.CharField(choices=Outcome)
    explanation = models.TextField()
    pinned_by = models.CharField(blank=True)

    def __str__(self) -> str:
        return captioned(term(Outcome(self.outcome)), self.explanation)
