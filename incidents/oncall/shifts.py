"""Asks the resolver about a stored schedule."""

from collections import defaultdict
from datetime import datetime

from incidents.oncall.models import Schedule
from incidents.oncall.resolver import Cover, Shift, Span, instant, resolve

# Of one rotation, in one answer.
_MOST_SHIFTS = 2000


def shifts_of(schedule: Schedule, start: datetime, end: datetime) -> list[Shift]:
    """With very short shifts, the answer stops before `end`."""
    rotations = list(schedule.rotations.prefetch_related("members"))
    for rotation in rotations:
        if (end - start) / rotation.shift > _MOST_SHIFTS:
            end = start + rotation.shift * _MOST_SHIFTS
    layers: dict[int, list[Span]] = defaultdict(list)
    for rotation in rotations:
        layers[rotation.layer] += rotation.turns().spans(start, end)
    during, span = {"starts_at__lt": end, "ends_at__gt": start}, ("starts_at", "ends_at", "user")
    if schedule.feed_id:
        layers[-1] = [
            Span(*row) for row in schedule.feed_shifts.filter(**during).values_list(*span)
        ]
    covers = [Cover(*r) for r in schedule.overrides.filter(**during).values_list(*span, "replaces")]
    return resolve([layers[number] for number in sorted(layers)], covers, start, end)


def on_call(schedule: Schedule, at: datetime) -> frozenset[int]:
    """The ids of the users. Whether they can be reached is paging's question."""
    return shifts_of(schedule, *instant(at))[0].users
