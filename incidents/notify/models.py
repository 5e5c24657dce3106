from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from aiops.core.language import LANGUAGES, captioned
from aiops.core.models import HasSecrets, SiteSettings
from incidents.catalog.models import Team
from incidents.models import Incident
from incidents.oncall.models import Schedule
from incidents.states import Severity

CHAT_KINDS = ["feishu", "slack"]


class PagingSettings(SiteSettings):
    chronic_occurrences = models.PositiveSmallIntegerField(
        default=3,
        validators=[MinValueValidator(2)],
        help_text="A fault that clears by itself is chronic when it comes this often.",
    )
    chronic_window = models.DurationField(
        default=timedelta(hours=24), help_text="The time in which those occurrences are counted."
    )
    chronic_review_after = models.DurationField(
        default=timedelta(days=7), help_text="How long a chronic fault stays a known issue."
    )
    chronic_longest = models.DurationField(
        default=timedelta(hours=1), help_text="A chronic fault that fires for longer has worsened."
    )
    personal_hosts = models.CharField(
        default="ntfy.sh api.day.app",
        db_default="ntfy.sh api.day.app",
        blank=True,
        help_text="The servers, as host or host:port with spaces between, that people may name in "
        "the channels that they add themselves.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "paging settings"


class ChannelQuerySet(models.QuerySet["Channel"]):
    def in_service(self) -> Self:
        """Nothing is sent to somebody who has been deactivated."""
        return self.exclude(user__is_active=False)


class Channel(HasSecrets):
    """A place that pages are sent to."""

    class Kind(models.TextChoices):
        APPRISE = (
            "apprise",
            gettext_lazy("Apprise: email, DingTalk, WeCom, Telegram, Teams and others"),
        )
        PAGERDUTY = "pagerduty", "PagerDuty"
        WEBHOOK = "webhook", gettext_lazy("Signed webhook")
        CHAT = "chat", gettext_lazy("Feishu or Slack card")
        SMS = "sms", gettext_lazy("Text message through Twilio")
        VOICE = "voice", gettext_lazy("Call through Twilio")
        HEARTBEAT = "heartbeat", gettext_lazy("Outgoing heartbeat (takes no pages)")

    # What a kind needs is known to its transport, which lies above the models.
    validators: ClassVar[list[Callable[["Channel"], None]]] = []

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField(choices=Kind)
    connection = models.ForeignKey(
        Connection,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        limit_choices_to={"kind__in": [*CHAT_KINDS, "twilio"]},
        help_text="The Feishu or Slack app that sends a card, or the Twilio account.",
    )
    address = models.CharField(
        max_length=500,
        blank=True,
        help_text="For a card: the id of the chat. For a call or a text message: the number. For "
        "PagerDuty: the base address, if it is not https://events.pagerduty.com.",
    )
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="channels",
        help_text="Whose own channel it is. It rings when that person is paged.",
    )
    after = models.DurationField(
        null=True,
        blank=True,
        validators=[MinValueValidator(timedelta(0)), MaxValueValidator(timedelta(days=1))],
        help_text="How long the person has to acknowledge before this channel rings too.",
    )
    language = models.CharField(
        choices=LANGUAGES, blank=True, help_text="Of its cards. Without one, the site's."
    )
    last_sent_at = models.DateTimeField(null=True, editable=False)
    failing_since = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    # The other side asked for a pause.
    paused_until = models.DateTimeField(null=True, editable=False)

    objects = ChannelQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        for validate in self.validators if self.kind in self.Kind.values else ():
            validate(self)

    @property
    def delay(self) -> timedelta:
        return self.after or timedelta(0)


class Route(models.Model):
    """Who is paged for one team's incidents, from one severity up."""

    name = models.SlugField(max_length=100, unique=True)
    team = models.ForeignKey(
        Team,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="+",
        help_text="Without a team, this is the fallback.",
    )
    min_severity = models.CharField("least severity", choices=Severity, default=Severity.CRITICAL)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                fields=["team", "min_severity"],
                nulls_distinct=False,
                name="route_once_per_team_and_severity",
                violation_error_message=gettext_lazy("Another route has this team and severity."),
            )
        ]

    def __str__(self) -> str:
        return self.name


