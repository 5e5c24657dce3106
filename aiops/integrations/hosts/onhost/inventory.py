"""Lists the units, containers and supervised programs of a machine."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, UntouchedError
from aiops.integrations.hosts.onhost.procfs import holdings
from aiops.integrations.hosts.onhost.services import service_names, status

_MOST_PROGRAMS = 200
_OF_THE_SYSTEM = re.compile(
    r"(systemd-.*|(serial-)?getty@.*|user@.*|dbus.*|polkit|udisks2|snapd|unattended-upgrades"
    r"|multipathd|irqbalance|ModemManager|sshd?)\.service"
)


def programs(managers: list[dict[str, Any]]) -> dict[str, Any]:
    """A manager that the machine does not have is no problem."""
    found: dict[str, Any] = {"programs": [], "problems": []}
    for manager in managers:
        try:
            if manager["socket"] and not Path(manager["socket"]).exists():
                continue
            names = [it for it in service_names(manager) if not _OF_THE_SYSTEM.fullmatch(it)]
        except UntouchedError:
            continue
        except (HostError, OSError) as error:
            if "not been booted with systemd" not in str(error):
                found["problems"].append(str(error))
            continue
        for name in sorted(names)[:_MOST_PROGRAMS]:
            try:
                pid = status({**manager, "name": name})["pid"]
            except HostError as error:
                found["problems"].append(str(error))
                continue
            # A container's paths are not the machine's.
            held = holdings(pid, with_paths=manager["manager"] != "docker") if pid else {}
            found["programs"].append({**manager, "name": name, **held})
    return found
