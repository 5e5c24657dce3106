from typing import Annotated

from pydantic import Field

from aiops.core.types import JsonObject, Schema
from aiops.integrations.hosts.machines import on_a_host, socket_path
from incidents.catalog.models import Target
from incidents.coverage.declarations import Program

# A path or host:port, as seen from the machine of the target's connection.
Socket = Annotated[str, Field(pattern=r"^(/[^\x00\n]+|[A-Za-z0-9_.:\[\]-]+:\d{1,5})$")]


class HaproxyConfig(Schema):
    socket: Socket = Field(description="A stats socket of any level.")
    admin_socket: Socket | None = Field(None, description="For actions, if `socket` is not admin.")


def _proxy(target: Target) -> tuple[str, str]:
    """By the socket that changes it, so that two registrations cannot each drain a server."""
    config = HaproxyConfig.model_validate(target.config)
    return "haproxy", socket_path(config.admin_socket or config.socket)


HAPROXY = on_a_host("haproxy", "HAProxy", HaproxyConfig, _proxy)


def suggests(program: Program) -> dict[str, JsonObject]:
    """The test of its configuration, and its runtime API. The master's socket speaks another."""
    found: dict[str, JsonObject] = {}
    if files := [word for path in program.config_files for word in ("-f", path)]:
        found[program.kind] = {"config_test": ["haproxy", "-c", *files], "reload_signal": "USR2"}
    if sockets := [path for path in program.sockets if "master" not in path]:
        found[HAPROXY.name] = {"socket": min(sockets, key=lambda path: "admin" in path)}
    return found
