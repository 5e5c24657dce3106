"""Keeps a target for each thing that a connection shows, so that nobody has to register one."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from zlib import crc32

from django.db.models import ProtectedError

from aiops.connectors.models import Connection
from incidents.catalog.models import Host, Service, Target
from incidents.catalog.surveys import FoundTarget, ServiceName

_FOLLOWED = (
    *("cluster", "environment", "service"),
    *("write_connection_id", "catalog_service_id", "catalog_host_id"),
)


def replace_targets(
    connection: Connection,
    found: Sequence[FoundTarget],
    services: Mapping[ServiceName, Service],
    hosts: Mapping[str, Host],
) -> None:
    """Touches only those that this connection has discovered."""
    stored = {_key(it): it for it in Target.objects.filter(connection=connection, discovered=True)}
    taken, new = set(Target.objects.values_list("name", flat=True)), []
    for target, service in found:
        target.connection, target.discovered = connection, True
        target.catalog_service = services[service] if service else None
        target.catalog_host = hosts.get(target.host or target.node)
        if (row := stored.pop(_key(target), None)) is None:
            target.name = _free_name(target, taken)
            taken.add(target.name)
            new.append(target)
        elif any(getattr(row, it) != getattr(target, it) for it in _FOLLOWED):
            values = {it: getattr(target, it) for it in _FOLLOWED}
            Target.objects.filter(pk=row.pk, discovered=True).update(**values)
    Target.objects.bulk_create(new, ignore_conflicts=True, batch_size=1000)
    for gone in stored.values():
        # One that a fix has reserved stays until that is over.
        with suppress(ProtectedError):
            gone.delete()


def _key(target: Target) -> str:
    parts = target.kind, target.namespace, target.node, target.host, target.config
    return json.dumps(parts, sort_keys=True)


def _free_name(target: Target, taken: set[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_-]", "-", target.name)[:90]
    mark = crc32(f"{target.connection.name}{_key(target)}".encode())
    return f"{name}-{mark:08x}" if name in taken else name
