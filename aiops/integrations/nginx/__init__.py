"""nginx. It is read and changed as a service on a host."""

from aiops.core.registry import Integration
from aiops.core.types import JsonObject
from incidents.coverage.declarations import Program


def _suggests(program: Program) -> dict[str, JsonObject]:
    if "nginx" not in program.processes or program.config.get("manager") == "docker":
        return {}
    named = ["-c", program.config_files[0]] if program.config_files else []
    return {program.kind: {"config_test": ["nginx", "-t", *named], "reload_signal": "HUP"}}


integration = Integration(
    name="nginx",
    title="nginx",
    suggests=_suggests,
)
