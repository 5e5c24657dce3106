"""Reads request bodies on the event loop, where one that stalls holds no thread."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

Receive = Callable[[], Awaitable[Mapping[str, Any]]]

LONGEST_PAUSE_SECONDS = 30
LONGEST_SECONDS = 300
# Past either, the oldest unfinished upload gives way, so those who stall cannot keep others out.
MOST_UNFINISHED = 1000
MOST_BYTES = 128 * 2**20
# So much of each body is not counted, and always finds room.
SMALL = 64 * 2**10


@dataclass(slots=True, eq=False)
class Upload:
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    # The part of `size` that counts towards MOST_BYTES.
    counted: int = 0


class Uploads:
    def __init__(self) -> None:
        # The oldest first.
        self._unfinished: dict[Upload, asyncio.Timeout] = {}
        self._counted = 0

    async def read(self, upload: Upload, receive: Receive, most: int) -> bytes | None:
        """The body, cut off once it is over `most`. None if it broke off, stalled or gave way.

        Its room is taken until `release`.
        """
        clock = asyncio.get_running_loop().time
        end = clock() + LONGEST_SECONDS
        try:
            async with asyncio.timeout(LONGEST_PAUSE_SECONDS) as patience:
                self._unfinished[upload] = patience
                if len(self._unfinished) > MOST_UNFINISHED:
                    self._drop(next(iter(self._unfinished)))
                while (message := await receive())["type"] == "http.request":
                    if not self._add(upload, message.get("body", b"")):
                        break
                    if upload.size > most or not message.get("more_body"):
                        return b"".join(upload.chunks)
                    patience.reschedule(min(end, clock() + LONGEST_PAUSE_SECONDS))
        except TimeoutError:
            pass
        finally:
            self._unfinished.pop(upload, None)
            upload.chunks.clear()
        return None

    def release(self, upload: Upload) -> None:
        self._counted -= upload.counted
        upload.counted = 0

    def _add(self, upload: Upload, chunk: bytes) -> bool:
        if upload not in self._unfinished:
            return False
        upload.chunks.append(chunk)
        upload.size += len(chunk)
        if upload.size > SMALL:
            self._counted += upload.size - SMALL - upload.counted
            upload.counted = upload.size - SMALL
            while self._counted > MOST_BYTES and upload in self._unfinished:
                self._drop(next(other for other in self._unfinished if other.counted))
        return upload in self._unfinished

    def _drop(self, upload: Upload) -> None:
        patience = self._unfinished.pop(upload)
        self.release(upload)
        if not patience.expired():
            patience.reschedule(0)
