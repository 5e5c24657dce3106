"""What a Linux machine says of its memory and its processes."""

from __future__ import annotations

import grp
import hashlib
import os
import pwd
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from threading import Lock
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, open_files
from aiops.integrations.hosts.onhost.files import usage

_CPU_SAMPLE_SECONDS = 0.5
# One walk serves all the folders of a call, which has a process of its own.
_walked_once = lru_cache(maxsize=None)(open_files)
_walking = Lock()


def identify() -> str:
    return f"{_user(os.geteuid())} on {os.uname().nodename}"


def machine() -> str:
    """The same through every address and account. Clones of one image differ in their names."""
    for path in ("/etc/machine-id", "/proc/sys/kernel/random/boot_id"):
        with suppress(OSError):
            if secret := Path(path).read_bytes().strip():
                return f"{os.uname().nodename} {hashlib.sha256(secret).hexdigest()[:16]}"
    return os.uname().nodename


def usage_and_owner(path: str) -> dict[str, Any]:
    counted = usage(path)
    found = Path(path).stat()
    group = str(found.st_gid)
    with suppress(KeyError):
        group = grp.getgrgid(found.st_gid).gr_name
    owner = f"{_user(found.st_uid)}:{group}"
    return {**counted, "owner": owner, "mode": stat.filemode(found.st_mode)}


def memory() -> dict[str, int]:
    """/proc/meminfo in bytes, and `oom_kill`: how many processes were killed since boot."""
    lines = (_proc() / "meminfo").read_text().splitlines()
    figures = {line.split(":")[0]: int(line.split()[1]) * 1024 for line in lines}
    counters = dict(line.split() for line in (_proc() / "vmstat").read_text().splitlines())
    return {**figures, "oom_kill": int(counters.get("oom_kill", 0))}


def processes() -> dict[str, Any]:
    """Names only: a command line often holds a password."""
    started, before = time.monotonic(), {row["pid"]: row["cpu"] for row in _processes()}
    time.sleep(_CPU_SAMPLE_SECONDS)
    elapsed, rows = time.monotonic() - started, list(_processes())
    for row in rows:
        row["cpu"] = round(100 * (row["cpu"] - before.get(row["pid"], 0)) / elapsed, 1)
    return {"processes": rows, "load": os.getloadavg()[0], "cores": os.cpu_count()}


def deleted_open_files(folder: str) -> dict[str, Any]:
    """Files on the file system of `folder` that are deleted but still take up space."""
    proc, device, files = _proc(), Path(folder).stat().st_dev, {}
    with _walking:
        opened, hidden = _walked_once()
    for pid, descriptor, found in opened:
        if (found.st_dev, found.st_nlink) == (device, 0):
            with suppress(OSError):
                path = os.readlink(os.fsencode(descriptor)).hex()
                name = _text(proc / str(pid) / "comm").strip()
                files[found.st_ino] = [path, found.st_size, name, pid]
    return {"files": sorted(files.values(), key=itemgetter(1), reverse=True), "hidden": hidden}


def _processes() -> Iterator[dict[str, Any]]:
    for process in _proc().glob("[0-9]*"):
        with suppress(OSError):
            # The name stands in brackets, and may hold brackets itself.
            name, _, rest = _text(process / "stat").partition("(")[2].rpartition(")")
            fields = rest.split()
            if fields and int(process.name) != os.getpid():
                yield {
                    "pid": int(process.name),
                    "name": name,
                    "user": _user(process.stat().st_uid),
                    "state": fields[0],
                    "cpu": (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"),
                    "memory": int(fields[21]) * os.sysconf("SC_PAGE_SIZE"),
                }


def _proc() -> Path:
    if sys.platform != "linux":
        raise HostError("This probe reads /proc, which only Linux has.")
    return Path("/proc")


def _text(path: Path) -> str:
    return path.read_text(errors="replace")


def _user(uid: int) -> str:
    with suppress(KeyError):
        return pwd.getpwuid(uid).pw_name
    return str(uid)
