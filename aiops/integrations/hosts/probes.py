from typing import Literal

from django.template.defaultfilters import filesizeformat
from django.utils.translation import gettext as _
from pydantic import Field

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import on_host, shown_path
from aiops.integrations.hosts.folders import Mountpoint, find_folder
from aiops.integrations.hosts.onhost import services, system
from aiops.integrations.hosts.targets import FolderConfig, ProcessConfig
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, reading_of, table
from incidents.evidence.probes.targets import TargetProbe

_TOP = 15


class ProcessStatus(TargetProbe):
    """What supervisor, systemd or Docker says of a service."""

    name = "process_status"
    signal = Signal.STATE
    target_kinds = (Target.Kind.PROCESS,)
    gives = {
        "running": "Whether it is up.",
        "state": "The manager's own word, as running, exited, fatal, failed or unhealthy.",
        "pid": "Its process id; 0 if it has none.",
        "detail": "What else the manager says, such as how it last ended.",
        "start_fails": "Whether it ends as soon as it is started. No data while it starts.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        status = status_of(target)
        starting = status["state"] in ("starting", "activating")
        status["start_fails"] = None if starting else status["ending"]["kind"] == "start fails"
        values = {key: status[key] for key in self.gives}
        query = "{manager} status {name}".format_map(service_of(target))
        return reading_of(status_sentence(target, status), values, query)


def service_of(target: Target) -> JsonObject:
    return ProcessConfig.model_validate(target.config).model_dump()


def status_of(target: Target) -> JsonObject:
    return on_host(target.connection, services.status, service_of(target))


def status_sentence(target: Target, status: JsonObject) -> str:
    words = status | {"name": service_of(target)["name"]}
    return recorded("%(name)s is %(state)s (%(detail)s).", **words)


class FolderProbe(TargetProbe):
    target_kinds = (Target.Kind.FOLDER,)

    mountpoint: Mountpoint = ""

    def choose(self, scope: Scope) -> Target:
        return find_folder(self.target, self.mountpoint, scope)


class DiskUsage(FolderProbe):
    """How full a folder's file system or quota is, what fills it, and its owner and mode."""

    name = "disk_usage"
    signal = Signal.STATE
    gives = {
        "used_percent": "Of the folder's quota or, without one, of its file system.",
        "used_bytes": "The same, in bytes.",
        "free_bytes": "What can still be written.",
        "inodes_used_percent": "Of the file system's inodes.",
        "folder_bytes": "What the folder holds; no data if it is too large to count.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        config = FolderConfig.model_validate(target.config)
        usage = on_host(target.connection, system.usage_and_owner, config.path)
        used, free = usage["used"], usage["free"]
        size = used + free
        if config.quota_bytes:
            if (used := usage["folder_bytes"]) is None:
                raise RefusedError(
                    _("%(path)s has too many files to count against a quota.")
                    % {"path": config.path}
                )
            size = config.quota_bytes
            free = min(free, max(0, size - used))
        inodes = usage["inodes"]
        percent = 100 * used / size
        fullness = recorded(
            "%(path)s is %(percent).0f%% full; %(free)s is free.",
            path=config.path,
            percent=percent,
            free=filesizeformat(free),
        )
        ownership = recorded(
            "It belongs to %(owner)s, with mode %(mode)s.", owner=usage["owner"], mode=usage["mode"]
        )
        return Reading(
            f"{fullness} {ownership}",
            {
                "used_percent": percent,
                "used_bytes": used,
                "free_bytes": free,
                "inodes_used_percent": 100 * (1 - usage["free_inodes"] / inodes)
                if inodes
                else None,
                "folder_bytes": usage["folder_bytes"],
            },
            recorded("usage of %(path)s", path=config.path),
            data=table(
                ["largest entries", "size"],
                ([shown_path(name), filesizeformat(size)] for name, size in usage["largest"]),
            ),
        )


class DeletedOpenFiles(FolderProbe):
    """Deleted files that a process holds open, so that they still fill a folder's file system."""

    name = "deleted_open_files"
    signal = Signal.STATE
    gives = {
        "bytes": "The space that they hold. No data if none is seen but some processes are hidden.",
        "count": "How many there are.",
        "holder": "The process that holds the largest.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        path = FolderConfig.model_validate(target.config).path
        found = on_host(target.connection, system.deleted_open_files, path)
        rows = [[shown_path(name), *rest] for name, *rest in found["files"]]
        total = sum(file[1] for file in found["files"])
        summary = recorded(
            "%(count)s deleted files hold %(total)s.", count=len(rows), total=filesizeformat(total)
        )
        values = {"bytes": total, "count": len(rows), "holder": rows[0][2] if rows else ""}
        if found["hidden"]:
            summary += recorded(
                " The connection's user cannot look into %(hidden)s processes.",
                hidden=found["hidden"],
            )
        return Reading(
            summary,
            dict.fromkeys(values) if found["hidden"] and not rows else values,
            recorded("deleted but open files on the file system of %(path)s", path=path),
            data=table(["file", "bytes", "process", "pid"], rows[:_TOP]),
        )


class MachineProbe(TargetProbe):
    """Reads the whole machine of a target, so the reading is about neither it nor its service."""

    signal = Signal.STATE
    target_kinds = (Target.Kind.HOST, Target.Kind.PROCESS)

    def component(self, target: Target) -> str:
        return target.node or target.host


class Memory(MachineProbe):
    """A machine's memory and swap, and how often its kernel has killed for lack of memory."""

    name = "memory"
    gives = {
        "used_percent": "The share that is not available to new work.",
        "available_bytes": "What is available without swapping.",
        "swap_used_bytes": "What is swapped out.",
        "oom_kills": "Since the machine started.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        memory = on_host(target.connection, system.memory)
        percent = 100 * (1 - memory["MemAvailable"] / memory["MemTotal"])
        return reading_of(
            recorded(
                "%(percent).0f%% of %(total)s is in use.",
                percent=percent,
                total=filesizeformat(memory["MemTotal"]),
            ),
            {
                "used_percent": percent,
                "available_bytes": memory["MemAvailable"],
                "swap_used_bytes": memory["SwapTotal"] - memory["SwapFree"],
                "oom_kills": memory["oom_kill"],
            },
            "/proc/meminfo",
        )


class Processes(MachineProbe):
    """The processes of a machine that use the most CPU or memory."""

    name = "processes"
    gives = {
        "top": "The name of the first.",
        "cpu_percent": "What the first uses, of one core.",
        "memory_bytes": "The resident memory of the first.",
        "count": "How many processes match.",
        "zombies": "How many of them have ended and were not collected.",
        "load_per_core": "The machine's load over one minute.",
    }

    by: Literal["cpu", "memory"] = "cpu"
    named: str = Field("", max_length=100, description="Only those with this in their name.")

    def read(self, target: Target, scope: Scope) -> Reading:
        machine = on_host(target.connection, system.processes)
        # The kernel keeps 15 characters of a name.
        wanted = self.named.casefold()[:15]
        rows = [row for row in machine["processes"] if wanted in row["name"].casefold()]
        rows.sort(key=lambda row: row[self.by], reverse=True)
        top = rows[0] if rows else {}
        columns = ["pid", "name", "user", "state", "cpu", "memory"]
        return Reading(
            recorded(
                "%(count)s processes; %(top)s uses most %(resource)s.",
                count=len(rows),
                top=top["name"],
                resource=self.by,
            )
            if top
            else recorded("0 processes."),
            {
                "top": top.get("name"),
                "cpu_percent": top.get("cpu"),
                "memory_bytes": top.get("memory"),
                "count": len(rows),
                "zombies": sum(row["state"] == "Z" for row in rows),
                "load_per_core": machine["load"] / machine["cores"],
            },
            recorded("processes by %(by)s", by=self.by),
            data=table(columns, ([row[key] for key in columns] for row in rows[:_TOP])),
        )