class LevelQuerySet(models.QuerySet["Level"]):
    def in_use(self) -> Self:
        """Those that name a channel, a person or a schedule."""
        return self.exclude(channels=None, users=None, schedules=None)


class Level(models.Model):
    WHOM = ("schedules", "users", "channels")

    route = models.ForeignKey(Route, models.CASCADE, related_name="levels")
    number = models.PositiveSmallIntegerField(default=1, validators=[MinValueValidator(1)])
    channels = models.ManyToManyField(
        Channel, blank=True, related_name="levels", limit_choices_to=~Q(kind=Channel.Kind.HEARTBEAT)
    )
    users = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="levels")
    schedules = models.ManyToManyField(Schedule, blank=True, related_name="levels")
    wait = models.DurationField(
        default=timedelta(minutes=10),
        validators=[MinValueValidator(timedelta(seconds=1))],
        help_text="For an acknowledgement, before the next level is paged.",
    )

    objects = LevelQuerySet.as_manager()

    class Meta:
        ordering = ["route_id", "number"]
        constraints = [
            models.UniqueConstraint(fields=["route", "number"], name="level_once_per_route")
        ]

    def __str__(self) -> str:
        return _("%(route)s, level %(number)s") % {"route": self.route, "number": self.number}

    def names(self) -> list[str]:
        return [str(each) for whom in self.WHOM for each in getattr(self, whom).all()]


class ChatIdentity(models.Model):
    """Says which user a person in a chat is. Their taps have that user's role and teams."""

    connection = models.ForeignKey(
        Connection, models.CASCADE, related_name="+", limit_choices_to={"kind__in": CHAT_KINDS}
    )
    chat_user = models.CharField(
        max_length=100, help_text="Feishu's open_id (ou_…) or Slack's member ID (U…)."
    )
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")

    class Meta:
        verbose_name_plural = "chat identities"
        constraints = [
            models.UniqueConstraint(fields=["connection", "chat_user"], name="chat_identity_once")
        ]

    def __str__(self) -> str:
        return _("%(user)s in %(connection)s") % {"user": self.user, "connection": self.connection}


class Announcement(models.Model):
    """What has been told about an incident since it last opened, so that only news pages."""

    incident = models.OneToOneField(Incident, models.CASCADE, related_name="+")
    relapses = models.PositiveSmallIntegerField(default=0)
    # The worst so far; empty until the incident is first announced.
    severity = models.CharField(choices=Severity, blank=True)
    # The severity of the worst alert that was last seen firing, and the symptoms that have been.
    firing = models.CharField(choices=Severity, blank=True, default="", db_default="")
    symptoms = models.JSONField(default=list, db_default=[])
    # A silence covers some of its alerts. Nothing says when that ends, so it is looked at again.
    silenced = models.BooleanField(default=False, db_default=False)
    # Its first page waits, at most until then, to see whether it is another incident's fault.
    held_until = models.DateTimeField(null=True)
    # The keys of the calls for a person that were made.
    calls = models.JSONField(default=list)
    # How many of the incident's corrections have been dealt with.
    corrections = models.PositiveIntegerField(default=0)
    # Why nobody has been reached, although somebody must be.
    unreached = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["incident"], condition=~Q(unreached=""), name="nobody_reached"),
            models.Index(fields=["incident"], condition=Q(silenced=True), name="paging_silenced"),
        ]

    def __str__(self) -> str:
        return _("Announcement of #%(incident_id)s") % {"incident_id": self.incident_id}


