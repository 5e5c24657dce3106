from typing import Any, Self

import pgtrigger
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models, transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.accounts.scopes import TokenScope
from aiops.audit.words import words_of
from aiops.core.language import LANGUAGES, adopt, validate_time_zone
from aiops.core.moment import steady
from aiops.core.roles import Role
from aiops.core.secrets import EncryptedField, field_of
from aiops.core.types import JsonObject


class SiteSettings(models.Model):
    """One row of tunables. Until it is saved, the fields' defaults apply."""

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self._meta.verbose_name).capitalize()

    @classmethod
    @steady
    def load(cls) -> Self:
        return cls._default_manager.filter(pk=1).first() or cls(pk=1)


class HasSecrets(models.Model):
    """A record with credentials that have to be used again."""

    encrypted_secrets = EncryptedField()

    class Meta:
        abstract = True

    def secrets(self) -> JsonObject:
        """Those saved under another secret key count as missing, and have to be entered again."""
        try:
            return field_of(self).read(self)
        except InvalidToken:
            return {}

    def set_secrets(self, values: JsonObject) -> None:
        field_of(self).write(self, values)


class LocaleSettings(SiteSettings):
    language = models.CharField(
        choices=LANGUAGES,
        default="en",
        help_text="Of all that is written down from now on, such as timelines and evidence, and "
        "of users and channels that have none of their own.",
    )
    time_zone = models.CharField(
        default="UTC",
        validators=[validate_time_zone],
        help_text="Of cards and pages, and of users who have none of their own. For example "
        "Asia/Shanghai.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "language and time zone"

    def save(self, *args: Any, **kwargs: Any) -> None:
        super().save(*args, **kwargs)
        transaction.on_commit(lambda: adopt(self.language, self.time_zone))


class Preferences(models.Model):
    """What a user chooses for themselves. An empty value follows the browser, then the site."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    language = models.CharField(choices=LANGUAGES, blank=True)
    time_zone = models.CharField(blank=True, validators=[validate_time_zone])

    class Meta:
        verbose_name = verbose_name_plural = "preferences"

    def __str__(self) -> str:
        return str(self.user)

    @classmethod
    def of(cls, user_id: int | None) -> "Preferences":
        stored = cls.objects.filter(user_id=user_id).first() if user_id else None
        return stored or cls(user_id=user_id)


class Profile(models.Model):
    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="profile")
    role = models.CharField(choices=Role, default=Role.VIEWER)
    confined = models.BooleanField(
        "confined to own teams", default=False, help_text="Never applies to an admin."
    )

    def __str__(self) -> str:
        return f"{self.user} ({self.role})"


class ApiToken(models.Model):
    name = models.CharField(max_length=100, unique=True)
    digest = models.CharField(unique=True, editable=False)
    role = models.CharField(choices=Role, default=Role.VIEWER)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        null=True,
        blank=True,
        help_text="The token acts as this person, and never has more rights than they do.",
    )
    # Empty: all that the role allows.
    scopes = ArrayField(models.CharField(choices=TokenScope), default=list, blank=True)
    created_at = models.DateTimeField(db_default=Now(), editable=False)
    last_used_at = models.DateTimeField(null=True, editable=False)
    expires_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name


class AccessHold(models.Model):
    """One row, from a restore until an admin confirms these. See `aiops.accounts.access_hold`."""

    id = models.BigIntegerField(primary_key=True)
    user_ids = ArrayField(models.BigIntegerField())
    token_ids = ArrayField(models.BigIntegerField())

    def __str__(self) -> str:
        return "access hold"


class Job(models.Model):
    """Deferred work. See `aiops.jobs.queue`."""

    # Kinds that match are keyed by an incident's id.
    OF_INCIDENTS = r"^(incident|agent|approval)\."

    kind = models.CharField()
    key = models.CharField(blank=True)
    queue = models.CharField()
    # While the job is leased, this is when the lease ends and another worker may take it.
    due_at = models.DateTimeField()
    lease_token = models.UUIDField(null=True, blank=True)
    attempts = models.PositiveIntegerField(db_default=0)
    last_error = models.TextField(db_default="", blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["queue", "due_at"], name="job_due"),
            models.Index(fields=["kind", "key", "due_at"], name="job_subject"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "key"],
                condition=Q(lease_token__isnull=False),
                name="job_one_lease_per_subject",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key}".strip()


def _append_only() -> pgtrigger.Trigger:
    return pgtrigger.Protect(name="append_only", operation=pgtrigger.Update | pgtrigger.Delete)


class _WithoutWords(models.Manager["AuditEntry"]):
    def get_queryset(self) -> models.QuerySet["AuditEntry"]:
        return super().get_queryset().defer("words")


class AuditEntry(models.Model):
    """Names are copied and ids are plain numbers, so that history outlives what it is about."""

    class Kind(models.TextChoices):
        TRANSITION = "transition", gettext_lazy("Transition")
        INTAKE = "intake", gettext_lazy("Intake")
        INVESTIGATION = "investigation", gettext_lazy("Investigation")
        DECISION = "decision", gettext_lazy("Decision")
        APPROVAL = "approval", gettext_lazy("Approval")
        ACTION = "action", gettext_lazy("Action")
        VERIFICATION = "verification", gettext_lazy("Verification")
        NOTIFICATION = "notification", gettext_lazy("Notification")
        RESPONSE = "response", gettext_lazy("Response")
        MODEL_CALL = "model_call", gettext_lazy("Model Call")
        LOGIN = "login", gettext_lazy("Login")
        CONFIGURATION = "configuration", gettext_lazy("Configuration")

    at = models.DateTimeField()
    kind = models.CharField(choices=Kind)
    event = models.CharField()
    actor = models.CharField()
    incident_id = models.BigIntegerField(null=True, blank=True)
    object_type = models.CharField(blank=True)
    object_id = models.CharField(blank=True)
    summary = models.TextField(blank=True)
    before = models.JSONField(null=True, blank=True, encoder=DjangoJSONEncoder)
    after = models.JSONField(null=True, blank=True, encoder=DjangoJSONEncoder)
    context = models.JSONField(default=dict, blank=True, encoder=DjangoJSONEncoder)
    words = models.GeneratedField(
        expression=words_of("event", "actor", "summary", "before", "after", "context"),
        output_field=SearchVectorField(),
        db_persist=True,
    )

    objects = _WithoutWords()

    class Meta:
        verbose_name_plural = "audit entries"
        indexes = [
            models.Index(fields=["incident_id", "id"], name="audit_by_incident"),
            models.Index(fields=["at"], name="audit_by_time"),
            models.Index(fields=["kind", "at", "actor"], name="audit_by_kind"),
            models.Index(fields=["actor", "at"], name="audit_by_actor"),
            models.Index(
                fields=["object_type", "at"], condition=~Q(object_type=""), name="audit_by_object"
            ),
            GinIndex(fields=["words"], name="audit_by_word"),
        ]
        triggers = [_append_only()]

    def __str__(self) -> str:
        return _("%(event)s by %(actor)s") % {"event": self.event, "actor": self.actor}


class AuditSeal(models.Model):
    """One link of the hash chain over committed audit entries."""

    position = models.BigIntegerField(primary_key=True)
    entry_id = models.BigIntegerField(unique=True)
    digest = models.CharField()

    class Meta:
        triggers = [_append_only()]

    def __str__(self) -> str:
        return f"{self.position}:{self.digest}"


class Keyring(SiteSettings):
    """Encrypted with the secret key, so only that key opens it. See `aiops.audit.keyring`."""

    encrypted = EncryptedField()
