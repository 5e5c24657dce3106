"""Reads how a program is set up: its files, its command line and its environment."""

from __future__ import annotations

import os
import re
import stat
from contextlib import suppress
from glob import glob
from itertools import islice
from pathlib import Path
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError

_MAX_FILES = 12
_MAX_BYTES = 128 << 10
_MAX_BYTES_IN_ALL = 256 << 10
_NAMED = re.compile(r".*\.(conf|cfg|cnf|ini|ya?ml|toml|json|properties|env|xml|py|js|jar)")
_BESIDE = re.compile(
    r".*\.(conf|cfg|ini|ya?ml|toml|json|properties|env)|(.*[._])?(conf|config|settings)\.(py|js|rb)"
)
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
# A process manager, or a master that reloads, gives each start its own.
_OF_ONE_START = re.compile(
    r"(INVOCATION_ID|JOURNAL_STREAM|HOSTNAME|(OLD)?PWD|SHLVL|_|\w*PID|MEMORY_PRESSURE_\w+"
    r"|LISTEN_FDS|GUNICORN_FD|WERKZEUG_SERVER_FD|NODE_CHANNEL_FD|NGINX"
    r"|HAPROXY_(PROCESSES|MWORKER_\w+|\w+_FD|LOAD_SUCCESS|MASTER_CLI))="
)


def read_files(patterns: list[str]) -> list[dict[str, Any]]:
    """The `path`, `changed_at` and `text` of the newest. One that is not read has a `problem`."""
    found = []
    for path in {path for pattern in patterns for path in glob(pattern)}:  # noqa: PTH207
        with suppress(FileNotFoundError):
            status = os.lstat(path)
            if not stat.S_ISDIR(status.st_mode):
                found.append((status.st_mtime, path))
    if not found:
        raise HostError(f"No file matches {', '.join(patterns)}.")
    newest = sorted(found, reverse=True)[:_MAX_FILES]
    return [{"path": path, "changed_at": at, **content_of(path)} for at, path in newest]


def set_up(pid: int, started: float, patterns: list[str]) -> dict[str, Any]:
    """With its secrets. `pid` is 0 if it does not run, and what is not ours to read is left out."""
    files: list[dict[str, Any]] = []
    with suppress(HostError):
        files += [{**it, "listed": True} for it in read_files(patterns)]
    found: dict[str, Any] = {"files": files, "started_at": started}
    process = Path("/proc", str(pid))
    with suppress(OSError):
        found["limits"] = [_limit(it) for it in _text(process / "limits").splitlines()[1:]]
        found["arguments"] = _text(process / "cmdline").rstrip("\0 ").split("\0")
        listed = {os.path.realpath(it["path"]) for it in files}
        files += [
            {"path": path, "changed_at": at, **content_of(path)}
            for at, path in _files_of(process, found["arguments"], started)
            if os.path.realpath(path) not in listed
        ]
        variables = filter(_VARIABLE.match, _text(process / "environ").split("\0"))
        found["environment"] = sorted(it for it in variables if not _OF_ONE_START.match(it))
    room = _MAX_BYTES_IN_ALL
    for file in files:
        room -= len(file.get("text", ""))
        if room < 0:
            file.pop("text", None)
    return found


def _files_of(process: Path, arguments: list[str], started: float) -> list[tuple[float, str]]:
    """The newest of those that its command line names, or that lie where it runs."""
    found: set[tuple[float, str]] = set()
    with suppress(OSError):
        here = Path(os.readlink(process / "cwd"))
        named = (here / it for it in re.split("[ =]", " ".join(arguments)) if _NAMED.fullmatch(it))
        found |= {(it.stat().st_mtime, str(it)) for it in named if it.is_file()}
        beside = (it for it in islice(here.iterdir(), 200) if _BESIDE.fullmatch(it.name))
        times = [(it.stat().st_mtime, str(it)) for it in beside if it.is_file()]
        # One that was written since it started is more likely its data.
        found |= {it for it in times if it[0] <= started + 1}
    return sorted(found, reverse=True)[:_MAX_FILES]


def _limit(line: str) -> str:
    name, soft = re.split(r" {2,}", line)[:2]
    return f"{name.lower().replace(' ', '_')} {soft}"


def _text(path: Path) -> str:
    return path.read_text(errors="replace")


def content_of(path: str) -> dict[str, str]:
    # Whoever may write in its folder could otherwise link any file that this user can read.
    if os.path.islink(path):  # noqa: PTH114
        return {"problem": "it is a link; list the file that it leads to"}
    try:
        with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            plain = stat.S_ISREG(os.fstat(file.fileno()).st_mode)
            content = file.read(_MAX_BYTES + 1) if plain else b"\0"
    except OSError as error:
        return {"problem": error.strerror or "it cannot be opened"}
    # Half a secret would no longer be recognised, so a file is read whole or not at all.
    if len(content) > _MAX_BYTES or b"\0" in content:
        return {"problem": "it is too large, or no text"}
    return {"text": content.decode("utf-8-sig", errors="replace")}
