from typing import Annotated

from pydantic import Field

from aiops.core.types import Schema
from aiops.integrations.hosts.machines import identified_by, socket_path
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import TargetKind

# A path or host:port, as seen from the machine of the target's connection.
Socket = Annotated[str, Field(pattern=r"^(/[^\x00\n]+|[A-Za-z0-9_.:\[\]-]+:\d{1,5})$")]


class HaproxyConfig(Schema):
    socket: Socket = Field(description="A stats socket of any level.")
    admin_socket: Socket | None = Field(None, description="For actions, if `socket` is not admin.")


def _proxy(target: Target) -> tuple[str, str]:
    """By the socket that changes it, so that two registrations cannot each drain a server."""
    config = HaproxyConfig.model_validate(target.config)
    return "haproxy", socket_path(config.admin_socket or config.socket)


HAPROXY = TargetKind("haproxy", "HAProxy", HaproxyConfig, ("local", "ssh"), **identified_by(_proxy))
