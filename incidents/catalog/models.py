from enum import StrEnum

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection, validate_field
from aiops.core.errors import RefusedError
from incidents.catalog.environments import canonical
from incidents.catalog.resource import RESOURCE_PARTS, Resource
from incidents.catalog.target_kinds import kind_titles, target_kinds


class ResourceFields(models.Model):
    cluster = models.TextField(blank=True)
    namespace = models.TextField(blank=True)
    service = models.TextField(blank=True)
    node = models.TextField(blank=True)
    host = models.TextField(blank=True)
    instance = models.TextField(blank=True)
    environment = models.CharField(max_length=50, blank=True, default="", db_default="")

    class Meta:
        abstract = True

    @property
    def resource(self) -> Resource:
        parts = (getattr(self, part) for part in RESOURCE_PARTS)
        return Resource(*[*parts, canonical(self.environment)])


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="teams")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Host(models.Model):
    """A machine or a Kubernetes node."""

    name = models.CharField(max_length=253, unique=True)
    aliases = models.JSONField(
        default=list, blank=True, help_text="Addresses and other names that alerts use for it."
    )
    # Those that discovery found; aliases are a person's.
    addresses = models.JSONField(default=list, editable=False)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        self.aliases = self.aliases or []
        if not isinstance(self.aliases, list) or not all(isinstance(a, str) for a in self.aliases):
            raise ValidationError({"aliases": _('Give a list of names, as ["10.0.0.7", "db1"].')})


class Service(models.Model):
    class Criticality(models.TextChoices):
        LOW = "low", gettext_lazy("Low")
        NORMAL = "normal", gettext_lazy("Normal")
        HIGH = "high", gettext_lazy("High")
        CRITICAL = "critical", gettext_lazy("Critical")

    name = models.CharField(max_length=253, unique=True)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True)
    criticality = models.CharField(choices=Criticality, default=Criticality.NORMAL)
    hosts = models.ManyToManyField(Host, blank=True, related_name="services")

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Dependency(models.Model):
    caller = models.ForeignKey(Service, models.CASCADE, related_name="calls")
    callee = models.ForeignKey(Service, models.CASCADE, related_name="called_by")
    # The connection that discovered it; none if a person declared it.
    found_by = models.ForeignKey(Connection, models.CASCADE, null=True, editable=False)

    class Meta:
        verbose_name_plural = "dependencies"
        constraints = [
            models.UniqueConstraint(
                fields=["caller", "callee", "found_by"],
                nulls_distinct=False,
                name="dependency_once_per_origin",
            )
        ]

    def __str__(self) -> str:
        return f"{self.caller} → {self.callee}"


class Placement(models.Model):
    """Where discovery saw a service run. `Service.hosts` holds what a person declared."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="placements")
    host = models.ForeignKey(Host, models.CASCADE, related_name="placements")
    found_by = models.ForeignKey(Connection, models.CASCADE, related_name="+")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["service", "host", "found_by"], name="placement_once_per_origin"
            )
        ]

    def __str__(self) -> str:
        return _("%(service)s on %(host)s") % {"service": self.service, "host": self.host}


class Change(ResourceFields):
    """A deploy, a configuration change or anything else that may explain a fault."""

    at = models.DateTimeField(db_index=True)
    kind = models.CharField(default="deploy")
    summary = models.TextField()
    author = models.TextField(blank=True)
    url = models.URLField(max_length=2000, blank=True)
    # The reporter's own id for the change, so that reporting it twice stores it once.
    key = models.CharField(max_length=500, unique=True)

    def __str__(self) -> str:
        return self.summary


class Target(ResourceFields):
    """Something that probes may read and actions may change. Its resource says what it serves."""

    class Kind(StrEnum):
        """The common kinds. An integration may declare others."""

        PROCESS = "process"
        FOLDER = "folder"
        HOST = "host"
        WORKLOAD = "workload"
        NODE = "node"
        DATABASE = "database"
        ENDPOINT = "endpoint"

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField(choices=kind_titles)
    environment = models.CharField(max_length=50, default="production")
    connection = models.ForeignKey(
        Connection, models.PROTECT, related_name="+", help_text="What probes read through."
    )
    write_connection = models.ForeignKey(
        Connection,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="What actions use. Without one, nothing can change this target.",
    )
    config = models.JSONField(default=dict, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def clean(self) -> None:
        if not (kinds := [kind for kind in target_kinds() if kind.name == self.kind]):
            return
        if not self.connection_id and len(kinds) > 1:
            # Which keys its config takes depends on the connection.
            return
        through = self.connection.kind if self.connection_id else ""
        kind = next((kind for kind in kinds if through in kind.connections), kinds[-1])
        self.config = self.config or {}
        validate_field("config", kind.config, self.config)
        if kind.needs and not getattr(self, kind.needs):
            raise ValidationError(
                {
                    kind.needs: _("A %(kind)s target needs its %(needs)s.")
                    % {"kind": self.kind, "needs": kind.needs}
                }
            )
        if not self.connection_id:
            return
        if self.connection.kind not in kind.connections:
            wanted = " or ".join(name for each in kinds for name in each.connections)
            raise ValidationError(
                {
                    "connection": _("A %(kind)s target needs a connection of kind %(wanted)s.")
                    % {"kind": self.kind, "wanted": wanted}
                }
            )
        if self.connection.access != Connection.Access.READ:
            raise ValidationError({"connection": _("Probes need a connection with read access.")})
        if (writer := self.write_connection) is None:
            return
        if writer.access != Connection.Access.WRITE:
            raise ValidationError(
                {"write_connection": _("Actions need a connection with write access.")}
            )
        if writer.kind != self.connection.kind:
            raise ValidationError(
                {
                    "write_connection": _("It must be of kind %(kind)s too.")
                    % {"kind": self.connection.kind}
                }
            )

    @property
    def component(self) -> str:
        """The service or machine that a reading of this target is about."""
        return self.service or self.node or self.host

    def writer(self) -> Connection:
        if self.write_connection is None:
            raise RefusedError(
                _("%(name)s has no write connection, so nothing can change it.") % {"name": self}
            )
        return self.write_connection
