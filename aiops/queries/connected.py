"""What a connection has found."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import Q

from aiops.connectors.models import Connection
from incidents.catalog.models import Dependency, Host, Replica, Service


@dataclass(frozen=True)
class SeenService:
    name: str
    # Its environment, cluster and namespace, as far as they are named.
    place: str
    technology: str
    hosts: list[str]


@dataclass(frozen=True)
class SeenCall:
    caller: str
    callee: str
    guessed: bool


@dataclass(frozen=True)
class Seen:
    services: list[SeenService]
    hosts: list[str]
    calls: list[SeenCall]


def seen_through(connection: Connection) -> Seen:
    replicas = Replica.objects.filter(retired_at=None).filter(
        Q(found_by=connection) | Q(found_by=None)
    )
    hosts = defaultdict(set)
    for service, host in replicas.exclude(host=None).values_list("service", "host__name"):
        hosts[service].add(host)
    calls = Dependency.objects.filter(found_by=connection).order_by("caller__name", "callee__name")
    seen = Q(found_by=connection, retired_at=None)
    return Seen(
        [
            SeenService(it.name, str(it.place), it.technology, sorted(hosts[it.pk]))
            for it in Service.objects.filter(seen)
        ],
        list(Host.objects.filter(seen).values_list("name", flat=True)),
        [SeenCall(*row) for row in calls.values_list("caller__name", "callee__name", "guessed")],
    )
