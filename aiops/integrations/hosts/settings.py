"""How a process is set up, as the look compares it."""

import re

from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.batches import inspect
from aiops.integrations.hosts.onhost import inspection
from aiops.integrations.hosts.targets import ProcessConfig
from incidents.catalog.models import Target
from incidents.investigation.look.question import Settings


def read_settings(target: Target) -> list[Settings]:
    config = ProcessConfig.model_validate(target.config)
    return settings_in(inspect(target.connection, inspection.settings, config.model_dump()))


def settings_in(found: JsonObject) -> list[Settings]:
    settings = [
        Settings(
            file["path"],
            recorded("The file %(path)s", path=file["path"]),
            file.get("text"),
            file["changed_at"],
            is_file=True,
            shown="listed" in file,
        )
        for file in sorted(found.get("files", []), key=lambda it: it["path"])
    ]
    started = found.get("started_at")
    if arguments := found.get("arguments"):
        options = _options(arguments)
        settings.append(Settings("arguments", recorded("The command line"), options, started))
    if variables := found.get("environment"):
        text = "\n".join(map(_one_line, variables))
        settings.append(Settings("environment", recorded("The environment"), text, started))
    if limits := found.get("limits"):
        settings.append(Settings("limits", recorded("A limit"), "\n".join(limits), shown=True))
    return settings


def _options(arguments: list[str]) -> str:
    """One a line, with its values."""
    # A program that sets its own title has it all in one argument.
    words = arguments[0].split() if len(arguments) == 1 else map(_one_line, arguments)
    return "".join(("\n" if re.match(r"--?[A-Za-z]", it) else " ") + it for it in words).strip()


def _one_line(text: str) -> str:
    """A value's later lines would pass for settings, whose names are shown."""
    return " ".join(text.split())
