"""Compares the files of two releases."""

from __future__ import annotations

import filecmp
import os
import re
import time
from pathlib import Path

from aiops.integrations.hosts.onhost.common import encoded_path
from aiops.integrations.hosts.onhost.configuration import content_of

_COMPARING_SECONDS = 0.5
_MOST_READ, _MOST_CHARACTERS = 3, 200_000
# What is installed or written there, and what every release changes.
_NO_PART = re.compile(
    r"\..*|__pycache__|node_modules|vendor|venv|site-packages|logs?|tmp|REVISION\w*"
    r"|.*\.(pyc|log|pid|sock)"
)


def changed_files(folder: str, old: str, new: str) -> list[list[str | None]]:
    """Each one's path in hex and, if they are few, its two texts. Nothing if it takes too long."""
    deadline, roots = time.monotonic() + _COMPARING_SECONDS, (Path(folder, old), Path(folder, new))
    before, now = (_files_in(root, deadline) for root in roots)
    changed = sorted(before ^ now)
    for name in sorted(before & now):
        if time.monotonic() > deadline:
            break
        if not filecmp.cmp(roots[0] / name, roots[1] / name, shallow=False):
            changed.append(name)
    if time.monotonic() > deadline:
        return []
    if len(changed) <= _MOST_READ:
        read: list[list[str | None]] = [
            [encoded_path([name]), _text_of(roots[0], name, before), _text_of(roots[1], name, now)]
            for name in changed
        ]
        if sum(len(text or "") for row in read for text in row) <= _MOST_CHARACTERS:
            return read
    return [[encoded_path([name])] for name in changed]


def _files_in(root: Path, deadline: float) -> set[str]:
    """A link is left out: it leads to what the releases share."""
    found, pending = set(), [root]
    while pending and time.monotonic() < deadline:
        with os.scandir(pending.pop()) as entries:
            for entry in (it for it in entries if not _NO_PART.fullmatch(it.name)):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(Path(entry))
                elif entry.is_file(follow_symlinks=False):
                    found.add(os.path.relpath(entry, root))
    return found


def _text_of(root: Path, name: str, present: set[str]) -> str | None:
    """Only Python is quoted, so no other text need leave the machine."""
    wanted = name in present and name.endswith(".py")
    return content_of(str(root / name)).get("text") if wanted else ""
