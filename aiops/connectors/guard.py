"""Keeps a reader away from write connections, and secrets out of what is reported."""

import base64
import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from aiops.core.redaction import MASK

# Masking a shorter value would garble ordinary text, and so give the value away.
_SHORTEST_MASKED = 4


@dataclass
class Guard:
    read_only: bool = False
    _spellings: set[str] = field(default_factory=set)

    def note(self, secret: Any) -> None:
        """Remember a secret, also as a server would echo it in a URL, in JSON or in a header."""
        if isinstance(secret, dict):
            for item in secret.values():
                self.note(item)
        elif isinstance(secret, str) and len(secret) >= _SHORTEST_MASKED:
            self._spellings |= {
                secret,
                quote(secret, safe=""),
                json.dumps(secret)[1:-1],
                base64.b64encode(secret.encode()).decode(),
            }

    @property
    def secrets(self) -> frozenset[str]:
        """In every spelling."""
        return frozenset(self._spellings)

    def learn_from(self, other: "Guard") -> None:
        self._spellings |= other._spellings

    def scrub(self, value: Any) -> Any:
        match value:
            case str():
                for spelling in sorted(self._spellings, key=len, reverse=True):
                    value = value.replace(spelling, MASK)
            case dict():
                return {self.scrub(key): self.scrub(item) for key, item in value.items()}
            case list() | tuple():
                return [self.scrub(item) for item in value]
        return value


_current: ContextVar[Guard | None] = ContextVar("connection guard", default=None)


def current_guard() -> Guard:
    return _current.get() or Guard()


@contextmanager
def guarded(*, read_only: bool) -> Iterator[Guard]:
    """The guard learns each secret that a connection hands out inside the block."""
    guard = Guard(read_only)
    token = _current.set(guard)
    try:
        yield guard
    finally:
        _current.reset(token)
