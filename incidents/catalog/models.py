from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from aiops.connectors.models import Connection, validate_field
from aiops.core.errors import RefusedError
from aiops.core.models import SiteSettings
from incidents.catalog.deletion import cascade_if_discovered, clear_if_discovered
from incidents.catalog.environments import canonical
from incidents.catalog.fields import PlaceFields, ResourceFields, by_member, by_part
from incidents.catalog.places import Place, closest
from incidents.catalog.target_kinds import kind_titles, target_kinds

LONGEST_NAME = 253


class Team(models.Model):
    name = models.CharField(max_length=100, unique=True)
    members = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="teams")

    is_configuration = True

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class DiscoverySettings(SiteSettings):
    owner_label = models.CharField(
        max_length=200,
        blank=True,
        help_text="The label of Prometheus's scrape targets that names a service's team.",
    )

    class Meta:
        verbose_name = verbose_name_plural = "discovery settings"


class Origin(models.TextChoices):
    DECLARED = "declared", gettext_lazy("Declared")
    DISCOVERED = "discovered", gettext_lazy("Discovered")
    TARGET = "target", gettext_lazy("Named by a target")


class Entry(models.Model):
    """A named thing that knows where the catalogue learned of it, and when it was last seen."""

    name = models.CharField(max_length=253)
    origin = models.CharField(
        choices=Origin, default=Origin.DECLARED, db_default=Origin.DECLARED, editable=False
    )
    # The connection that saw it last.
    found_by = models.ForeignKey(
        Connection, models.SET_NULL, null=True, editable=False, related_name="+"
    )
    last_seen_at = models.DateTimeField(null=True, editable=False)
    retired_at = models.DateTimeField(null=True, editable=False)

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        """A new one takes the place of the one that a target made for it."""
        stand_in = self.stand_in() if not self.pk and self.origin == Origin.DECLARED else None
        if stand_in and stand_in.origin == Origin.TARGET:
            self.pk, kwargs["force_insert"] = stand_in.pk, False
        before = type(self)._default_manager.filter(pk=self.pk or 0).first()
        super().save(*args, **kwargs)
        if before and before.name != self.name:
            part = self._meta.model_name or ""
            named = {f"catalog_{part}": self, part: before.name}
            Target.objects.filter(**named).update(**{part: self.name})

    def stand_in(self) -> Self | None:
        """The row, not declared by anybody, that this new one would double."""
        rows = type(self)._default_manager.filter(name=self.name)
        return rows.exclude(origin=Origin.DECLARED).first()

    def declare(self, fields: Iterable[str] = ()) -> None:
        """A person has written it, and these fields of it."""
        self.origin, self.retired_at = Origin.DECLARED, None


class Host(Entry):
    """A machine or a Kubernetes node."""

    name = models.CharField(max_length=253, unique=True)
    aliases = models.JSONField(
        default=list, blank=True, help_text="Addresses and other names that alerts use for it."
    )
    # Those that discovery found; aliases are a person's.
    addresses = models.JSONField(default=list, editable=False)
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True)

    is_configuration = True

    class Meta:
        ordering = ["name"]
        indexes = [by_member("host", "aliases"), by_member("host", "addresses")]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def known_as(cls, name: str) -> "Host | None":
        """A person's alias outranks a name that a target or a connection brought."""
        named = Q(name=name) | Q(aliases__contains=[name]) | Q(addresses__contains=[name])
        return min(
            cls.objects.filter(named),
            key=lambda host: (host.origin != Origin.DECLARED, host.name != name),
            default=None,
        )

    def clean(self) -> None:
        self.aliases = self.aliases or []
        if not isinstance(self.aliases, list) or not all(isinstance(a, str) for a in self.aliases):
            raise ValidationError({"aliases": _('Give a list of names, as ["10.0.0.7", "db1"].')})


class Service(Entry, PlaceFields):
    """Known by its name and place. It applies wherever no namesake has a more exact place."""

    class Criticality(models.TextChoices):
        LOW = "low", gettext_lazy("Low")
        NORMAL = "normal", gettext_lazy("Normal")
        HIGH = "high", gettext_lazy("High")
        CRITICAL = "critical", gettext_lazy("Critical")

    technology = models.CharField(
        max_length=50, blank=True, default="", db_default="", help_text="Such as redis or nginx."
    )
    team = models.ForeignKey(Team, models.SET_NULL, null=True, blank=True)
    criticality = models.CharField(choices=Criticality, default=Criticality.NORMAL)
    hosts = models.ManyToManyField(Host, blank=True, related_name="services")
    # By column, what discovery last wrote there. Any other value is a person's, and stays.
    discovered = models.JSONField(default=dict, db_default={}, editable=False)

    is_configuration = True

    class Meta:
        ordering = ["name", *Place._fields]
        constraints = [
            models.UniqueConstraint(fields=["name", *Place._fields], name="service_once_per_place")
        ]

    def __str__(self) -> str:
        return f"{self.name} ({self.place})" if any(self.place) else self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.clean()
        super().save(*args, **kwargs)
        if self.origin == Origin.DECLARED:
            # It may now be the closest to a target, or no longer fit one.
            for target in Target.objects.filter(service=self.name):
                target.save(update_fields=[])

    def clean(self) -> None:
        self.environment, self.technology = canonical(self.environment), self.technology.lower()

    def stand_in(self) -> Self | None:
        rows = list(type(self).objects.filter(name=self.name))
        same = [row for row in rows if row.place == self.place] or rows
        if len(same) == 1 and same[0].origin != Origin.DECLARED:
            return same[0] if self.place.covers(same[0].place) else None
        return None

    def declare(self, fields: Iterable[str] = ()) -> None:
        super().declare()
        given = {column for field in fields for column in (field, f"{field}_id")}
        self.discovered = {key: it for key, it in self.discovered.items() if key not in given}

    def declares(self, column: str) -> bool:
        value = getattr(self, column)
        return bool(value) and value != self.discovered.get(column)


