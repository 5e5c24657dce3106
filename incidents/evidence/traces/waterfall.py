"""One trace, cut down to what a person can take in and evidence can hold."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from aiops.core.types import JsonObject
from incidents.evidence.probes.base import table
from incidents.evidence.traces.comparison import Culprit
from incidents.evidence.traces.trees import Node

MOST_ROWS = 25
_LONGEST_NAME = 120


class Row(NamedTuple):
    """A span, or several alike under one parent, from the first's start to the last's end."""

    depth: int
    service: str
    operation: str
    # Since the request began.
    start: float
    seconds: float
    times: int
    failed: bool
    culprit: bool


@dataclass(frozen=True)
class Waterfall:
    trace_id: str
    url: str
    rows: tuple[Row, ...]
    left_out: int = 0

    def data(self) -> JsonObject:
        """For evidence of the shape "trace"."""
        rest = {"trace_id": self.trace_id, "url": self.url, "left_out": self.left_out}
        return table(Row._fields, self.rows) | rest


def waterfall(culprit: Culprit, url: str) -> Waterfall:
    """The way to the culprit is always kept, and of the rest what takes longest."""
    request = culprit.request
    path = {culprit.node, *culprit.node.ancestors()}
    rows: list[tuple[Node, Row]] = []
    pending = [(0, [request])]
    while pending:
        depth, alike = pending.pop()
        node = max(alike, key=lambda it: (it in path, it.span.seconds))
        start, end = min(it.start for it in alike), max(it.end for it in alike)
        names = node.span.service[:_LONGEST_NAME], node.span.operation[:_LONGEST_NAME]
        when = round(start - request.start, 6), round(end - start, 6)
        marks = node.span.failed, node is culprit.node
        rows.append((node, Row(depth, *names, *when, len(alike), *marks)))
        groups = defaultdict(list)
        for child in node.awaited():
            groups[child.step, child.span.failed].append(child)
        pending += [(depth + 1, group) for group in reversed(groups.values())]
    ranked = sorted(rows, key=lambda it: (not it[1].culprit, it[0] not in path, -it[1].seconds))
    kept = {node for node, _ in ranked[:MOST_ROWS]}
    shown = tuple(row for node, row in rows if node in kept)
    return Waterfall(request.trace_id, url, shown, len(rows) - len(shown))
