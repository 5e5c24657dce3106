"""Reads Prometheus's replies in little memory. As plain lists, one takes ten times its size."""

import json
import math
import sys
import threading
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from aiops.connectors import deadlines

MAX_REPLY_BYTES = 8 * 1024 * 1024
_LARGE_AT_ONCE = 2

Point = tuple[float, float | None]

_turns = defaultdict[str, threading.Semaphore](lambda: threading.Semaphore(_LARGE_AT_ONCE))


class Points(Sequence[Point]):
    """(unix seconds, value); None for NaN."""

    __slots__ = ("_times", "_values")

    def __init__(self, pairs: Sequence[Any]) -> None:
        self._times = array("d", [at for at, _ in pairs])
        self._values = array("d", [float(text) for _, text in pairs])

    def __len__(self) -> int:
        return len(self._times)

    def __iter__(self) -> Iterator[Point]:
        return zip(self._times, map(_unless_nan, self._values), strict=True)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return list(self)[place]
        return self._times[place], _unless_nan(self._values[place])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Iterable) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return repr(list(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        import numpy as np

        return np.column_stack((self._times, self._values))


def number(text: str) -> float | None:
    return _unless_nan(float(text))


def _unless_nan(value: float) -> float | None:
    return None if math.isnan(value) else value


def parse(text: str) -> Any:
    """Each series is packed as soon as it has been read."""
    return json.loads(text, object_hook=_packed)


def _packed(row: dict[str, Any]) -> dict[str, Any]:
    if isinstance(labels := row.get("metric"), dict):
        row["metric"] = {name: sys.intern(value) for name, value in labels.items()}
        if "values" in row:
            row["values"] = Points(row["values"])
    return row


@contextmanager
def turn_for_a_large_reply(connection: str) -> Iterator[None]:
    """By connection, so that a server which trickles keeps only its own readers waiting."""
    turns = _turns[connection]
    if not turns.acquire(timeout=deadlines.remaining()):
        raise TimeoutError("timed out")
    try:
        yield
    finally:
        turns.release()
