"""The geometry of the topology and of the path through the lifecycle."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise

from incidents.catalog.topology import Edge
from incidents.states import Status

MOST_NODES = 24
BOX_WIDTH, BOX_HEIGHT, COLUMN, ROW, MARGIN = 136, 44, 152, 84, 4


@dataclass(frozen=True)
class Node:
    name: str
    x: int
    y: int


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    # SVG path data, from caller to callee.
    arrows: list[str]
    width: int
    height: int
    left_out: int


def lay_out(calls: Sequence[Edge], important: Sequence[str]) -> Graph:
    """Callers above callees. In a large graph, `important` services keep their place first."""
    connected = dict.fromkeys(name for call in calls for name in call)
    names = list(dict.fromkeys([*(name for name in important if name in connected), *connected]))
    shown = names[:MOST_NODES]
    edges = sorted({(a, b) for a, b in calls if a != b and a in shown and b in shown})
    rows = _rows(shown, edges)
    widest = max(map(len, rows), default=0)
    nodes = {
        name: Node(name, MARGIN + (widest - len(row) + 2 * at) * COLUMN // 2, MARGIN + depth * ROW)
        for depth, row in enumerate(rows)
        for at, name in enumerate(row)
    }
    arrows = [_arrow(nodes[caller], nodes[callee]) for caller, callee in edges]
    width, height = widest * COLUMN + 2 * MARGIN, (len(rows) - 1) * ROW + BOX_HEIGHT + 2 * MARGIN
    return Graph(list(nodes.values()), arrows, width, height, len(names) - len(shown))


def _rows(names: list[str], edges: list[Edge]) -> list[list[str]]:
    rows, left = [], sorted(names)
    while left:
        callers = Counter(callee for caller, callee in edges if caller in left)
        # In a cycle everyone has a caller, and the one with the fewest goes first.
        row = [name for name in left if not callers[name]] or [min(left, key=callers.__getitem__)]
        rows.append(row)
        left = [name for name in left if name not in row]
    return rows


def _arrow(start: Node, end: Node) -> str:
    x1, y1, x2, y2 = start.x + BOX_WIDTH // 2, start.y + BOX_HEIGHT, end.x + BOX_WIDTH // 2, end.y
    if end.y - start.y == ROW:
        return f"M{x1} {y1} C{x1} {y1 + 20} {x2} {y2 - 24} {x2} {y2 - 2}"
    # Round the side, so that it does not pass behind the boxes in between.
    x1, x2 = start.x + BOX_WIDTH, end.x + BOX_WIDTH
    y1, y2, side = start.y + BOX_HEIGHT // 2, end.y + BOX_HEIGHT // 2, max(x1, x2) + 22
    return f"M{x1} {y1} C{side} {y1} {side} {y2} {x2 + 2} {y2}"


@dataclass(frozen=True)
class Stay:
    status: Status
    visits: int
    # Without the visit that is going on.
    spent: timedelta


def stays(entered: Sequence[tuple[str, datetime]]) -> list[Stay]:
    """How often and how long each state was held, from the moments at which states began."""
    visits = Counter(status for status, _ in entered)
    spent: dict[str, timedelta] = defaultdict(timedelta)
    for (status, since), (_, until) in pairwise(entered):
        spent[status] += until - since
    return [
        Stay(status, visits[status], spent[status])
        for status in Status
        if visits[status] or status != Status.ESCALATED
    ]
