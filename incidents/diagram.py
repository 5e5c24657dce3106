"""The lifecycle as a diagram, read from the model's transitions."""

from collections import defaultdict
from typing import Any

from incidents.models import Incident
from incidents.states import Event, Status


def edges() -> dict[tuple[Status, Status], list[Event]]:
    field: Any = Incident._meta.get_field("status")
    events = defaultdict(list)
    for step in field.get_all_transitions(Incident):
        events[Status(step.source), Status(step.target)].append(Event(step.name))
    return {
        pair: sorted(events[pair])
        for pair in sorted(events, key=lambda pair: [Status.values.index(end) for end in pair])
    }


def mermaid() -> str:
    lines = [f"{a} --> {b}: {'<br>'.join(events)}" for (a, b), events in edges().items()]
    return "\n    ".join(["stateDiagram-v2", f"[*] --> {Status.DETECTED}", *lines])
