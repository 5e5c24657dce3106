"""The servers of a HAProxy target."""

from typing import Annotated

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.types import JsonObject
from aiops.integrations.haproxy import onhost
from aiops.integrations.haproxy.targets import HaproxyConfig
from aiops.integrations.hosts.calls import on_host
from incidents.catalog.models import Target

Name = Annotated[str, Field(max_length=200)]
_NAMED_IN_AN_ERROR = 20


def servers_of(target: Target) -> list[JsonObject]:
    socket = HaproxyConfig.model_validate(target.config).socket
    return on_host(target.connection, onhost.servers, socket)


def full_name(server: JsonObject) -> str:
    return f"{server['backend']}/{server['name']}"


def matching(servers: list[JsonObject], backend: str, name: str) -> list[JsonObject]:
    """At least one. `name` is a server's name or its address; an empty argument fits all."""
    found = [
        server
        for server in servers
        if backend in ("", server["backend"]) and name in ("", server["name"], server["address"])
    ]
    if not found:
        known = ", ".join(map(full_name, servers[:_NAMED_IN_AN_ERROR])) or "-"
        raise RefusedError(
            _("HAProxy has no server %(name)s. It has: %(known)s.")
            % {"name": f"{backend or '*'}/{name or '*'}", "known": known}
        )
    return found
