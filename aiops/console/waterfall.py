"""Lays out the spans of a trace as bars on one axis of time."""

from typing import NamedTuple

from aiops.core import units
from incidents.evidence.models import Evidence
from incidents.evidence.traces.waterfall import Row

_MOST_INDENT = 8
# In percent, so that the shortest span still shows.
_LEAST_WIDTH = 0.6


class Bar(NamedTuple):
    row: Row
    indent: str
    left: str
    width: str
    duration: str
    tone: str


def bars(item: Evidence) -> list[Bar]:
    rows = [Row(*cells) for cells in item.data.get("rows", [])]
    first = min((it.start for it in rows), default=0)
    whole = max((it.start + it.seconds - first for it in rows), default=0) or 1
    return [
        Bar(
            row,
            "\N{EN SPACE}" * min(row.depth, _MOST_INDENT),
            f"{min(100 * (row.start - first) / whole, 100 - _LEAST_WIDTH):.2f}%",
            f"{max(100 * row.seconds / whole, _LEAST_WIDTH):.2f}%",
            units.duration(row.seconds),
            "bad" if row.failed else "warn" if row.culprit else "busy",
        )
        for row in rows
    ]
