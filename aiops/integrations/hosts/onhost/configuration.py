"""Reads the configuration files that an admin has listed."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from glob import glob
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError

_MAX_FILES = 12
_MAX_BYTES = 128 << 10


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
    return [{"path": path, "changed_at": at, **_content(path)} for at, path in newest]


def _content(path: str) -> dict[str, str]:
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
