"""What /proc and the cgroup say of a process and its children. Another user's say less."""

from __future__ import annotations

import os
import re
import sys
import time
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import Any

from aiops.integrations.hosts.onhost.cgroups import cpu_periods, limits
from aiops.integrations.hosts.onhost.common import text_of

_PROC = Path("/proc")
_SAMPLE_SECONDS = 0.2
_MOST_PROCESSES = 300
_LISTEN, _CLOSE_WAIT = "0A", "08"
_OF_INTEREST = re.compile(rf"(?m)^ *\d+: \S+ \S+ (?:{_LISTEN}|{_CLOSE_WAIT}) .*")
# One call inspects many processes side by side, and they share what is read of the machine.
_READING = Lock()
_SOCKETS: dict[str, list[list[str]]] = {}
_CONFIGURATION = re.compile(r".*\.(conf|cfg|cnf|ini|ya?ml|toml|json|properties|xml)")
_LOG = re.compile(r"/.*(\.(log|err|out)|/logs?/.*)")
_MOST_PATHS = 20
_ADDRESS = re.compile(r"(?<![\w.-])([\w.-]{1,253}):(\d{2,5})(?![\w@])")
_ESTABLISHED = "01"
_MOST_THREADS = 200
_CROWD = 10
# Plain words alone: a program may copy its options into its title.
_TITLE = re.compile(r"([\w-]+:(?: [\w\[(:][\w.:/()\[\]-]{0,63}){1,9})[\0 ]*")
_CLIENT_PORT = re.compile(r"\(\d+\)")
# By the kernel function in which a thread sleeps. A program that is well is in none for long.
_WAITS = {
    "waits_on_pipe": re.compile(r"(anon_|fifo_)?pipe_write|wait_for_partner|fifo_open"),
    "waits_on_file_lock": re.compile(r"(locks|flock|posix)_lock_inode_wait|fcntl_setlk|do_lock_.*"),
    "waits_on_file_system": re.compile(
        r"rpc_wait_bit_killable|request_wait_answer|percpu_rwsem_wait|__sb_start_write"
    ),
}


def read_tree(pid: int) -> dict[str, Any]:
    tree, began = _tree(pid), time.monotonic()
    before, periods, waits = {it: _stat(it) for it in tree}, cpu_periods(pid), _waits(tree)
    found: dict[str, Any] = _descriptors(tree)
    time.sleep(max(_SAMPLE_SECONDS - (time.monotonic() - began), 0))
    stats = {it: fields for it in tree for fields in [_stat(it)] if fields and before[it]}
    if pid not in stats:
        return {}
    hertz = os.sysconf("SC_CLK_TCK")
    ticks = sum(_ticks(stats[it]) - _ticks(before[it]) for it in stats)
    found.update(
        programs=sorted({text_of(_PROC / str(it) / "comm") for it in stats}),
        frozen=[it for it, fields in stats.items() if fields[0] in "Tt" and before[it][0] in "Tt"],
        zombies=sum(fields[0] == "Z" for fields in stats.values()),
        threads=sum(int(fields[17]) for fields in stats.values()),
        cpu=ticks / hertz / (time.monotonic() - began),
        started_at=started_at(pid),
        title=_commonest_title(tree[1:]),
        cgroup=limits(pid, periods),
    )
    # Those that waited for it at both ends of the sample.
    waiting = {thread: its for thread, its in _waits(tree).items() if waits.get(thread) == its}
    held_up = list(waiting.values())
    # One that is stuck is the one to look into.
    found["pid"] = int(next((it for it in waiting if int(it) in tree), found["pid"]))
    return {**found, **_release(pid), **{name: held_up.count(name) for name in _WAITS}}


def _commonest_title(children: list[int]) -> tuple[str, int] | None:
    """What most of them call themselves, and how many. It says whom a forking server serves."""
    if len(children) < _CROWD:
        return None
    # Only a title that a program gave itself: arguments may hold a secret.
    lines = (_TITLE.fullmatch(text_of(_PROC / str(it) / "cmdline")) for it in children)
    titles = Counter(_CLIENT_PORT.sub("", it[1]).strip() for it in lines if it)
    return next((it for it in titles.most_common(1) if 2 * it[1] > len(children)), None)


def started_at(pid: int) -> float:
    """0 if it has ended."""
    uptime, fields = float((_PROC / "uptime").read_text().split()[0]), _stat(pid)
    return time.time() - uptime + int(fields[19]) / os.sysconf("SC_CLK_TCK") if fields else 0


def holdings(pid: int, with_paths: bool) -> dict[str, Any]:
    """What it is called and listens on, and the files by which a target would describe it."""
    tree = _tree(pid)
    names = {text_of(_PROC / str(it) / "comm") for it in tree} - {""}
    found = {"processes": sorted(names), "ports": _descriptors(tree)["ports"]}
    if not with_paths:
        return found
    held, logs = set(), set()
    for each in tree:
        with suppress(OSError):
            for entry in islice((_PROC / str(each) / "fd").iterdir(), 5000):
                with suppress(OSError):
                    held.add(path := os.readlink(entry))
                    # A database's files may be called logs too, but are not opened to append.
                    if _LOG.fullmatch(path) and _appends(each, entry.name) and Path(path).is_file():
                        logs.add(path)
    rows = (line.split() for line in text_of(_PROC / str(pid) / "net/unix").splitlines())
    bound = {row[7] for row in rows if len(row) == 8 and f"socket:[{row[6]}]" in held}
    # A program may bind a temporary name, and then rename it.
    sockets = {re.sub(r"\.\d+\.tmp$", "", it) for it in bound if it.startswith("/")}
    words = re.split(r"[\0 =]", text_of(_PROC / str(pid) / "cmdline"))
    named = [Path(word) for word in words if word.startswith("/")]
    files = {
        str(it) for it in named if _CONFIGURATION.fullmatch(it.name) and os.access(it, os.R_OK)
    }
    for key, paths in ("log_files", logs), ("sockets", sockets), ("config_files", files):
        found[key] = sorted(paths)[:_MOST_PATHS]
    found["peers"] = sorted(_peers(pid, held, files))[:1000]
    release: dict[str, Any] = {}
    with suppress(OSError):
        for link in (it for path in named for it in (path, *path.parents) if it.name == "current"):
            if link.is_symlink():
                release = {"release_link": str(link), "releases_folder": str(link.resolve().parent)}
    return {**found, **release}


