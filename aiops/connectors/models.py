import json
from typing import Any

import pydantic
from cryptography.fernet import InvalidToken
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors import sealing
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import current_guard
from aiops.connectors.kinds import connection_kind
from aiops.core.configuration import configuration_read
from aiops.core.errors import describe
from aiops.core.secrets import EncryptedField, field_of
from aiops.core.types import JsonObject, Schema


def validate_field(field: str, schema: type[Schema], values: Any) -> None:
    """For a model's clean(): hold a JSON field to its schema."""
    try:
        schema.model_validate(values)
    except pydantic.ValidationError as error:
        known = ", ".join(schema.model_fields) or "none"
        raise ValidationError(
            {field: _("%(error)s (keys: %(known)s)") % {"error": describe(error), "known": known}}
        ) from None


class CredentialsField(EncryptedField):
    """A write connection's are sealed to the public key: storing them does not allow reading."""

    def is_sealed(self, row: "Connection") -> bool:
        return row.access == row.Access.WRITE

    def read(self, row: "Connection") -> JsonObject:
        if self.is_sealed(row) and row.encrypted_secrets:
            return sealing.unseal(row.encrypted_secrets)
        return super().read(row)

    def write(self, row: "Connection", values: JsonObject) -> None:
        row.secrets_digest = _digest(row, values)
        if self.is_sealed(row) and values:
            row.encrypted_secrets = sealing.seal(values)
        else:
            super().write(row, values)


def _digest(row: "Connection", values: JsonObject) -> str:
    if not values:
        return ""
    key = bytes(sealing.public_key()).hex() if row.access == row.Access.WRITE else ""
    text = json.dumps(values, sort_keys=True)
    return salted_hmac(f"connection secrets {key}", text, algorithm="sha256").hexdigest()


class Connection(models.Model):
    """An outside system that an admin has configured. The product talks to nothing else."""

    class Access(models.TextChoices):
        READ = "read", gettext_lazy("Read: used by probes")
        WRITE = "write", gettext_lazy("Write: used only by actions")

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField()
    access = models.CharField(choices=Access, default=Access.READ)
    config = models.JSONField(default=dict, blank=True)
    encrypted_secrets = CredentialsField()
    # Tells whether given secrets are the stored ones, where those cannot be decrypted.
    secrets_digest = models.CharField(blank=True, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)
    # What it said of itself at the last check, if that went well.
    last_answer = models.TextField(blank=True, editable=False, default="", db_default="")
    # When a person last asked for a check.
    check_asked_at = models.DateTimeField(null=True, editable=False)

    _entered_secrets: JsonObject | None = None

    is_configuration = True

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def is_being_tested(self) -> bool:
        asked, checked = self.check_asked_at, self.checked_at
        return asked is not None and (checked is None or checked < asked)

    def clean(self) -> None:
        self.kind = self.kind.strip().lower()
        try:
            kind = connection_kind(self.kind)
        except ConnectorError as error:
            raise ValidationError({"kind": str(error)}) from None
        self.config = self.config or {}
        validate_field("config", kind.config, self.config)
        stored = Connection.objects.filter(pk=self.pk).values("kind", "access").first()
        if stored and stored != {"kind": self.kind, "access": self.access}:
            # Targets were checked against both, and the secrets are encrypted by access.
            raise ValidationError(
                _("A connection keeps its kind and access. Add a new one instead.")
            )
        if self._entered_secrets is not None or not self.encrypted_secrets:
            try:
                kind.secrets.model_validate(self._entered_secrets or {})
            except pydantic.ValidationError as error:
                known = ", ".join(kind.secrets.model_fields) or "none"
                raise ValidationError(
                    _("Secrets: %(error)s (keys: %(known)s)")
                    % {"error": describe(error), "known": known}
                ) from None

    def secrets(self) -> JsonObject:
        """Every client starts here, so this is where a probe is refused a write connection."""
        guard, writes = current_guard(), self.access == self.Access.WRITE
        if writes and guard.read_only:
            raise ConnectorError(
                _("%(name)s is a write connection, which only actions may use.") % {"name": self}
            )
        try:
            values = field_of(self).read(self)
        except InvalidToken:
            raise ConnectorError(
                _("The secrets of %(name)s were stored under another secret key. Enter them again.")
                % {"name": self}
            ) from None
        guard.note(values)
        return values

    def set_secrets(self, values: JsonObject) -> None:
        """Replace all of them. Set `access` first: it decides which key they are stored under."""
        field_of(self).write(self, values)
        self._entered_secrets = values

    def has_secrets(self, values: JsonObject) -> bool:
        """Whether exactly these are stored, under the key that is in use now."""
        return constant_time_compare(self.secrets_digest, _digest(self, values))


@configuration_read
def all_connections() -> tuple[Connection, ...]:
    """By name."""
    return tuple(Connection.objects.order_by("name"))


def read_connections(*kinds: str) -> list[Connection]:
    """Oldest first."""
    readable = (it for it in all_connections() if it.access == Connection.Access.READ)
    return sorted((it for it in readable if it.kind in kinds), key=lambda it: it.pk)


def read_connection(kind: str, name: str = "") -> Connection:
    """The read connection called `name` or, without a name, the oldest one of its kind."""
    for connection in read_connections(kind):
        if not name or connection.name == name:
            return connection
    if name:
        problem = _("No %(kind)s connection called %(name)r is configured for reading.")
    else:
        problem = _("No %(kind)s connection is configured for reading.")
    raise ConnectorError(problem % {"kind": kind, "name": name})
