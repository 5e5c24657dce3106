"""Boxes and arrows for `diagram.html`. The layout engine decides where each goes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from fast_sugiyama import from_edges

Edge = tuple[str, str]
Point = tuple[int, int]

_MARGIN = 3
# The engine's own unit: the least distance between the centres of two boxes.
_SPACING = 100
# The width of an arrow that passes through a row, as a share of a box's.
_LANE = 0.12


@dataclass(frozen=True)
class Box:
    key: str
    label: str
    note: str = ""
    # CSS classes.
    look: str = ""
    # If set, the note is a duration that goes on; it is this moment in ISO 8601.
    running_since: str = ""
    x: int = 0
    y: int = 0


@dataclass(frozen=True)
class Link:
    start: str
    end: str
    look: str = ""
    # SVG path data.
    path: str = ""


@dataclass(frozen=True)
class Grid:
    box_width: int
    box_height: int
    column: int
    row: int


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    links: list[Link]
    grid: Grid
    width: int
    height: int


def draw(
    boxes: Sequence[Box], links: Sequence[Link], grid: Grid, upwards: Collection[Edge] = ()
) -> Diagram:
    """Links lead down, but for those in `upwards` and those that close a cycle.

    A box without a link is left out.
    """
    number = {box.key: at for at, box in enumerate(boxes)}

    def downwards(link: Link) -> tuple[int, int]:
        start, end = number[link.start], number[link.end]
        return (end, start) if (link.start, link.end) in upwards else (start, end)

    links = [link for link in links if link.start != link.end]
    centres, routes = _lay_out(sorted(set(map(downwards, links))), len(boxes), grid)
    pairs = {(link.start, link.end) for link in links}
    drawn = []
    for link in links:
        route = [centres[stop] for stop in routes[downwards(link)]]
        # Two arrows between the same boxes lie side by side.
        aside = 8 if (link.end, link.start) in pairs else 0
        backwards = (link.start, link.end) in upwards
        drawn.append(replace(link, path=_path(route[::-1] if backwards else route, grid, aside)))
    half_width, half_height = grid.box_width // 2, grid.box_height // 2
    placed = [
        replace(box, x=centres[at][0] - half_width, y=centres[at][1] - half_height)
        for at, box in enumerate(boxes)
        if at in centres
    ]
    rights = [x + (half_width if at < len(boxes) else 12) for at, (x, _) in centres.items()]
    bottom = max((box.y + grid.box_height for box in placed), default=0)
    return Diagram(placed, drawn, grid, max(rights, default=0) + _MARGIN, bottom + _MARGIN)


def _lay_out(
    edges: list[tuple[int, int]], boxes: int, grid: Grid
) -> tuple[dict[int, Point], dict[tuple[int, int], list[int]]]:
    """The centre of each stop, and the stops of each edge. From `boxes` on, a stop is a bend."""
    centres: dict[int, Point] = {}
    routes = {}
    left, bends = _MARGIN, boxes
    parts = from_edges(edges, vertex_spacing=_SPACING, dummy_size=_LANE) if edges else []
    for positions, _, _, segments in sorted(parts, key=lambda part: min(part[0])):
        # The engine numbers the bends of each unconnected part anew.
        names = {int(stop): int(stop) for stop, _ in positions}
        for stop in sorted(stop for stop in names if not any(stop in edge for edge in edges)):
            names[stop], bends = bends, bends + 1
        spots = {names[int(stop)]: (x * grid.column / _SPACING, y) for stop, (x, y) in positions}
        reach = {stop: grid.box_width / 2 if stop < boxes else 12 for stop in spots}
        shift = left - min(x - reach[stop] for stop, (x, _) in spots.items())
        heights = sorted({y for _, y in spots.values()}, reverse=True)
        for stop, (x, y) in spots.items():
            top = _MARGIN + heights.index(y) * grid.row
            centres[stop] = (round(x + shift), top + grid.box_height // 2)
        left = max(centres[stop][0] + round(reach[stop]) for stop in spots)
        left += grid.column - grid.box_width
        steps = [(names[int(a)], names[int(b)]) for a, b in segments or []]
        onward = dict(steps)
        for start, following in (step for step in steps if step[0] < boxes):
            route = [start, following]
            while route[-1] >= boxes:
                route.append(onward[route[-1]])
            routes[start, route[-1]] = route
    return centres, routes


def _path(route: list[Point], grid: Grid, aside: int) -> str:
    """Straight through each row that it passes, and curved between rows."""
    sign = 1 if route[-1][1] > route[0][1] else -1
    half = sign * (grid.box_height // 2)
    route = [(x + sign * aside, y) for x, y in route]
    # Each end leans towards its neighbour, so that arrows into one box do not cover each other.
    lean = grid.box_width // 3
    ends = [
        (x + max(-lean, min(lean, (towards - x) // 2)), y)
        for (x, y), (towards, _) in ((route[0], route[1]), (route[-1], route[-2]))
    ]
    route = [ends[0], *route[1:-1], ends[1]]
    parts = [f"M{route[0][0]} {route[0][1]}"]
    for (x1, y1), (x2, y2) in pairwise(route):
        middle = (y1 + y2) // 2
        parts.append(f"V{y1 + half} C{x1} {middle} {x2} {middle} {x2} {y2 - half - sign * 5}")
    return " ".join([*parts, f"v{sign * 4}"])
