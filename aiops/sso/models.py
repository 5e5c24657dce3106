from django.conf import settings
from django.db import models

from aiops.core.roles import Role
from incidents.catalog.models import Team


class GroupRule(models.Model):
    """What the members of one group at the OpenID Connect provider may do."""

    group = models.CharField(
        max_length=500,
        unique=True,
        help_text="Exactly as the provider names it. A person in no listed group cannot log in.",
    )
    role = models.CharField(
        choices=Role,
        default=Role.VIEWER,
        help_text="A person in several groups gets the highest role, with the teams of that role.",
    )
    teams = models.ManyToManyField(Team, blank=True, related_name="+")
    confined = models.BooleanField(
        "confined to these teams", default=False, help_text="Never applies to an admin."
    )

    class Meta:
        verbose_name = "single sign-on group"
        ordering = ["group"]

    def __str__(self) -> str:
        return self.group


class Identity(models.Model):
    """The provider's own id for a user. Nothing else, least of all an address, leads to one."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="identity")
    issuer = models.CharField()
    subject = models.CharField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="identity_once")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"
