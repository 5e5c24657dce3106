from django.conf import settings
from django.db import models

from aiops.connectors.models import Connection
from incidents.catalog.resource import RESOURCE_PARTS, Resource


class ResourceFields(models.Model):
    cluster = models.TextField(blank=True)
    namespace = models.TextField(blank=True)
    service = models.TextField(blank=True)
    node = models.TextField(blank=True)
    host = models.TextField(blank=True)
    instance = models.TextField(blank=True)

    class Meta:
        abstract = True

    @property
    def resource(self) -> Resource:
        return Resource(*(getattr(self, part) for part in RESOURCE_PARTS))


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
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class Service(models.Model):
    class Criticality(models.TextChoices):
        LOW = "low"
        NORMAL = "normal"
        HIGH = "high"
        CRITICAL = "critical"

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

    class Kind(models.TextChoices):
        PROCESS = "process", "Service on a host"
        FOLDER = "folder", "Folder on a host"
        HOST = "host", "Host"
        WORKLOAD = "workload", "Kubernetes workload"
        NODE = "node", "Kubernetes node"
        DATABASE = "database", "Database"
        ENDPOINT = "endpoint", "HTTP endpoint"

    name = models.SlugField(max_length=100, unique=True)
    kind = models.CharField(choices=Kind)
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
