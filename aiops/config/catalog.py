"""Hosts and services in a configuration file, which holds only what people declared of them."""

from collections.abc import Iterator
from typing import Any

from django.db.models import Q

from aiops.config.records import ItemError, Records, as_mapping, under
from aiops.config.values import as_list, called, editable_fields, plain_values, stored_value
from aiops.core.types import JsonObject
from incidents.catalog.environments import canonical, crosses
from incidents.catalog.models import Dependency, Host, Origin, Replica, Service, Target
from incidents.catalog.places import Place, closest
from incidents.investigation.models import RankerQuery

_DECLARED = Q(origin=Origin.DECLARED)
_REPLICA_KEYS = ["host", "instance", "job"]


class Hosts(Records):
    def write(self, record: Host, item: JsonObject) -> None:
        record.declare()
        super().write(record, item)

    def exported(self) -> Iterator[JsonObject]:
        named = Q(pk__in=Service.hosts.through.objects.values("host"))
        named |= Q(pk__in=Replica.objects.filter(found_by=None).values("host"))
        return map(self.read, Host.objects.filter(_DECLARED | named).order_by("pk"))


class Targets(Records):
    def write(self, record: Target, item: JsonObject) -> None:
        if record.discovered:
            # It takes that one's place, and inherits nothing, least of all a write connection.
            for name, field in editable_fields(Target).items():
                if name != "name":
                    setattr(record, field.attname, field.get_default())
        super().write(record, item)

    def exported(self) -> Iterator[JsonObject]:
        return map(self.read, Target.objects.filter(discovered=False).order_by("pk"))


class Services(Records):
    extra_keys = ("replicas", "depends_on")

    def find(self, item: JsonObject) -> Service:
        name, place = _identity(item)
        new = Service(name=name, **place._asdict())
        same = Service.objects.filter(name=name, **place._asdict()).first()
        return same or new.stand_in() or new

    def read(self, record: Service) -> JsonObject:
        values = super().read(record)
        for key, column in (("team", "team_id"), ("technology", "technology")):
            values[key] = values[key] if record.declares(column) else None
        replicas = map(plain_values, record.replicas.filter(found_by=None).order_by("pk"))
        values["replicas"] = [{k: one[k] for k in _REPLICA_KEYS if one[k]} for one in replicas]
        return values | {"depends_on": list(_references(record))}

    def write(self, record: Service, item: JsonObject) -> None:
        record.declare(item)
        super().write(record, item | _identity(item)[1]._asdict())
        if "replicas" in item:
            record.replicas.filter(found_by=None).delete()
        for index, given in enumerate(as_list(item.get("replicas"))):
            with under("replicas", index):
                if given in as_list(item["replicas"])[:index]:
                    raise ItemError("this replica is listed twice")
                Records(Replica).write(Replica(service=record), as_mapping(given, _REPLICA_KEYS))

    def link(self, record: Service, item: JsonObject) -> None:
        if "depends_on" not in item:
            return
        with under("depends_on"):
            callees = [row for each in as_list(item["depends_on"]) for row in _meant(each, record)]
            if record in callees:
                raise ValueError("a service cannot depend on itself")
        record.calls.filter(found_by=None).exclude(callee__in=callees).delete()
        for callee in callees:
            Dependency.objects.get_or_create(caller=record, callee=callee, found_by=None)

    def exported(self) -> Iterator[JsonObject]:
        named = Q(pk__in=Dependency.objects.filter(found_by=None).values("callee"))
        named |= Q(pk__in=RankerQuery.objects.values("service"))
        return map(self.read, Service.objects.filter(_DECLARED | named).order_by("pk"))


def _identity(item: JsonObject) -> tuple[str, Place]:
    fields, given = editable_fields(Service), {}
    for key in ("name", *Place._fields):
        with under(key):
            given[key] = stored_value(fields[key], item.get(key))
    if not (name := given.pop("name")):
        raise ItemError("required, but missing", "name")
    return name, Place(**given | {"environment": canonical(given["environment"])})


def _meant(reference: Any, caller: Service) -> list[Service]:
    """A name alone means the closest of that name to the caller, or all that are as close."""
    if isinstance(reference, dict):
        name, place = _identity(as_mapping(reference, ["name", *Place._fields]))
        rows = list(Service.objects.filter(name=name))
        found = [row for row in rows if row.place == place]
        found = found or [row for row in rows if place.covers(row.place)]
    else:
        name, place = str(reference).strip(), caller.place
        rows = called(Service, name)
        found = closest(rows, place) or rows
    if not rows:
        raise ValueError(f"there is no service called {name!r}")
    if found := [row for row in found if not crosses(row.environment, caller.environment)]:
        return found
    raise ValueError(f"there is no service called {name!r} that {caller} can reach in {place}")


def _references(caller: Service) -> Iterator[str | JsonObject]:
    callees = list(Service.objects.filter(called_by__caller=caller, called_by__found_by=None))
    for name in sorted({callee.name for callee in callees}):
        rows = [callee for callee in callees if callee.name == name]
        if set(closest(Service.objects.filter(name=name), caller.place)) == set(rows):
            yield name
        else:
            for row in rows:
                yield {"name": name} | {k: v for k, v in row.place._asdict().items() if v}
