"""A report's charts: copied from stored evidence, and drawn without a script."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db.models import Exists, OuterRef
from django.utils import timezone

from aiops.core import units
from aiops.core.language import recorded
from incidents.evidence.models import CheckResult, Evidence
from incidents.evidence.probes.alert_rule import AlertRule
from incidents.evidence.probes.charts import UNNAMED
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from learning.reports.content import Curve, EvidenceChart

MOST_CURVES = 4
MOST_POINTS = 120
_BARS = "▁▂▃▄▅▆▇█"
_BAR_COUNT = 30

Point = tuple[float, float | None]


def charts_of(
    incident: Incident, cause: Diagnosis | None
) -> tuple[EvidenceChart | None, EvidenceChart | None]:
    """What shows the cause or, without one, the first suspect; and what the alert watches."""
    drawn = incident.evidence.filter(
        shape=Evidence.Shape.CHART, error="", data__series__0__isnull=False
    )
    of_alert = drawn.filter(probe=AlertRule.name).order_by("pk").last()
    others = drawn.exclude(probe=AlertRule.name)
    of_cause: Evidence | None
    if cause:
        rests_on = Exists(CheckResult.objects.filter(evidence=OuterRef("pk"), diagnoses=cause.pk))
        about = others.filter(rests_on) | others.exclude(component="").filter(
            component=cause.component
        )
        of_cause = about.alias(decisive=rests_on).order_by("-decisive", "pk").first()
    else:
        of_cause = others.filter(pk__in=incident.suspects.values("evidence")[:1]).first()
    return _copy(of_cause), _copy(of_alert)


def _copy(evidence: Evidence | None) -> EvidenceChart | None:
    if evidence is None:
        return None
    curves = [
        Curve(
            label=evidence.query if series["label"] == UNNAMED else series["label"],
            points=thinned(series["points"], MOST_POINTS),
        )
        for series in evidence.data["series"]
        if any(value is not None for _at, value in series["points"])
    ]
    if not curves:
        return None
    return EvidenceChart(
        evidence=evidence.pk,
        caption=_caption(evidence),
        unit=evidence.data.get("unit") or "",
        threshold=evidence.data.get("threshold"),
        curves=curves[:MOST_CURVES],
    )


def _caption(evidence: Evidence) -> str:
    """A summary tells of the last point, such as that the alert does not fire, not of the curve."""
    if evidence.probe == AlertRule.name:
        return recorded("The metric that the alert watches.")
    names = (check.definition.get("name") for check in evidence.checks.order_by("pk"))
    if name := next(filter(None, names), ""):
        return recorded("The metric behind the check “%(check)s”.", check=name)
    return evidence.summary


def thinned(points: Sequence[Point], most: int) -> list[Point]:
    """The ends, and the lowest and highest of each stretch, so that a spike survives."""
    if len(points) <= most:
        return list(points)
    kept, width = {0, len(points) - 1}, math.ceil(len(points) / ((most - 2) // 2))
    for start in range(0, len(points), width):
        stretch = enumerate(points[start : start + width], start)
        known = [(value, at) for at, (_time, value) in stretch if value is not None]
        kept |= {min(known)[1], max(known)[1]} if known else {start}
    return [points[at] for at in sorted(kept)]


def figure(value: float, unit: str) -> str:
    if unit in ("share", "cores"):
        return units.figure(value * 100, "percent", 3)
    return units.figure(value, unit, 3) + ("/s" if unit == "per_second" else "")


def values_of(curve: Curve) -> list[float]:
    return [value for _at, value in curve.points if value is not None]


def sparkline(curve: Curve) -> str:
    """For where no picture can go."""
    values = values_of(curve)
    width = math.ceil(len(values) / _BAR_COUNT)
    low, high = min(0, *values), max(values)
    peaks = [max(values[start : start + width]) for start in range(0, len(values), width)]
    return "".join(_BARS[round(7 * (peak - low) / ((high - low) or 1))] for peak in peaks)


@dataclass(frozen=True)
class Drawing:
    """Places are percentages of the plot's width and height, from its top left corner."""

    chart: EvidenceChart
    # Each curve's label and SVG path.
    paths: list[tuple[str, str]]
    levels: list[tuple[str, str]]
    times: list[tuple[str, str]]
    marks: list[tuple[str, str, bool]]
    threshold: str
    since: datetime
    until: datetime


def draw(chart: EvidenceChart, moments: Sequence[tuple[datetime, str]]) -> Drawing:
    """Those of the `moments` that fall within the chart are marked."""
    times = [at for curve in chart.curves for at, _value in curve.points]
    values = [value for curve in chart.curves for value in values_of(curve)]
    values += [] if chart.threshold is None else [chart.threshold]
    start, span = min(times), (max(times) - min(times)) or 1
    low, high = min(0, *values), max(0, *values)
    high += low == high

    def x(at: float) -> str:
        return f"{100 * (at - start) / span:.2f}"

    def y(value: float) -> str:
        return f"{100 * (high - value) / (high - low):.2f}"

    def path(curve: Curve) -> Iterator[str]:
        joined = False
        for at, value in curve.points:
            if value is not None:
                # A line of no length shows a lone sample as a dot.
                yield f"L{x(at)} {y(value)}" if joined else f"M{x(at)} {y(value)}h0"
            joined = value is not None

    def moment(at: float) -> datetime:
        return timezone.localtime(datetime.fromtimestamp(at, UTC))

    clock = "%H:%M:%S" if span < 600 else "%H:%M" if span < 86_400 else "%m-%d %H:%M"
    marked = [(at.timestamp(), label) for at, label in moments]
    return Drawing(
        chart,
        paths=[(curve.label, "".join(path(curve))) for curve in chart.curves],
        levels=[(y(it), figure(it, chart.unit)) for it in (low, (low + high) / 2, high)],
        times=[(x(at), f"{moment(at):{clock}}") for at in (start, start + span / 2, start + span)],
        marks=[
            (x(at), label, at > start + span / 2)
            for at, label in marked
            if start <= at <= start + span
        ],
        threshold="" if chart.threshold is None else y(chart.threshold),
        since=moment(start),
        until=moment(start + span),
    )
