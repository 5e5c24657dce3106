from django.db import models

from aiops.core import secrets
from aiops.core.types import JsonObject


class Connection(models.Model):
    """An outside system that an admin has configured. The product talks to nothing else."""

    class Access(models.TextChoices):
        READ = "read", "Read: used by probes"
        WRITE = "write", "Write: used only by actions"

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField()
    access = models.CharField(choices=Access, default=Access.READ)
    config = models.JSONField(default=dict, blank=True)
    encrypted_secrets = models.TextField(blank=True, editable=False)
    checked_at = models.DateTimeField(null=True, editable=False)
    last_error = models.TextField(blank=True, editable=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def secrets(self) -> JsonObject:
        return secrets.decrypt(self.encrypted_secrets)

    def set_secrets(self, values: JsonObject) -> None:
        self.encrypted_secrets = secrets.encrypt(values)