class Dependency(models.Model):
    caller = models.ForeignKey(Service, models.CASCADE, related_name="calls")
    callee = models.ForeignKey(Service, models.CASCADE, related_name="called_by")
    # The connection that discovered it; none if a person declared it.
    found_by = models.ForeignKey(Connection, models.CASCADE, null=True, editable=False)
    # The metric that showed it, "incident" or "host". Empty for one that somebody stated.
    shown_by = models.CharField(blank=True, default="", db_default="", editable=False)
    # Only names suggest it.
    guessed = models.BooleanField(default=False, db_default=False, editable=False)
    last_seen_at = models.DateTimeField(null=True, editable=False)

    is_configuration = True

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


class Replica(PlaceFields):
    """One running copy of a service. Its place is where discovery saw it."""

    service = models.ForeignKey(Service, models.CASCADE, related_name="replicas")
    host = models.ForeignKey(Host, models.CASCADE, null=True, blank=True, related_name="replicas")
    instance = models.CharField(
        max_length=253, blank=True, help_text="Its `instance` label, such as kv3:9121."
    )
    job = models.CharField(max_length=253, blank=True, help_text="The job that scrapes it.")
    # The connection that discovered it; none if a person declared it.
    found_by = models.ForeignKey(
        Connection, models.CASCADE, null=True, editable=False, related_name="+"
    )
    last_seen_at = models.DateTimeField(null=True, editable=False)
    retired_at = models.DateTimeField(null=True, editable=False)

    is_configuration = True

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["service", "host", "instance", "job", *Place._fields, "found_by"],
                nulls_distinct=False,
                name="replica_once_per_origin",
            )
        ]

    def __str__(self) -> str:
        where = self.instance or self.host
        return _("%(service)s on %(host)s") % {"service": self.service, "host": where}

    def clean(self) -> None:
        if not (self.host_id or self.instance):
            raise ValidationError(_("A replica needs a host or an instance."))


class ProbedAddress(models.Model):
    """A URL that a site's prober watches. AIOps asks it only once an admin has accepted it."""

    url = models.TextField()
    # If the probe's labels name one.
    service = models.ForeignKey(Service, models.SET_NULL, null=True, related_name="+")
    found_by = models.ForeignKey(Connection, models.CASCADE, related_name="+")

    class Meta:
        verbose_name_plural = "probed addresses"

    def __str__(self) -> str:
        return self.url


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
        Connection, cascade_if_discovered, related_name="+", help_text="What probes read through."
    )
    write_connection = models.ForeignKey(
        Connection,
        clear_if_discovered,
        null=True,
        blank=True,
        related_name="+",
        help_text="What actions use. Without one, nothing can change this target.",
    )
    config = models.JSONField(default=dict, blank=True)
    # Discovery keeps it up to date and removes it, until a person writes it.
    discovered = models.BooleanField(default=False, db_default=False, editable=False)
    # What `service` and `host` (or else `node`) name. Saving sets them; the names follow them.
    catalog_service = models.ForeignKey(
        Service, cascade_if_discovered, null=True, editable=False, related_name="targets"
    )
    catalog_host = models.ForeignKey(
        Host, cascade_if_discovered, null=True, editable=False, related_name="targets"
    )

    is_configuration = True

    class Meta:
        ordering = ["name"]
        indexes = [by_part("target", part) for part in ("service", "node", "host", "instance")]

    def __str__(self) -> str:
        return self.name

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.catalog_service = _service_named(self.service, self.resource.place)
        self.catalog_host = _host_named(self.host or self.node)
        if (fields := kwargs.get("update_fields")) is not None:
            kwargs["update_fields"] = [*fields, "catalog_service", "catalog_host"]
        else:
            self.discovered = False
        super().save(*args, **kwargs)

    def clean(self) -> None:
        self._check_lengths()
        self._check_kind()

    def _check_lengths(self) -> None:
        for part in ("service", "host", "node", "cluster", "namespace"):
            if len(getattr(self, part)) > LONGEST_NAME:
                too_long = _("It can be at most %(longest)s characters long.")
                raise ValidationError({part: too_long % {"longest": LONGEST_NAME}})

    def _check_kind(self) -> None:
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


def _service_named(name: str, place: Place) -> Service | None:
    if not name:
        return None
    namesakes = list(Service.objects.filter(name=name))
    if len(found := closest(namesakes, place)) == 1:
        return found[0]
    # A target always has an environment, which says little until a namesake is in another.
    if not any(each.environment for each in namesakes):
        place = place._replace(environment="")
    return Service.objects.get_or_create(
        name=name, **place._asdict(), defaults={"origin": Origin.TARGET}
    )[0]


def _host_named(name: str) -> Host | None:
    if not name:
        return None
    return Host.known_as(name) or Host.objects.create(name=name, origin=Origin.TARGET)
