"""The limits that a process's cgroup, or one above it, sets. Version 2's name for each is first."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from aiops.integrations.hosts.onhost.common import text_of

_PROC, _CGROUPS = Path("/proc"), Path("/sys/fs/cgroup")
# Version 1 writes "no limit" as a number just under 2**63.
_NO_LIMIT = 2**62


def cpu_periods(pid: int) -> dict[Path, dict[str, int]]:
    return {group: _pairs(group / "cpu.stat") for group in _groups(pid, "cpu")}


def limits(pid: int, earlier: dict[Path, dict[str, int]]) -> dict[str, Any]:
    """Of each kind, the limit that is nearest. `earlier` is `cpu_periods` of a moment ago."""
    memory, later = _groups(pid, "memory"), cpu_periods(pid)
    throttling = {group: _throttling(earlier.get(group, its), its) for group, its in later.items()}
    found = {
        **_nearest(pid, "cpu", throttling),
        **_nearest(pid, "memory", {group: _memory(group) for group in memory}),
        **_nearest(pid, "pids", {group: _tasks(group) for group in _groups(pid, "pids")}),
    }
    # Those of a group above may be another service's.
    for own in memory[:1]:
        events = _pairs(own / "memory.events") or _pairs(own / "memory.oom_control")
        found["cgroup_oom_kills"] = events.get("oom_kill")
    for own in _groups(pid, "freezer")[:1]:
        frozen = _pairs(own / "cgroup.events").get("frozen")
        found["cgroup_frozen"] = bool(frozen) or text_of(own / "freezer.state") == "FROZEN"
    return {name: value for name, value in found.items() if value is not None}


def _nearest(
    pid: int, controller: str, groups: dict[Path, tuple[float, dict[str, Any]]]
) -> dict[str, Any]:
    """`groups` has how full each is, and its figures. One above the process's own is named."""
    if not groups:
        return {}
    group = max(groups, key=lambda it: groups[it][0])
    above = None if group == _folder(str(pid), controller) else group.name
    return {**groups[group][1], f"{controller}_cgroup": above}


def _throttling(earlier: dict[str, int], later: dict[str, int]) -> tuple[float, dict[str, Any]]:
    periods, held = (later.get(it, 0) - earlier.get(it, 0) for it in ("nr_periods", "nr_throttled"))
    return (held / periods, {"throttled": held / periods}) if periods else (-1, {})


def _memory(group: Path) -> tuple[float, dict[str, Any]]:
    stat, high = _pairs(group / "memory.stat"), _number(group / "memory.high")
    limit = _number(group / "memory.max") or _number(group / "memory.limit_in_bytes")
    used = stat.get("anon", stat.get("total_rss"))
    full = max(((used or 0) / it for it in (limit, high) if it), default=-1)
    return full, {"cgroup_memory": used, "memory_limit": limit, "memory_high": high}


def _tasks(group: Path) -> tuple[float, dict[str, Any]]:
    tasks, limit = _number(group / "pids.current"), _number(group / "pids.max")
    return (tasks or 0) / limit if limit else -1, {"tasks": tasks, "task_limit": limit}


def _groups(pid: int, controller: str) -> list[Path]:
    """Its own first. None that holds us too, since such a limit is not the service's."""
    theirs, ours = (_folder(it, controller) for it in (str(pid), "self"))
    if theirs is None or theirs == ours:
        return []
    shared = {_CGROUPS, _CGROUPS / controller, *_CGROUPS.parents}
    shared.update((ours, *ours.parents) if ours else ())
    return [theirs, *(it for it in theirs.parents if it not in shared)]


def _folder(process: str, controller: str) -> Path | None:
    """A machine may have both versions. A controller that version 1 has is not in version 2."""
    text = text_of(_PROC / process / "cgroup")
    if found := re.search(rf"(?m)^\d+:(?:\w+,)*{controller}(?:,\w+)*:/(.*)", text):
        return _CGROUPS / controller / found[1] if found[1] else None
    found = re.search(r"(?m)^0::/(.+)", text)
    return _CGROUPS / found[1] if found else None


def _pairs(path: Path) -> dict[str, int]:
    return {key: int(value) for key, value in map(str.split, text_of(path).splitlines())}


def _number(path: Path) -> int | None:
    text = text_of(path)
    return int(text) if text.isdigit() and int(text) < _NO_LIMIT else None
