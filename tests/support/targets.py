"""Targets with a connection of their own each."""

from aiops.connectors.models import Connection
from incidents.catalog.models import Target


def target(kind, through, address, config=None, **resource):
    connection = Connection.objects.create(
        name=f"c{Connection.objects.count()}", kind=through, config=address
    )
    return Target.objects.create(
        name=connection.name, kind=kind, connection=connection, config=config or {}, **resource
    )


def folder(path):
    return target("folder", "local", {}, {"path": path})
