from django.db import models

from incidents.catalog.models import Service, Target


class HostSearch(models.Model):
    """The last search of a host for what runs there."""

    host = models.OneToOneField(Target, models.CASCADE, related_name="search")
    # None while it waits for a worker.
    finished_at = models.DateTimeField(null=True)
    problems = models.JSONField(default=list)

    def __str__(self) -> str:
        return str(self.host)


class Suggestion(models.Model):
    """A target that was found on a host. Nothing is read through it until an admin accepts it."""

    found_through = models.ForeignKey(Target, models.CASCADE, related_name="suggestions")
    # The unit, the container or the program.
    program = models.CharField()
    kind = models.CharField()
    config = models.JSONField(default=dict)
    # A name, since the catalogue may not have it yet. Empty for an exporter.
    service = models.CharField(blank=True)
    instance = models.CharField(blank=True)
    technology = models.CharField(blank=True)
    ports = models.JSONField(default=list)
    # As db1:5432. A call is added once what listens there is accepted too.
    calls = models.JSONField(default=list)
    # It is a known service or technology, or it listens. Others are not ticked beforehand.
    recommended = models.BooleanField(default=False)
    # Set once it is accepted.
    target = models.OneToOneField(Target, models.CASCADE, null=True, related_name="suggestion")

    class Meta:
        ordering = ["found_through", "program", "pk"]

    def __str__(self) -> str:
        return self.program

    def settings(self) -> list[str]:
        """All that would be registered, for the admin to read."""
        values = ((key, it if isinstance(it, list) else [it]) for key, it in self.config.items())
        return [f"{key}: {' '.join(map(str, it))}" for key, it in values if key != "name"]


class ServiceLook(models.Model):
    """The last look at a service that a person asked for."""

    service = models.OneToOneField(Service, models.CASCADE, related_name="last_look")
    asked_at = models.DateTimeField()
    # None while it waits for a worker.
    finished_at = models.DateTimeField(null=True)
    # A `diagnose.Report`, or else why there is none.
    report = models.JSONField(default=dict)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return str(self.service)
