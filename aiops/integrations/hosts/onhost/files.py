"""Measures folders, and deletes files inside one.

Every step goes through a descriptor of the folder above, opened without following links, so a
name that is swapped on the way cannot lead out of the folder.
"""

from __future__ import annotations

import os
import re
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from aiops.integrations.hosts.onhost.common import (
    HostError,
    UntouchedError,
    encoded_path,
    open_files,
    run_program,
)

# See `main._call`.
KEEPS_NOTHING = True
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_DEPTH = 50
_DEEPEST = 5
_WALK_SECONDS = 10
_MOST_LEASES = 500


def usage(path: str, seconds: float = _WALK_SECONDS) -> dict[str, Any]:
    """The file system's figures, and what the folder holds, as far as there is time to count."""
    system = os.statvfs(path)
    sizes: Counter[str] = Counter()
    below: Counter[tuple[str, ...]] = Counter()
    complete = True
    with _opened(os.path.realpath(path)) as folder:
        try:
            for parts, found in _walk(folder, (), time.monotonic() + seconds):
                sizes[parts[0]] += found.st_size
                for depth in range(1, min(len(parts), _DEEPEST) + 1):
                    below[parts[:depth]] += found.st_size
        except TimeoutError:
            complete = False
    # The deepest path that still holds most of the largest.
    most = max(sizes.values(), default=0)
    heavy = [parts for parts, size in below.items() if size > 0.6 * most]
    bulk = max(heavy, key=lambda parts: (sizes[parts[0]], len(parts)), default=None)
    return {
        "bulk": bulk and [encoded_path(bulk), below[bulk]],
        "used": (system.f_blocks - system.f_bfree) * system.f_frsize,
        "free": system.f_bavail * system.f_frsize,
        "inodes": system.f_files,
        "free_inodes": system.f_ffree,
        "folder_bytes": sum(sizes.values()) if complete else None,
        "largest": [[encoded_path([name]), size] for name, size in sizes.most_common(15)],
    }


def file_system(path: str, mountpoint: str) -> dict[str, Any]:
    """Where the folder's file system is mounted, and whether `mountpoint` names that one."""
    folder, named, mounts = Path(path).resolve(strict=True), Path(mountpoint), _mounts()
    above = [folder, *folder.parents]
    own = next(each for each in above if str(each) in mounts or each.is_mount())
    if str(named) in mounts and str(own) in mounts:
        # One device can be mounted in several places.
        same = mounts[str(named)] == mounts[str(own)]
    else:
        # A volume with a quota may be a plain folder, and then holds only what is below it.
        same = named.is_absolute() and named.resolve() in above[: above.index(own) + 1]
    return {"mountpoint": str(own), "same": same}


def _mounts() -> dict[str, str]:
    """The device of each mount point."""
    table = Path("/proc/self/mountinfo")
    rows = (line.split() for line in table.read_bytes().splitlines()) if table.exists() else ()
    return {
        os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), row[4])): str(row[2])
        for row in rows
    }


def candidates(path: str, patterns: list[list[str]], age: float, most: int) -> dict[str, Any]:
    """The largest files that are old enough, not open, and match one pattern of each list."""
    newest, complete = time.time() - age, True
    files = []
    with _opened(path) as folder:
        identity = os.fstat(folder).st_ino
        try:
            for parts, found in _walk(folder, (), time.monotonic() + _WALK_SECONDS):
                matches = all(any(fnmatchcase(parts[-1], p) for p in one) for one in patterns)
                if matches and found.st_mtime <= newest:
                    files.append((parts, found))
        except TimeoutError:
            complete = False
        in_use, hidden = _in_use(folder, [encoded_path(parts) for parts, _ in files])
    closed = [file for file in files if (file[1].st_dev, file[1].st_ino) not in in_use]
    closed.sort(key=lambda file: (-file[1].st_size, file[0]))
    return {
        "folder": identity,
        "files": [{"path": encoded_path(parts), **_marks(found)} for parts, found in closed[:most]],
        "open": len(files) - len(closed),
        "more": len(closed) > most or not complete,
        "hidden_processes": hidden,
    }


def remaining(path: str, identity: int, files: list[dict[str, Any]]) -> list[str]:
    """Which of `files` still exist, changed or not."""
    left = []
    with _opened(path, identity) as folder:
        for file in files:
            # One that cannot be looked at is not proved to be gone.
            with suppress(OSError, HostError):
                if _is_gone(folder, file["path"]):
                    continue
            left.append(file["path"])
    return left


def delete(path: str, identity: int, files: list[dict[str, Any]]) -> dict[str, Any]:
    """Delete those of `files` that are still as they were listed."""
    deleted, kept = [], []
    with _opened(path, identity) as folder:
        in_use, _ = _in_use(folder, [file["path"] for file in files])
        for file in files:
            try:
                _delete(folder, file, in_use)
                deleted.append(file)
            except (OSError, HostError) as error:
                kept.append([file["path"], getattr(error, "strerror", None) or str(error)])
    return {"deleted": len(deleted), "bytes": sum(file["size"] for file in deleted), "kept": kept}


def _is_gone(folder: int, encoded: str) -> bool:
    try:
        with _holder(folder, encoded) as (holder, name):
            os.stat(name, dir_fd=holder, follow_symlinks=False)
    except FileNotFoundError:
        return True
    return False


