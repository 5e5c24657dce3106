"""The path that an incident has taken through the lifecycle, and its time in each state."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise, zip_longest

from aiops.audit.models import AuditEntry
from aiops.console.diagrams import Box, Diagram, Grid, Link, draw
from aiops.console.templatetags.console import span, tone
from incidents.models import Incident
from incidents.states import Event, Status

_GRID = Grid(box_width=152, box_height=30, column=164, row=54)
_USUAL_WAY = [status for status in Status if status != Status.ESCALATED]


@dataclass(frozen=True)
class Visit:
    status: Status
    since: datetime
    # Empty for the state that the incident began in.
    event: str
    # None while it goes on.
    spent: timedelta | None


def visits(incident: Incident) -> list[Visit]:
    entries = AuditEntry.objects.filter(
        incident_id=incident.pk, kind__in=["intake", "transition"], after__in=Status.values
    )
    moves = list(entries.order_by("pk").values_list("after", "at", "event"))
    events = dict(Event.choices)
    return [
        Visit(Status(str(status)), at, str(events.get(event, "")), until - at if until else None)
        for (status, at, event), until in zip_longest(moves, [at for _, at, _ in moves[1:]])
    ] or [Visit(Status(incident.status), incident.status_since, "", None)]


def lifecycle(path: list[Visit]) -> Diagram:
    """The usual way is always drawn; any other transition, if it was taken."""
    current, times = path[-1], Counter(visit.status for visit in path)
    spent: dict[Status, timedelta] = defaultdict(timedelta)
    for visit in path:
        spent[visit.status] += visit.spent or timedelta(0)

    def box(status: Status) -> Box:
        label = f"{status.label} ×{times[status]}" if times[status] > 1 else str(status.label)
        if status != current.status:
            visited = status in times
            note = span(spent[status]) if visited else ""
            return Box(status, label, note, "busy" if visited else "plain faint")
        since = "" if status == Status.RESOLVED else (current.since - spent[status]).isoformat()
        return Box(status, label, look=f"{tone(status)} strong", running_since=since)

    taken = {(before.status, after.status) for before, after in pairwise(path)}
    edges = {*pairwise(_USUAL_WAY), *taken}
    if Status.ESCALATED in times:
        edges.add((Status.ESCALATED, Status.RESOLVED))
    order = list(Status)
    return draw(
        [box(status) for status in Status],
        [Link(*edge, "taken" if edge in taken else "faint") for edge in sorted(edges)],
        _GRID,
        upwards={(start, end) for start, end in edges if order.index(start) > order.index(end)},
    )
