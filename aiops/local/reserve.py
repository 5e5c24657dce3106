"""A file that is given up when the disk fills, so that PostgreSQL lives on and a page gets out."""

import os
from contextlib import suppress
from pathlib import Path

from aiops.core import disk

# Two of PostgreSQL's log segments and some more, and too little to make the disk count as not full.
BYTES = 40 * disk.MB


class Reserve:
    def __init__(self, folder: Path) -> None:
        self._file = folder / "reserve"
        self._was_full = False

    def tend(self) -> list[str]:
        """Tells when the disk has filled, and when it has room again."""
        self.give_up_if_needed()
        room = disk.room_in(self._file.parent)
        if room.free > room.low_at + 2 * BYTES:
            self._lay_by()
        if room.is_full == self._was_full:
            return []
        self._was_full = room.is_full
        if room.is_full:
            return [f"The disk of {room.folder} is full. No alerts are taken until there is room."]
        return ["The disk has room again."]

    def give_up_if_needed(self) -> None:
        if disk.room_in(self._file.parent).free < disk.FULL_BYTES - BYTES:
            self._file.unlink(missing_ok=True)

    def _lay_by(self) -> None:
        if self._file.exists() and self._file.stat().st_size == BYTES:
            return
        with suppress(OSError), self._file.open("wb") as file:
            # Zeros would take no room on a file system that compresses.
            file.writelines(os.urandom(disk.MB) for _ in range(BYTES // disk.MB))
