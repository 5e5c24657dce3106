"""The agent's runs, its hypotheses, and its talk with people."""

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from incidents.evidence.models import CheckResult, Evidence
from incidents.models import Incident


class AgentRun(models.Model):
    """Its state changes only through `incidents.investigation.runs`."""

    class State(models.TextChoices):
        IDLE = "idle", gettext_lazy("Idle")
        THINKING = "thinking", gettext_lazy("Thinking")
        TOOL_CALLING = "tool_calling", gettext_lazy("Running probes")
        WAITING_USER = "waiting_user", gettext_lazy("Waiting for an answer")
        RESPONDING = "responding", gettext_lazy("Responding")
        ERROR = "error", gettext_lazy("Error")

    class Outcome(models.TextChoices):
        CONFIRMED = "confirmed", gettext_lazy("Confirmed")
        BEST_EFFORT = "best_effort", gettext_lazy("Best effort")
        ANSWERED = "answered", gettext_lazy("Answered")
        FAILED = "failed", gettext_lazy("Failed")
        CANCELLED = "cancelled", gettext_lazy("Cancelled")

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="agent_runs")
    # The version that it investigates. None for the one run that answers follow-up questions.
    incident_version = models.PositiveIntegerField(null=True)
    state = models.CharField(choices=State, default=State.IDLE)
    # Counts changes of state. A worker that read an older number has been overtaken.
    step = models.PositiveIntegerField(default=0)
    # Empty while the run goes on.
    outcome = models.CharField(choices=Outcome, blank=True)
    # Why it ended, in a sentence.
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField()
    # When its time is up or, while it waits for an answer, when it goes on without one.
    deadline_at = models.DateTimeField(null=True)
    rounds = models.PositiveSmallIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    # What earlier tiers found, and the knowledge retrieved, as the model is shown them.
    briefing = models.JSONField(default=dict)
    # What is left to do of the model's latest reply, so that a crash does not lose it.
    reply = models.JSONField(default=dict)
    # What the model has been shown of each piece of evidence, by its id.
    excerpts = models.JSONField(default=dict)
    # What was wrong with the latest reply, for the model to mend.
    objections = models.JSONField(default=list)

    wait_ends = ("deadline_at",)

    class Meta:
        get_latest_by = "id"
        constraints = [
            models.UniqueConstraint(
                fields=["incident", "incident_version"],
                nulls_distinct=False,
                name="agent_run_once_per_version",
            )
        ]

    def __str__(self) -> str:
        return f"Agent run {self.pk}"

    @property
    def active(self) -> bool:
        return self.state not in (self.State.IDLE, self.State.ERROR)


class Hypothesis(models.Model):
    class Status(models.TextChoices):
        INVESTIGATING = "investigating", gettext_lazy("Investigating")
        CONFIRMED = "confirmed", gettext_lazy("Confirmed")
        REFUTED = "refuted", gettext_lazy("Refuted")
        INSUFFICIENT_EVIDENCE = "insufficient_evidence", gettext_lazy("Insufficient evidence")
        BEST_EFFORT = "best_effort", gettext_lazy("Best effort")

    run = models.ForeignKey(AgentRun, models.CASCADE, related_name="hypotheses")
    number = models.PositiveSmallIntegerField()
    description = models.TextField()
    component = models.TextField()
    fault_domain = models.CharField()
    failure_mode = models.TextField()
    evidence_needed = models.TextField()
    prior = models.FloatField()
    status = models.CharField(choices=Status, default=Status.INVESTIGATING)
    # The model's words for its latest verdict.
    verdict = models.TextField(blank=True)
    model_figure = models.FloatField(null=True)
    # Computed from `checks`.
    confidence = models.FloatField(default=0)
    checks = models.ManyToManyField(CheckResult, related_name="hypotheses")
    # The `Passage.citation` of each piece of knowledge that the verdict rests on.
    citations = models.JSONField(default=list)

    class Meta:
        ordering = ["number"]
        verbose_name_plural = "hypotheses"
        constraints = [models.UniqueConstraint(fields=["run", "number"], name="hypothesis_number")]

    def __str__(self) -> str:
        return self.description


class Question(models.Model):
    """The agent's to a responder, or a responder's to the agent."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="questions")
    run = models.ForeignKey(AgentRun, models.CASCADE, related_name="questions")
    from_agent = models.BooleanField()
    asked_by = models.CharField()
    asked_at = models.DateTimeField()
    text = models.TextField()
    # Empty in a closed question that got no answer.
    answer = models.TextField(blank=True)
    answered_by = models.CharField(blank=True)
    # None while it is open.
    closed_at = models.DateTimeField(null=True)
    # The teams of the person who asked or answered, if they are confined: so is the agent then.
    confined_to = ArrayField(models.BigIntegerField(), null=True, blank=True)
    # What the agent's answer rests on.
    evidence = models.ManyToManyField(Evidence, related_name="+")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.text


class ChatQuestion(models.Model):
    """A message to the bot in Feishu or Slack, kept so that it gets one reply."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="+")
    # The chat's ids of the message, and of the first one in its thread.
    reference = models.CharField()
    thread = models.CharField()
    language = models.CharField(blank=True)
    asked_at = models.DateTimeField()
    # It has either of these two.
    question = models.OneToOneField(Question, models.CASCADE, null=True, related_name="+")
    refusal = models.TextField(blank=True)
    tries = models.PositiveSmallIntegerField(default=0)
    # When the reply was sent, or given up.
    done_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["connection", "reference"], name="chat_question_once")
        ]

    def __str__(self) -> str:
        return self.reference
