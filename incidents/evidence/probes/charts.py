"""Turns Prometheus series into the data of a chart."""

from datetime import datetime, timedelta

from aiops.connectors.prometheus import Labels, Series
from aiops.core.types import JsonObject
from incidents.evidence.probes.base import Scope

MAX_SERIES = 12
_LONGEST = timedelta(hours=6)
_LEAD_IN = timedelta(minutes=10)
# Of a series with no label, such as a sum.
UNNAMED = "value"


def chart_start(scope: Scope) -> datetime:
    """Early enough to show what things were like before the trouble."""
    trouble = max(scope.now - scope.since, timedelta(0))
    return scope.now - min(trouble + max(trouble, _LEAD_IN), _LONGEST)


def series_name(labels: Labels) -> str:
    pairs = ", ".join(f"{name}={value}" for name, value in labels.items() if name != "__name__")
    return f"{labels.get('__name__', '')} {pairs}".strip() or UNNAMED


def chart(series: list[Series]) -> JsonObject:
    """Of many series, it shows those that move most."""

    def spread(one: Series) -> float:
        values = [value for _, value in one.points if value is not None]
        return max(values, default=0) - min(values, default=0)

    shown = sorted(series, key=spread, reverse=True)[:MAX_SERIES]
    return {
        "series": [{"label": series_name(one.labels), "points": list(one.points)} for one in shown],
        "left_out": len(series) - len(shown),
    }
