from django.conf import settings
from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Now

from aiops.accounts.scopes import TokenScope
from aiops.core.language import LANGUAGES, validate_time_zone
from aiops.core.models import APP_LABEL
from aiops.core.roles import Role


class Preferences(models.Model):
    """What a user chooses for themselves. An empty value follows the browser, then the site."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    language = models.CharField(choices=LANGUAGES, blank=True)
    time_zone = models.CharField(blank=True, validators=[validate_time_zone])

    class Meta:
        app_label = APP_LABEL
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

    class Meta:
        app_label = APP_LABEL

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
        app_label = APP_LABEL
        verbose_name = "API token"

    def __str__(self) -> str:
        return self.name


class Submission(models.Model):
    """The last change that one page asked for. See `aiops.console.submissions.once`."""

    page = models.CharField(unique=True)
    at = models.DateTimeField()
    answer = models.TextField()

    class Meta:
        app_label = APP_LABEL

    def __str__(self) -> str:
        return self.page


class AccessHold(models.Model):
    """One row, from a restore until an admin confirms these. See `aiops.accounts.access_hold`."""

    id = models.BigIntegerField(primary_key=True)
    user_ids = ArrayField(models.BigIntegerField())
    token_ids = ArrayField(models.BigIntegerField())

    class Meta:
        app_label = APP_LABEL

    def __str__(self) -> str:
        return "access hold"
