"""How much room the embedded database has. The disk of an outside one cannot be seen from here."""

import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

MB = 1024 * 1024
# With less, no alerts are taken. What is left is for the pages and fixes that are under way.
FULL_BYTES = 64 * MB
# A person is paged at a tenth of the disk, but within these.
LOW_BYTES = 2 * FULL_BYTES, 4096 * MB
_DISK_FULL = "53100"


@dataclass(frozen=True)
class Room:
    folder: Path
    free: int
    total: int

    @property
    def low_at(self) -> int:
        least, most = LOW_BYTES
        return min(max(self.total // 10, least), most)

    @property
    def is_full(self) -> bool:
        return self.free < FULL_BYTES


def room_in(folder: Path) -> Room:
    usage = shutil.disk_usage(folder)
    return Room(folder, usage.free, usage.total)


def room_for(database: Mapping[str, Any]) -> Room | None:
    """`database` is as Django's settings have it."""
    folder = _data_folder(database["HOST"] or database["OPTIONS"].get("host", ""))
    return room_in(folder) if folder else None


def why_full(database: Mapping[str, Any]) -> str:
    """Empty if it is not."""
    if (room := room_for(database)) and room.is_full:
        return (
            f"The database's disk is full: {room.free // MB} MB are free, and it needs "
            f"{FULL_BYTES // MB} MB. AIOps goes on by itself once there is room."
        )
    return ""


class WriteFailures:
    """An outside server shows a full disk only in the error of a write."""

    REMEMBERED_SECONDS = 30

    def __init__(self) -> None:
        self._until = 0.0

    def note(self, error: Exception) -> None:
        if getattr(error.__cause__, "sqlstate", "") == _DISK_FULL:
            self._until = time.monotonic() + self.REMEMBERED_SECONDS

    def why_full(self) -> str:
        if time.monotonic() < self._until:
            return "The database's disk is full. AIOps goes on by itself once there is room."
        return ""


write_failures = WriteFailures()


@cache
def _data_folder(host: str) -> Path | None:
    """Only the embedded server has its socket among its data."""
    try:
        return (
            Path(host).resolve() if host[:1] == "/" and Path(host, "PG_VERSION").exists() else None
        )
    except OSError:
        return None
