"""Reads and moves the symlink that says which release of a service runs."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, UntouchedError

# A version or a time, as v1.10.2 or 20270104-0930, which may be followed by a commit.
_NUMBERED = re.compile(r"(\D*)(\d+(?:[._T-]\d+)*)(?:[_+-].*)?")


def releases(link: str, folder: str) -> dict[str, Any]:
    """`releases` oldest first, `current`, `previous` or None, and `changed_at` in unix seconds."""
    current = _current(link, folder)
    times = {
        path.name: path.stat().st_mtime_ns
        for path in Path(folder).iterdir()
        if path.is_dir() and not path.is_symlink() and path.name.isprintable()
        if not path.name.startswith(".") and path.name != "lost+found"
    }
    # The link may lead to a release that was deleted.
    ranks = rank({current: float("inf"), **times})
    older = [name for name in times if ranks[name] < ranks[current]]
    previous = max(older, key=ranks.__getitem__, default=None)
    if previous and sum(ranks[name] == ranks[previous] for name in older) > 1:
        previous = None
    return {
        "releases": sorted(times, key=ranks.__getitem__),
        "current": current,
        "previous": previous,
        "newest": ranks[current] == max(ranks.values()),
        "changed_at": Path(link).lstat().st_mtime,
    }


def rank(times: dict[str, float]) -> dict[str, Any]:
    """By name if all are numbered alike, since a folder's time moves when a file is put in it."""
    found = {name: match for name in times if (match := _NUMBERED.fullmatch(name))}
    if len(found) < len(times) or len({match[1] for match in found.values()}) > 1:
        return dict(times)
    return {
        name: ([int(part) for part in re.findall(r"\d+", match[2])], times[name])
        for name, match in found.items()
    }


def switch(link: str, folder: str, expected: str, release: str) -> None:
    """By a rename, so that the link is never missing."""
    path, new = Path(link), Path(f"{link}.aiops-{os.getpid()}")
    try:
        if (current := _current(link, folder)) != expected:
            raise HostError(f"Someone else has pointed {link} at {current}.")
        if not (destination := Path(folder, release)).is_dir():
            raise HostError(f"{destination} is gone.")
        # A relative link stays one: a container may see it under another root.
        if not Path(os.readlink(link)).is_absolute():
            destination = Path(os.path.relpath(destination.resolve(), path.parent.resolve()))
        new.symlink_to(destination)
        try:
            # nginx's disable_symlinks, for one, looks at who owns the link.
            with suppress(PermissionError):
                os.lchown(new, path.lstat().st_uid, path.lstat().st_gid)
            new.replace(path)
        except OSError:
            new.unlink()
            raise
    except (HostError, OSError) as error:
        raise UntouchedError(str(error)) from None


def _current(link: str, folder: str) -> str:
    if not Path(link).is_symlink():
        raise HostError(f"{link} is not a symlink.")
    release = Path(os.path.realpath(link))
    if release.parent != Path(os.path.realpath(folder)):
        raise HostError(f"{link} leads to {release}, which is not directly in {folder}.")
    return release.name
