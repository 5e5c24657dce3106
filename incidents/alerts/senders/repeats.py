"""Remembers what alerts were read as. Alertmanager sends a whole group again for each change."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from hashlib import sha256
from typing import Any

import msgspec

from incidents.alerts.envelope import Envelope

Read = Callable[[Any], Envelope | None]

MOST_BYTES = 32 * 2**20
# What an entry takes besides its text.
_OVERHEAD = 170
# JSON would spell NaN as null. This has no integers beyond 64 bits.
_spell = msgspec.msgpack.Encoder().encode
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Envelope).decode


class _Memory:
    """When the recent half is full, the older one goes. A race between threads costs a miss."""

    def __init__(self) -> None:
        self.recent: dict[bytes, bytes] = {}
        self.older: dict[bytes, bytes] = {}
        self._size = 0

    def keep(self, key: bytes, text: bytes) -> None:
        self._size += len(text) + _OVERHEAD
        if self._size > MOST_BYTES // 2:
            self.recent, self.older, self._size = {}, self.recent, 0
        else:
            self.recent[key] = text


# It holds digests and redacted envelopes, so no secret outlives its request.
_memory = _Memory()


def remembering(read: Read, *context: Hashable) -> Read:
    """`read` may depend on nothing but its piece of JSON, and what `context` spells out."""
    salt = _salt(context)

    def read_or_recall(item: Any) -> Envelope | None:
        try:
            key = sha256(salt + _spell(item)).digest()
        except (OverflowError, UnicodeEncodeError):
            return read(item)
        if text := _memory.recent.get(key) or _memory.older.get(key):
            return _decode(text)
        if envelope := read(item):
            _memory.keep(key, _encode(envelope))
        return envelope

    return read_or_recall


@lru_cache(maxsize=256)
def _salt(context: tuple[Hashable, ...]) -> bytes:
    return sha256(repr(context).encode()).digest()
