"""Reads the end of log files and of the journal."""

from __future__ import annotations

import json
import os
import stat
import time
from contextlib import suppress
from glob import glob
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, run_program

_MAX_FILES = 8
_TAIL_BYTES = 1 << 20
_LONGEST_MESSAGE = 16_000


def tail_files(patterns: list[str]) -> list[dict[str, Any]]:
    """The `text` at the end of the newest files, with when each was `written` and its `offset`."""
    paths = {path for pattern in patterns for path in glob(pattern)}  # noqa: PTH207
    files = []
    for path in paths:
        with suppress(FileNotFoundError):
            found = os.lstat(path)
            # Whoever writes logs could otherwise link any file that this user can read.
            if stat.S_ISREG(found.st_mode) and not path.endswith((".gz", ".xz", ".zst", ".bz2")):
                files.append((found.st_mtime, path))
    if not files:
        raise HostError(f"No plain file matches {', '.join(patterns)}.")
    return [_tail(path, written) for written, path in sorted(files)[-_MAX_FILES:]]


def _tail(path: str, written: float) -> dict[str, Any]:
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        start = file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
        text = file.read(_TAIL_BYTES).decode("utf-8-sig", errors="replace")
    return {
        "text": text.partition("\n")[2] if start else text,
        "path": path,
        "written": written,
        "offset": time.localtime(written).tm_gmtoff,
    }


def journal(unit: str, start: float, end: float, most: int) -> list[tuple[float, str]]:
    """The last (unix seconds, message) of a unit or, without one, of the whole machine."""
    argv = ["journalctl", "--no-pager", "--quiet", "--output=json", "--output-fields=MESSAGE"]
    # Without --all, a message of over 4,096 bytes comes as null.
    argv += [
        "--all",
        f"--since=@{start:.6f}",
        f"--until=@{end:.6f}",
        "--reverse",
        f"--lines={most}",
    ]
    # The newest come first, and are the ones to keep if long messages fill the room.
    ran = run_program([*argv, f"--unit={unit}"] if unit else argv, 12, 8 << 20, keep_start=True)
    if ran["code"]:
        raise HostError(f"journalctl failed: {ran['output'][-300:].strip()}")
    whole = ran["output"].split("\n")[:-1]
    entries = [json.loads(line) for line in whole if line.startswith('{"')]
    return sorted(
        (int(entry["__REALTIME_TIMESTAMP"]) / 1e6, _text(entry.get("MESSAGE"))[:_LONGEST_MESSAGE])
        for entry in entries
    )


def _text(field: Any) -> str:
    """What is not printable UTF-8 comes as a list of bytes, and a repeated field as a list."""
    if not isinstance(field, list):
        return field or ""
    if all(isinstance(item, int) for item in field):
        return bytes(field).decode(errors="replace")
    return " ".join(map(_text, field))
