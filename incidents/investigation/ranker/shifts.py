"""How far each metric has moved from its own past, in the direction that does harm."""

import warnings
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from aiops.core.language import recorded
from aiops.core.units import figure, plain
from incidents.investigation.ranker.case import Case, Floats, Series
from incidents.investigation.ranker.metric_names import Kind

# A move within this many spreads is noise.
NOISE = 2
# The least spread, as a share of the usual level: a flat past must not make every move huge.
FLOOR = 0.1
# The same for a success rate, where one point in a hundred is a lot.
SUCCESS_FLOOR = 0.002
FEWEST_SAMPLES = 3
# The weight of a move that has ended. It is likelier an earlier fault than this one.
OVER = 0.25


@dataclass(frozen=True)
class Shift:
    series: Series
    # 0 within noise; each 1 more means a move e times as large.
    strength: float
    usual: float
    now: float
    unit: str = ""

    def __str__(self) -> str:
        usual, now = (self._with_unit(float(it)) for it in (self.usual, self.now))
        values = {"metric": self.series.metric, "usual": usual, "now": now}
        if self.now > self.usual:
            return recorded("%(metric)s rose from %(usual)s to %(now)s", **values)
        return recorded("%(metric)s fell from %(usual)s to %(now)s", **values)

    def _with_unit(self, value: float) -> str:
        match self.unit:
            case "share":
                return figure(100 * value, "percent", 3)
            case "cores":
                return recorded("%(percent)s%% of a core", percent=plain(100 * value, 2))
            case "per_second":
                return recorded("%(count)s a second", count=plain(value, 3))
        return figure(value, self.unit or self.series.metric, 3)


def shifts(case: Case) -> list[Shift]:
    """One for each thing measured: a latency's percentiles count together, at their mean."""
    during = case.times >= case.onset
    if not case.series or during.all() or not during.any():
        return []
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        # A series with no samples gives NaN, and is left out below.
        warnings.simplefilter("ignore", RuntimeWarning)
        strengths, usual, now = _measure(case, case.values[~during], case.values[during])
    views = defaultdict(list)
    for column in np.flatnonzero(np.isfinite(strengths)).tolist():
        series = case.series[column]
        told = case.meaning_of(series)
        unit = case.units.get(series, "")
        shift = Shift(series, float(strengths[column]), usual[column], now[column], unit)
        views[series.service, told.subject, told.seen_by].append(shift)
    return [
        replace(
            max(group, key=lambda shift: shift.strength),
            strength=sum(shift.strength for shift in group) / len(group),
        )
        for group in views.values()
    ]


def _measure(case: Case, before: Floats, during: Floats) -> tuple[Floats, Floats, Floats]:
    told = [case.meaning_of(series) for series in case.series]
    direction = np.array([each.direction for each in told])
    of_errors = np.array([each.kind == Kind.ERRORS for each in told])
    is_success = of_errors & (direction < 0)
    # A counter of errors has no series until the first of them.
    before = np.where(of_errors & (direction > 0) & np.isnan(before).all(axis=0), 0, before)
    low, usual, high = _quantiles(before, [0.1, 0.5, 0.9])
    move = during - usual
    harm = np.where(direction == 0, np.abs(move), move * direction)
    spread = np.select(
        [direction > 0, direction < 0], [high - usual, usual - low], (high - low) / 2
    )
    floor = np.where(is_success, SUCCESS_FLOOR, FLOOR) * np.abs(usual)
    # What is usually nought has no scale of its own, so it borrows that of its like elsewhere.
    peaks = _of_its_like(case, np.nanmax(np.abs(during), axis=0))
    floor = np.where(usual == 0, np.maximum(FLOOR**2 * peaks, np.nanstd(before, axis=0)), floor)
    sizes = np.log(np.maximum(harm / np.maximum(spread, floor) / NOISE, 1))
    # The mean over the whole window, so that a lasting move outweighs a spike.
    strength = np.nanmean(sizes, axis=0) * np.sqrt(np.isfinite(during).mean(axis=0))
    strength *= np.where((sizes[-FEWEST_SAMPLES:] == 0).all(axis=0), OVER, 1)
    strength[np.isfinite(before).sum(axis=0) < FEWEST_SAMPLES] = np.nan
    worst = np.nan_to_num(harm, nan=-np.inf).argmax(axis=0)
    return strength, usual, during[worst, np.arange(len(worst))]


def _quantiles(values: Floats, shares: list[float]) -> Floats:
    """`np.nanquantile` loops over columns in Python, which is slow for thousands of series."""
    last = np.maximum(np.isfinite(values).sum(axis=0) - 1, 0)
    rows = np.rint(np.outer(shares, last)).astype(int)
    return np.take_along_axis(np.sort(values, axis=0), rows, axis=0)


def _of_its_like(case: Case, figures: Floats) -> Floats:
    """For each series, the largest figure among all the series of the same metric."""
    names, groups = np.unique([series.metric for series in case.series], return_inverse=True)
    largest = np.zeros(len(names))
    np.fmax.at(largest, groups, figures)
    return largest[groups]


def silences(case: Case) -> dict[str, float]:
    """For each service that always reported and has stopped, its silent share of the window."""
    sampled = np.isfinite(case.values)
    during = (case.times >= case.onset)[sampled.any(axis=1)]
    sampled = sampled[sampled.any(axis=1)]
    if (~during).sum() < FEWEST_SAMPLES or not during.any():
        return {}
    columns = defaultdict(list)
    for column, series in enumerate(case.series):
        columns[series.service].append(column)
    reporting = {service: sampled[:, own].sum(axis=1) > 0 for service, own in columns.items()}
    return {
        service: float(1 - rows[during].mean())
        for service, rows in reporting.items()
        if rows[~during].all() and not rows[-2:].any()
    }
