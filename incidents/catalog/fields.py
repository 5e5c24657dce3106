"""The columns that say what a row is about, and where."""

from operator import attrgetter

from django.contrib.postgres.indexes import GinIndex, HashIndex
from django.db import models

from incidents.catalog.environments import canonical
from incidents.catalog.places import Place
from incidents.catalog.resource import RESOURCE_PARTS, Resource

_parts = attrgetter(*RESOURCE_PARTS)


def by_part(table: str, part: str) -> models.Index:
    """A hash, which takes a text of any length."""
    return HashIndex(fields=[part], condition=~models.Q(**{part: ""}), name=f"{table}_by_{part}")


def by_member(table: str, column: str) -> models.Index:
    """Of a JSON list. With `fastupdate`, each search would read through all recent writes."""
    return GinIndex(fields=[column], fastupdate=False, name=f"{table}_by_{column}")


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
        return Resource(*[*_parts(self), canonical(self.environment)])


class PlaceFields(models.Model):
    environment = models.CharField(max_length=50, blank=True, default="", db_default="")
    cluster = models.CharField(max_length=253, blank=True, default="", db_default="")
    namespace = models.CharField(max_length=253, blank=True, default="", db_default="")

    class Meta:
        abstract = True

    @property
    def place(self) -> Place:
        return Place(self.environment, self.cluster, self.namespace)
