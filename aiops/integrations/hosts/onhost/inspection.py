"""All that the look reads of a process, a folder or a machine, in one call each."""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Any, Callable

from aiops.integrations.hosts.onhost.common import HostError
from aiops.integrations.hosts.onhost.configuration import set_up
from aiops.integrations.hosts.onhost.files import usage
from aiops.integrations.hosts.onhost.logs import journal, tail_files
from aiops.integrations.hosts.onhost.procfs import read_tree, started_at
from aiops.integrations.hosts.onhost.release_files import changed_files
from aiops.integrations.hosts.onhost.releases import releases
from aiops.integrations.hosts.onhost.services import config_test, status
from aiops.integrations.hosts.onhost.system import deleted_open_files, memory, processes

_JOURNAL_SECONDS, _JOURNAL_LINES = 3600, 3000
_SECONDS, _WALK_SECONDS = 3.5, 1
_FRESH_SECONDS = 6 * 3600
# The frames of a stack trace are most of a failing service's log, and no sign reads them.
_INDENTED = re.compile(r"\n[ \t].*")
# Asking a network file system for its size can hang.
_LOCAL = re.compile(r"ext\d|xfs|btrfs|zfs|f2fs|vfat|tmpfs|overlay")
_MOST_MOUNTS = 100


def each(calls: list[tuple[str, list[Any]]]) -> list[dict[str, Any]]:
    """Side by side. One that hangs is left behind, and costs only its own answer."""
    functions: dict[str, Callable[..., Any]] = {
        it.__name__: it for it in (process, settings, folder, machine)
    }
    answers: list[dict[str, Any]] = [{"error": f"No answer within {_SECONDS} s."} for _ in calls]

    def answer(place: int, name: str, args: list[Any]) -> None:
        try:
            answers[place] = {"result": functions[name](*args)}
        except Exception as error:  # noqa: BLE001
            answers[place] = {"error": str(error) or repr(error)}

    threads = [Thread(target=answer, args=(n, *it), daemon=True) for n, it in enumerate(calls)]
    for thread in threads:
        thread.start()
    deadline = time.monotonic() + _SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
    return list(answers)


def process(service: dict[str, Any]) -> dict[str, Any]:
    """A part that cannot be read is named in `problems`, and costs no other."""
    found: dict[str, Any] = {"problems": [], "files": []}
    _try(found, "status", status, service)
    told = found.get("status", {})
    if told.get("pid"):
        _try(found, "tree", read_tree, told["pid"])
    found["settings"] = _set_up(service, told)
    if service["log_files"]:
        _try(found, "files", _logs, service["log_files"])
    # What a program says as it dies goes to its manager, and not into its own log.
    read = {file["path"] for file in found["files"]}
    with suppress(HostError, OSError):
        found["files"] += _logs([it for it in told.get("outputs", []) if it not in read])
    if service["manager"] == "systemd":
        now = time.time()
        _try(
            found, "journal", journal, service["name"], now - _JOURNAL_SECONDS, now, _JOURNAL_LINES
        )
    if service["config_test"]:
        _try(found, "config", config_test, service["config_test"])
    if service["release_link"]:
        _try(found, "release", releases, service["release_link"], service["releases_folder"])
    if (link := found.get("release")) and _is_fresh(link):
        with suppress(OSError):
            names = link["previous"], link["current"]
            found["changed_files"] = changed_files(service["releases_folder"], *names)
    return found


def _is_fresh(link: dict[str, Any]) -> bool:
    return link["previous"] and link["newest"] and time.time() - link["changed_at"] < _FRESH_SECONDS


def settings(service: dict[str, Any]) -> dict[str, Any]:
    """Nothing while it does not run, since they would be incomplete."""
    told = status(service)
    return _set_up(service, told) if told["pid"] else {}


def _set_up(service: dict[str, Any], told: dict[str, Any]) -> dict[str, Any]:
    pid = told.get("pid") or 0
    return set_up(pid, started_at(pid), service["config_files"])


def folder(path: str, has_quota: bool) -> dict[str, Any]:
    real = Path(path).resolve(strict=True)
    mount = next(it for it in (real, *real.parents) if it.is_mount() or it == it.parent)
    found = _file_system(str(mount))
    if has_quota or found["free"] < 0.2 * found["size"]:
        found["content"] = usage(path, _WALK_SECONDS)
        found["deleted"] = deleted_open_files(path)["files"][:20]
    return {**found, "path": str(real)}


def machine(log_files: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = {"problems": [], "files": [], "memory": memory(), "mounts": []}
    found["boot"] = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    writable = [it[1] for it in mounts if _LOCAL.fullmatch(it[2]) and it[3].startswith("rw")]
    for mount in sorted(set(writable))[:_MOST_MOUNTS]:
        with suppress(OSError):
            found["mounts"].append(_file_system(mount))
    for system in (it for it in found["mounts"] if it["free"] < 0.1 * it["size"]):
        with suppress(OSError):
            system["deleted"] = deleted_open_files(system["mountpoint"])["files"][:20]
    found["load"] = os.getloadavg()[0] / (os.cpu_count() or 1)
    if found["load"] > 1 or found["memory"]["MemAvailable"] < 0.2 * found["memory"]["MemTotal"]:
        every = processes()["processes"]
        found["top"] = {key: max(every, key=lambda it: it[key]) for key in ("cpu", "memory")}
    if log_files:
        _try(found, "files", _logs, log_files)
    return found


def _logs(patterns: list[str]) -> list[dict[str, Any]]:
    return [
        {**file, "text": _INDENTED.sub("", file["text"])}
        for file in tail_files(patterns)
        if file["text"]
    ]


def _file_system(mount: str) -> dict[str, Any]:
    system = os.statvfs(mount)
    return {
        "mountpoint": mount,
        "size": system.f_blocks * system.f_frsize,
        "free": system.f_bavail * system.f_frsize,
        "inodes": system.f_files,
        "free_inodes": system.f_ffree,
    }


def _try(found: dict[str, Any], key: str, read: Callable[..., Any], *args: Any) -> None:
    try:
        found[key] = read(*args)
    except (HostError, OSError) as error:
        found["problems"].append(str(error))
