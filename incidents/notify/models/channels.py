"""Where pages go, and who people are there."""

from collections.abc import Callable
from datetime import timedelta
from typing import ClassVar, Self

from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection
from aiops.core.language import LANGUAGES
from aiops.core.models import HasSecrets

CHAT_KINDS = ["feishu", "slack"]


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

    wait_ends = ("paused_until",)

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