def _peers(pid: int, held: set[str], files: set[str]) -> set[tuple[str, int]]:
    """The addresses that it is connected to, and those that its configuration names."""
    peers = set()
    for row in (line.split() for line in text_of(_PROC / str(pid) / "net/tcp").splitlines()[1:]):
        if row[3] == _ESTABLISHED and f"socket:[{row[9]}]" in held:
            address, port = (int(part, 16) for part in row[2].split(":"))
            peers.add((".".join(map(str, address.to_bytes(4, sys.byteorder))), port))
    for path in files:
        text = re.sub(r"(?m)^\s*[#;].*", "", text_of(Path(path))[:200_000])
        peers |= {(host, int(port)) for host, port in _ADDRESS.findall(text)}
    return peers


def _appends(pid: int, descriptor: str) -> bool:
    flags = re.search(r"flags:\s*(\d+)", text_of(_PROC / str(pid) / "fdinfo" / descriptor))
    return bool(flags and int(flags[1], 8) & os.O_APPEND)


def _tree(pid: int) -> list[int]:
    with _READING:
        children = _children()
    tree = [pid]
    for parent in tree:
        tree += children.get(parent, [])
    return tree[:_MOST_PROCESSES]


@lru_cache(maxsize=None)
def _children() -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in (int(it.name) for it in _PROC.iterdir() if it.name.isdigit()):
        fields = _stat(pid)
        if fields:
            children.setdefault(int(fields[1]), []).append(pid)
    return children


def _sockets(pid: int) -> list[list[str]]:
    """Those that listen or are half closed. The kernel is slow to list them, so once a network."""
    try:
        network = os.readlink(_PROC / str(pid) / "ns/net")
    except OSError:
        return []
    with _READING:
        if network not in _SOCKETS:
            tables = "\n".join(text_of(_PROC / str(pid) / "net" / name) for name in ("tcp", "tcp6"))
            _SOCKETS[network] = [row.split() for row in _OF_INTEREST.findall(tables)]
    return _SOCKETS[network]


def _stat(pid: int) -> list[str]:
    """The fields after the name, which stands in brackets and may hold brackets itself."""
    return text_of(_PROC / str(pid) / "stat").rpartition(")")[2].split()


def _ticks(fields: list[str]) -> int:
    return int(fields[11]) + int(fields[12])


def _descriptors(tree: list[int]) -> dict[str, Any]:
    """Of the process that is nearest to its limit; and the sockets of them all."""
    counts, sockets = [], set()
    for pid in tree:
        with suppress(OSError):
            entries = list((_PROC / str(pid) / "fd").iterdir())
            limit = re.search(r"Max open files +(\d+)", text_of(_PROC / str(pid) / "limits"))
            if limit and int(limit[1]):
                counts.append((len(entries) / int(limit[1]), len(entries), int(limit[1]), pid))
            for entry in entries[:5000]:
                with suppress(OSError):
                    sockets.add(os.readlink(entry))
    own = [row for row in _sockets(tree[0]) if f"socket:[{row[9]}]" in sockets]
    listening = [row for row in own if row[3] == _LISTEN]
    _, open_files, file_limit, _ = max(counts, default=(0, None, None, None))
    return {
        # The program itself holds more files than a script that has started it.
        "pid": max(counts, key=lambda it: it[1])[3] if counts else tree[0],
        "open_files": open_files,
        "file_limit": file_limit,
        "ports": sorted({int(row[1].rpartition(":")[2], 16) for row in listening}),
        # Of a listening socket, the receive queue counts connections that wait to be accepted.
        "accept_queue": max((int(row[4].partition(":")[2], 16) for row in listening), default=None),
        "close_wait": sum(row[3] == _CLOSE_WAIT for row in own),
    }


def _release(pid: int) -> dict[str, Any]:
    """From a symlink that leads to where it runs."""
    with suppress(OSError):
        here = Path(os.readlink(_PROC / str(pid) / "cwd"))
        for link in (it / "current" for it in list(here.parents)[:2]):
            if link.is_symlink() and link.resolve() == here:
                return {"release": {"current": here.name, "changed_at": link.lstat().st_mtime}}
    return {}


def _waits(tree: list[int]) -> dict[str, str]:
    """By thread, which of `_WAITS` it is in."""
    threads = (it for pid in tree for it in (_PROC / str(pid)).glob("task/*"))
    found = {}
    with suppress(OSError):
        for thread in islice(threads, _MOST_THREADS):
            function = text_of(thread / "wchan").partition(".")[0]
            for name in (name for name, it in _WAITS.items() if it.fullmatch(function)):
                found[thread.name] = name
    return found