def _delete(folder: int, file: dict[str, Any], in_use: set[tuple[int, int]]) -> None:
    with _holder(folder, file["path"]) as (holder, name):
        found = os.stat(name, dir_fd=holder, follow_symlinks=False)
        if not stat.S_ISREG(found.st_mode) or {"path": file["path"], **_marks(found)} != file:
            raise HostError("it has changed since it was listed")
        if (found.st_dev, found.st_ino) in in_use or _gets_lease(holder, name) is False:
            raise HostError("it is open")
        os.unlink(name, dir_fd=holder)


def _gets_lease(holder: int, name: str) -> bool | None:
    """Linux grants a write lease only on a file that nobody else has open, whoever they are.

    None where leases are not to be had.
    """
    if sys.platform != "linux":
        return None
    import fcntl
    import signal

    # Sent to the holder of a lease when somebody opens the file; by default it is fatal.
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    try:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=holder)
    except PermissionError:
        return None
    try:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    except OSError as error:
        # Anything else means that this is not the owner, or that it is NFS.
        return False if isinstance(error, BlockingIOError) else None
    finally:
        os.close(file)
    return True


def _marks(found: os.stat_result) -> dict[str, Any]:
    # ctime cannot be set back, so it also tells a new file that was given the same inode.
    changed = f"{found.st_ino}/{found.st_mtime_ns}/{found.st_ctime_ns}"
    return {"size": found.st_size, "version": changed}


@contextmanager
def _opened(path: str, identity: int | None = None) -> Iterator[int]:
    folder = os.open("/", _FOLDER)
    try:
        parts = Path(path).parts[1:]
        for depth, part in enumerate(parts, 1):
            # Passing through a folder needs no right to list it.
            flags = _FOLDER | (getattr(os, "O_PATH", 0) if depth < len(parts) else 0)
            try:
                folder, above = os.open(part, flags, dir_fd=folder), folder
            except OSError as error:
                linked = os.path.realpath(path) != path
                cause = "it leads through a symbolic link" if linked else error.strerror
                raise UntouchedError(f"Cannot open {path}: {cause}.") from None
            os.close(above)
        if identity not in (None, os.fstat(folder).st_ino):
            raise UntouchedError(f"{path} is not the folder that was listed.")
        yield folder
    finally:
        os.close(folder)


@contextmanager
def _holder(folder: int, encoded: str) -> Iterator[tuple[int, str]]:
    """The folder that holds a file, and the file's name in it."""
    *parents, name = os.fsdecode(bytes.fromhex(encoded)).split("/")
    holder = os.dup(folder)
    try:
        for part in parents:
            holder, above = _enter(holder, part), holder
            os.close(above)
        yield holder, name
    finally:
        os.close(holder)


def _enter(folder: int, name: str) -> int:
    if name in ("", ".", ".."):
        raise HostError("it is not inside the folder")
    inner = os.open(name, _FOLDER, dir_fd=folder)
    if _mount(inner) != _mount(folder):
        os.close(inner)
        raise HostError("it is behind a mount point")
    return inner


def _mount(folder: int) -> tuple[int, list[str]]:
    """The device alone would miss a bind mount from the same file system."""
    info = Path(f"/proc/self/fdinfo/{folder}")
    lines = info.read_text().splitlines() if sys.platform == "linux" else []
    return os.fstat(folder).st_dev, [line for line in lines if line.startswith("mnt_id")]


def _walk(
    folder: int, above: tuple[str, ...], deadline: float
) -> Iterator[tuple[tuple[str, ...], os.stat_result]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if time.monotonic() > deadline:
                raise TimeoutError
            try:
                found = entry.stat(follow_symlinks=False)
                descend = stat.S_ISDIR(found.st_mode) and len(above) < _MAX_DEPTH
                inner = _enter(folder, entry.name) if descend else None
            except (OSError, HostError):
                continue
            if inner is not None:
                try:
                    yield from _walk(inner, (*above, entry.name), deadline)
                finally:
                    os.close(inner)
            elif stat.S_ISREG(found.st_mode):
                yield (*above, entry.name), found


def _in_use(folder: int, paths: list[str]) -> tuple[set[tuple[int, int]], int]:
    """Device and inode of open files, and how many processes this user cannot look into.

    Looking into every process takes long, and is needless if leases show all `paths` to be closed.
    """
    if sys.platform != "linux":
        return _open_files_by_lsof(), int(os.geteuid() != 0)
    if len(paths) <= _MOST_LEASES and all(_is_surely_closed(folder, path) for path in paths):
        return set(), 0
    found, hidden = open_files()
    return {(status.st_dev, status.st_ino) for _, _, status in found}, hidden


def _is_surely_closed(folder: int, encoded: str) -> bool:
    with suppress(OSError, HostError), _holder(folder, encoded) as (holder, name):
        plain = stat.S_ISREG(os.stat(name, dir_fd=holder, follow_symlinks=False).st_mode)
        return plain and bool(_gets_lease(holder, name))
    return False


def _open_files_by_lsof() -> set[tuple[int, int]]:
    in_use, device = set(), 0
    for line in run_program(["lsof", "-nPw", "-FDi"], 20, 1 << 26)["output"].splitlines():
        if line.startswith("D"):
            device = int(line[1:], 16)
        elif line.startswith("i"):
            in_use.add((device, int(line[1:])))
    return in_use
