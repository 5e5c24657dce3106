"""Which service calls which, with the suspects marked."""

from collections.abc import Collection, Sequence

from django.utils.translation import gettext as _

from aiops.console.diagrams import Box, Diagram, Edge, Grid, Link, draw

MOST_SERVICES = 24
_GRID = Grid(box_width=136, box_height=44, column=150, row=78)


def topology(
    calls: Sequence[Edge], blamed: str, suspects: Sequence[str], alerting: Collection[str]
) -> tuple[Diagram, int]:
    """Also how many services are left out. Suspects, then their neighbours, keep their place."""
    order = {name: at for at, name in enumerate(dict.fromkeys([blamed, *suspects]))}
    alerting = set(alerting)

    def distance(call: Edge) -> tuple[object, ...]:
        return min(order.get(name, len(order)) for name in call), -len(alerting & {*call}), call

    calls = sorted({call for call in calls if call[0] != call[1]}, key=distance)
    names = list(dict.fromkeys(name for call in calls for name in call))
    shown = sorted(names[:MOST_SERVICES])

    def box(name: str) -> Box:
        if name == blamed:
            return Box(name, name, _("first suspect"), "bad strong")
        if name in alerting:
            return Box(name, name, _("alerted"), "warn")
        if name in order:
            return Box(name, name, _("suspect"), "busy")
        return Box(name, name, _("no alert"), "plain")

    links = [Link(*call) for call in calls if call[0] in shown and call[1] in shown]
    diagram = draw([box(name) for name in shown], links, _GRID)
    return diagram, len(names) - len(diagram.boxes)
