"""Keeps the range of the numbers that folding hides, so that a slow line shows among fast ones."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from aiops.core.language import recorded

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "毫秒": 1e-3, "秒": 1}
# One that stands alone, and is no part of a time, an address, a path or a name.
_NUMBER = re.compile(
    r"(?:(?<![A-Za-z_/])(?P<label>[A-Za-z_]{1,30})[\"']?[=: ] ?[\"']?)?"
    r"(?<![A-Za-z\d_./+-])(?<!\d[:,])(?P<text>(?P<number>\d{1,9}(?:\.\d{1,9})?)"
    rf"(?: ?(?P<unit>{'|'.join(_SECONDS)}))?)(?![A-Za-z\d_/-]|[.:,]\d)"
)
_IDENTIFIER = re.compile(r"(?i:(?:^|_)(?:[ptu]?id|port|user|line))$|I[dD]$")
_MOST_KEPT, _MOST_SHOWN = 12, 2
# A range is worth telling if it has grown by the first factor, or is as wide as the second.
_GROWN, _WIDE = 2, 10


class _Number(NamedTuple):
    value: float
    text: str


@dataclass
class _Range:
    label: str
    timed: bool
    # The lowest and the highest, by whether they are from since the alert.
    ends: dict[bool, tuple[_Number, _Number]] = field(default_factory=dict)

    def add(self, number: _Number, recent: bool) -> None:
        low, high = self.ends.get(recent, (number, number))
        self.ends[recent] = min(low, number), max(high, number)

    @property
    def grown(self) -> bool:
        return len(self.ends) == 2 and self.ends[True][1].value > _GROWN * self.ends[False][1].value

    @property
    def wide(self) -> bool:
        return True in self.ends and self.ends[True][1].value > _WIDE * self.ends[True][0].value

    def __str__(self) -> str:
        now = f"{self.label} {self._span(True)}".strip()
        if False not in self.ends:
            return now
        return recorded("%(now)s, before %(before)s", now=now, before=self._span(False))

    def _span(self, recent: bool) -> str:
        return "–".join(dict.fromkeys(end.text for end in self.ends[recent]))


class Ranges:
    """Those of one template."""

    def __init__(self) -> None:
        self._by_place: dict[tuple[bool, int], _Range] = {}

    def add(self, text: str, recent: bool) -> None:
        places: Counter[bool] = Counter()
        for label, timed, number in _numbers(text):
            places[timed] += 1
            if places[timed] <= _MOST_KEPT:
                place = timed, places[timed]
                self._by_place.setdefault(place, _Range(label, timed)).add(number, recent)

    @property
    def grown(self) -> bool:
        return any(each.grown for each in self._by_place.values())

    def __str__(self) -> str:
        """Empty, or the most telling in brackets, to be put after a line."""
        telling = [each for each in self._by_place.values() if each.grown or each.wide]
        telling.sort(key=lambda each: (each.grown, each.timed), reverse=True)
        return "".join(f" [{each}]" for each in telling[:_MOST_SHOWN])


def _numbers(text: str) -> Iterator[tuple[str, bool, _Number]]:
    for found in _NUMBER.finditer(text):
        label, unit = found["label"] or "", found["unit"]
        if unit or not _IDENTIFIER.search(label):
            value = float(found["number"]) * _SECONDS.get(unit, 1)
            yield label, bool(unit), _Number(value, found["text"])
