from datetime import timedelta

from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from aiops.core.models import SiteSettings
from incidents.catalog.fields import ResourceFields
from incidents.catalog.models import Service
from incidents.evidence.models import CheckResult, Evidence
from incidents.models import Incident

_POSITIVE = [MinValueValidator(1)]
_A_SECOND_OR_MORE = [MinValueValidator(timedelta(seconds=1))]
_MOST_RANKER_POINTS = 1000


class InvestigationSettings(SiteSettings):
    ranker_history = models.DurationField(
        default=timedelta(hours=1), help_text="How much of the time before the alert is normal."
    )
    ranker_step = models.DurationField(
        default=timedelta(seconds=30),
        validators=_A_SECOND_OR_MORE,
        help_text="Rates are taken over four steps, which must hold at least two scrapes.",
    )
    max_rounds = models.PositiveSmallIntegerField(default=7, validators=_POSITIVE)
    max_tokens = models.PositiveIntegerField(
        default=60_000, validators=_POSITIVE, help_text="For one run of the agent."
    )
    max_time = models.DurationField(
        default=timedelta(minutes=5),
        validators=_A_SECOND_OR_MORE,
        help_text="For one run of the agent, not counting waits for a person.",
    )
    probe_timeout = models.DurationField(
        default=timedelta(seconds=60),
        validators=_A_SECOND_OR_MORE,
        help_text="For all the probes of one round.",
    )
    answer_timeout = models.DurationField(
        default=timedelta(minutes=3), help_text="How long the agent's question waits for a person."
    )

    class Meta:
        verbose_name = verbose_name_plural = "investigation settings"

    def clean(self) -> None:
        step, history = self.ranker_step, self.ranker_history
        if step and history is not None and not 10 <= history / step <= _MOST_RANKER_POINTS:
            raise ValidationError(
                {
                    "ranker_history": _("It must be 10 to %(most_ranker_points)s steps long.")
                    % {"most_ranker_points": _MOST_RANKER_POINTS}
                }
            )


class ModelLimits(SiteSettings):
    """For all workers and both models together."""

    requests_per_minute = models.PositiveIntegerField(default=60, validators=_POSITIVE)
    tokens_per_minute = models.PositiveIntegerField(default=200_000, validators=_POSITIVE)
    tokens_per_day = models.PositiveIntegerField(
        default=5_000_000, help_text="Counted from midnight UTC. 0 turns all model calls off."
    )
    call_deadline = models.DurationField(
        default=timedelta(minutes=2),
        validators=_A_SECOND_OR_MORE,
        help_text="For one answer, with all its waits and retries.",
    )
    retries = models.PositiveSmallIntegerField(
        default=3, help_text="After a rate limit, a server error or a lost connection."
    )

    class Meta:
        verbose_name = verbose_name_plural = "model limits"


class RankerQuery(models.Model):
    name = models.SlugField(max_length=100, unique=True)
    metric = models.SlugField(
        help_text="Its words say what is harmful, as in latency_p99, error_ratio or queue_depth. "
        "The name of a default query replaces that query."
    )
    query = models.TextField(help_text="PromQL. ${window} stands for the range of a rate.")
    service = models.ForeignKey(
        Service,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="The one service that the query is about. If empty, the labels of each series "
        "name its service.",
    )

    class Meta:
        ordering = ["name"]
        verbose_name_plural = "ranker queries"

    def __str__(self) -> str:
        return self.name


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

    def current_of_each(self) -> list["Diagnosis"]:
        return list(self.order_by("incident_id", "-pk").distinct("incident_id"))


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


class Exchange(models.Model):
    """One request to a model, as it was sent, and what came back."""

    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="exchanges")
    at = models.DateTimeField(db_index=True)
    purpose = models.CharField()
    model = models.CharField()
    request = models.JSONField()
    response = models.JSONField(null=True)
    error = models.TextField(blank=True)
    # Until the reply is in, these are estimates that hold its place under the limits.
    input_tokens = models.PositiveIntegerField()
    output_tokens = models.PositiveIntegerField()
    # In the currency of the connection's prices.
    cost = models.DecimalField(max_digits=14, decimal_places=6, default=0)
    # None while the request is under way, or if its worker died.
    seconds = models.FloatField(null=True)

    def __str__(self) -> str:
        return f"{self.purpose} ({self.model})"
