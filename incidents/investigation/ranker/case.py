"""What the ranker is given. All times are unix seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from incidents.investigation.ranker.metric_names import Meaning, meaning

Floats = NDArray[np.float64]


class Series(NamedTuple):
    service: str
    metric: str


class LogLine(NamedTuple):
    time: float
    service: str
    level: str
    message: str


class ServiceChange(NamedTuple):
    time: float
    service: str
    summary: str


class Traced(NamedTuple):
    """The service in which traces show the errors to begin, or the time to be added."""

    service: str
    operation: str
    fails: bool
    # In how many traces.
    traces: int


@dataclass(frozen=True)
class Case:
    alert_service: str
    # A metric's name or an alert's. Only its words are used, so it needs no series.
    alert_metric: str
    # What comes before this time is taken as normal.
    onset: float
    times: Floats
    series: Sequence[Series]
    # A row for each time and a column for each series; NaN where there is no sample.
    values: Floats
    # (caller, callee)
    calls: Sequence[tuple[str, str]] = ()
    logs: Sequence[LogLine] = ()
    changes: Sequence[ServiceChange] = ()
    traced: Sequence[Traced] = ()
    also_alerting: Sequence[str] = ()
    # What the integrations declare that a metric means.
    means: Mapping[str, str] = field(default_factory=dict)
    # Where a series' name does not tell its unit.
    units: Mapping[Series, str] = field(default_factory=dict)

    def meaning_of(self, series: Series) -> Meaning:
        return meaning(series.metric, self.means.get(series.metric, ""))

    @property
    def services(self) -> list[str]:
        named = {series.service for series in self.series} | {self.alert_service}
        named.update(*self.calls)
        named.update(line.service for line in self.logs)
        named.update(change.service for change in self.changes)
        named.update(traced.service for traced in self.traced)
        return sorted(named - {""})


def onset_before(alert_time: float, step: float, first_sample: float, lag: float = 120) -> float:
    """An alert lags its fault. The allowance for that leaves half of a short history normal."""
    return alert_time - max(min(lag, (alert_time - first_sample) / 2), step)