class Escalation(models.Model):
    """How far up one route an incident has gone."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="+")
    route = models.ForeignKey(Route, models.CASCADE, related_name="+")
    # It is 0 while no level has anybody to page.
    level = models.PositiveSmallIntegerField(default=0)
    # When that level was paged, and who was on it then.
    reached_at = models.DateTimeField(null=True)
    people = models.ManyToManyField(settings.AUTH_USER_MODEL, related_name="+")
    # When the next level is paged; None once acknowledged, or if the route has ended.
    next_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["incident", "route"], name="escalation_once")
        ]

    def __str__(self) -> str:
        return _("#%(incident_id)s on %(route)s, level %(level)s") % {
            "incident_id": self.incident_id,
            "route": self.route,
            "level": self.level,
        }


class PagedPerson(models.Model):
    """One person who was paged for an incident, and how far down their channels that has gone."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="paged_people")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # Of the latest page, which the later channels repeat.
    paged_at = models.DateTimeField()
    rung_as = models.CharField(choices=Severity)
    reason = models.CharField()
    text = models.TextField(blank=True)
    # The channels with at most this delay have rung.
    reached = models.DurationField()
    # When the next ones ring; None once acknowledged, or if there are no more.
    next_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "user"], name="person_once")]

    def __str__(self) -> str:
        return f"#{self.incident_id}, {self.user}"


class Message(models.Model):
    """One incident on one channel: the card that it should show, and the one that it does."""

    incident = models.ForeignKey(Incident, models.CASCADE, related_name="messages")
    channel = models.ForeignKey(Channel, models.CASCADE, related_name="messages")
    card = models.JSONField(default=dict)
    shown = models.JSONField(null=True)
    # The other side's id for it.
    reference = models.CharField(blank=True, db_index=True)
    # The incident's severity when this last rang; empty if it has not since the incident opened.
    rung_as = models.CharField(choices=Severity, blank=True, default="", db_default="")
    # None while there is nothing to send.
    due_at = models.DateTimeField(null=True)
    # Since it was last delivered.
    failures = models.PositiveIntegerField(default=0)
    last_error = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["incident", "channel"], name="message_once")]
        indexes = [
            models.Index(
                fields=["channel", "due_at"], condition=Q(due_at__isnull=False), name="message_due"
            )
        ]

    def __str__(self) -> str:
        return _("#%(incident_id)s on %(channel)s") % {
            "incident_id": self.incident_id,
            "channel": self.channel,
        }


class PageQuerySet(models.QuerySet["Page"]):
    def waiting(self) -> Self:
        return self.filter(sent_at=None, withdrawn=False)

    def ringing(self) -> Self:
        return self.filter(reason__in=Page.RINGING, quiet=False)


class Page(models.Model):
    """One piece of news for one channel."""

    class Reason(models.TextChoices):
        OPENED = "opened", gettext_lazy("New incident")
        WORSE = "worse", gettext_lazy("Got worse")
        ESCALATED = "escalated", gettext_lazy("Needs a person")
        APPROVAL = "approval", gettext_lazy("Approval needed")
        QUESTION = "question", gettext_lazy("Answer needed")
        NEXT_LEVEL = "next_level", gettext_lazy("Passed on")
        ASKED = "asked", gettext_lazy("You are needed")
        REMINDER = "reminder", gettext_lazy("Still open")
        CORRECTION = "correction", gettext_lazy("Correction")
        CLOSED = "closed", gettext_lazy("Closed")

    # These ask somebody to act; the others only inform.
    RINGING = frozenset(Reason) - {Reason.CORRECTION, Reason.CLOSED}

    message = models.ForeignKey(Message, models.CASCADE, related_name="pages")
    reason = models.CharField(choices=Reason)
    # It only updates a page that has rung already.
    quiet = models.BooleanField(default=False, db_default=False)
    text = models.TextField(blank=True)
    created_at = models.DateTimeField()
    sent_at = models.DateTimeField(null=True)
    # It was overtaken before it could be delivered.
    withdrawn = models.BooleanField(default=False)

    objects = PageQuerySet.as_manager()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return captioned(self.get_reason_display(), self.text)

    @property
    def state(self) -> str:
        if self.sent_at:
            return "sent"
        if self.withdrawn:
            return "withdrawn"
        return "failing" if self.message.failures else "waiting"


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
