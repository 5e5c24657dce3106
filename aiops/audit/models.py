import pgtrigger
from django.contrib.postgres.indexes import GinIndex
from django.contrib.postgres.search import SearchVectorField
from django.core.serializers.json import DjangoJSONEncoder
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.audit.words import words_of
from aiops.core.models import APP_LABEL, SiteSettings
from aiops.core.secrets import EncryptedField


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
        app_label = APP_LABEL
        verbose_name_plural = "audit entries"
        indexes = [
            models.Index(fields=["incident_id", "id"], name="audit_by_incident"),
            models.Index(fields=["at"], name="audit_by_time"),
            models.Index(fields=["kind", "at", "actor"], name="audit_by_kind"),
            models.Index(fields=["actor", "at"], name="audit_by_actor"),
            models.Index(
                fields=["object_type", "at"], condition=~Q(object_type=""), name="audit_by_object"
            ),
            # Paging counts these each time, however long the incident's history is.
            models.Index(
                fields=["incident_id"],
                condition=Q(event__in=["acknowledgement_lapsed", "fact_corrected", "rca_rejected"]),
                name="audit_for_paging",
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
        app_label = APP_LABEL
        triggers = [_append_only()]

    def __str__(self) -> str:
        return f"{self.position}:{self.digest}"


class Keyring(SiteSettings):
    """Encrypted with the secret key, so only that key opens it. See `aiops.audit.keyring`."""

    encrypted = EncryptedField()

    class Meta:
        app_label = APP_LABEL
