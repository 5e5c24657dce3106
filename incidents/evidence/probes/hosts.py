from django.template.defaultfilters import filesizeformat

from aiops.connectors.hosts import on_host, shown_path
from aiops.connectors.onhost import files, services
from aiops.core.errors import RefusedError
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import FolderConfig, ProcessConfig
from incidents.evidence.probes.base import Reading, Scope, Signal, table
from incidents.evidence.probes.targets import TargetProbe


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
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        config = ProcessConfig.model_validate(target.config)
        status = on_host(target.connection, services.status, config.model_dump())
        values = {key: status[key] for key in self.gives}
        return Reading(
            f"{config.name} is {status['state']} ({status['detail']}).",
            values,
            f"{config.manager} status {config.name}",
            data=table(list(values), [[*values.values()]]),
        )


class DiskUsage(TargetProbe):
    """How full a folder's file system or quota is, in bytes and inodes, and what fills it."""

    name = "disk_usage"
    signal = Signal.STATE
    target_kinds = (Target.Kind.FOLDER,)
    gives = {
        "used_percent": "Of the folder's quota or, without one, of its file system.",
        "used_bytes": "The same, in bytes.",
        "free_bytes": "What can still be written.",
        "inodes_used_percent": "Of the file system's inodes.",
        "folder_bytes": "What the folder holds; no data if it is too large to count.",
    }

    def read(self, target: Target, scope: Scope) -> Reading:
        config = FolderConfig.model_validate(target.config)
        usage = on_host(target.connection, files.usage, config.path)
        used, free = usage["used"], usage["free"]
        size = used + free
        if config.quota_bytes:
            if (used := usage["folder_bytes"]) is None:
                raise RefusedError(f"{config.path} has too many files to count against a quota.")
            size = config.quota_bytes
            free = min(free, max(0, size - used))
        inodes = usage["inodes"]
        percent = 100 * used / size
        return Reading(
            f"{config.path} is {percent:.0f}% full; {filesizeformat(free)} is free.",
            {
                "used_percent": percent,
                "used_bytes": used,
                "free_bytes": free,
                "inodes_used_percent": 100 * (1 - usage["free_inodes"] / inodes)
                if inodes
                else None,
                "folder_bytes": usage["folder_bytes"],
            },
            f"usage of {config.path}",
            data=table(
                ["largest entries", "size"],
                ([shown_path(name), filesizeformat(size)] for name, size in usage["largest"]),
            ),
        )
