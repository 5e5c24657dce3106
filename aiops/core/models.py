from typing import Any, Self

from cryptography.fernet import InvalidToken
from django.db import models, transaction

from aiops.core import rows
from aiops.core.configuration import configuration_read
from aiops.core.language import LANGUAGES, adopt, validate_time_zone
from aiops.core.secrets import EncryptedField, field_of
from aiops.core.types import JsonObject

# Accounts, audit and jobs share this label, and so these migrations. Sealed audit entries name
# their subject by it ("core.apitoken") and cannot be rewritten.
APP_LABEL = "core"


class ConfigurationStamp(models.Model):
    """Written by triggers alone. See `aiops.core.configuration`."""

    id = models.UUIDField(primary_key=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.id)


class SiteSettings(models.Model):
    """One row of tunables. Until it is saved, the fields' defaults apply."""

    is_configuration = True

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return str(self._meta.verbose_name).capitalize()

    @classmethod
    @configuration_read
    def load(cls) -> Self:
        return next(iter(rows.select(cls, "WHERE id = 1")), None) or cls(pk=1)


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
