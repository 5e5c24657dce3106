from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from statistics import fmean, median
from typing import Annotated, Literal

from pydantic import Field

from aiops.connectors import quoting
from aiops.connectors.prometheus import Labels, Prometheus, Series, default_prometheus
from aiops.connectors.prometheus_replies import Point
from aiops.connectors.promql import MAX_LENGTH, Expression
from aiops.core.durations import Duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.units import plain
from incidents.catalog.environments import environment_label
from incidents.catalog.models import Host, Service
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, table
from incidents.evidence.probes.charts import chart, chart_start
from incidents.evidence.probes.rules import last_sampled

_REDUCERS = {"max": max, "min": min, "sum": sum, "avg": fmean}
_COMPONENT_LABELS = (
    ("service", "service_name", "app", "deployment", "container", "job"),
    ("node", "host"),
)

Query = Annotated[str, Field(min_length=1, max_length=MAX_LENGTH, description="PromQL.")]


def confined(server: Prometheus, scope: Scope) -> Prometheus:
    """To the alert's cluster and environment, where it holds the series of several."""
    cluster, labels = scope.resource.cluster, scope.labels
    mapped = [name for name, value in labels.items() if value == cluster]
    return server.within({"cluster": cluster} | labels, mapped, environment_label(labels))


class PrometheusProbe(Probe):
    signal = Signal.METRIC
    connection_kinds = ("prometheus",)

    prometheus: str = Field("", description="A connection. By default, that of the alert.")

    def server(self, scope: Scope) -> Prometheus:
        return confined(self.whole_server(scope), scope)

    def whole_server(self, scope: Scope) -> Prometheus:
        return default_prometheus(self.prometheus or scope.prometheus)

    @classmethod
    def quote(cls, argument: str, text: str, before: str) -> str:
        return quoting.in_query(text, before) if argument in ("query", "selector") else text


class Promql(PrometheusProbe):
    """The present value of a PromQL query, with a chart of the time around the incident."""

    name = "promql"
    gives = {
        "value": "The series' values, reduced to one. No data if there is none, or one is NaN.",
        "series": "How many series the query gives.",
    }

    query: Query
    reduce: Literal["max", "min", "sum", "avg"] = "max"

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        return Expression(self.query).pinned()

    def run(self, scope: Scope) -> Reading:
        server = self.server(scope)
        # Asked first, so that the value is at least as new as the samples that were found fresh.
        fresh = not scope.not_before or sampled_since(server, self.query, scope.not_before)
        samples = [one for one in server.query(self.query) if scope.admits(one.labels)]
        numbers = [sample.value for sample in samples if sample.value is not None]
        value = None
        if not fresh:
            summary = recorded("There is no sample from after the fix yet.")
        elif not samples:
            summary = recorded("The query matches no series.")
        elif len(numbers) < len(samples):
            summary = recorded(
                "%(count)s of %(total)s series are NaN.",
                count=len(samples) - len(numbers),
                total=len(samples),
            )
        else:
            value = float(_REDUCERS[self.reduce](numbers))  # type: ignore[operator]
            summary = (
                recorded(
                    "The value is %(value)s, the %(reduce)s of %(count)s series.",
                    value=plain(value),
                    reduce=self.reduce,
                    count=len(samples),
                )
                if len(samples) > 1
                else recorded("The value is %(value)s.", value=plain(value))
            )
        return Reading(
            summary,
            {"value": value, "series": len(samples) if fresh and samples else None},
            query=self.query,
            component=component_of(self.query, [sample.labels for sample in samples]),
            shape=Evidence.Shape.CHART,
            data=chart(_history(server, self.query, chart_start(scope), scope)),
        )


class PromqlRange(PrometheusProbe):
    """How a PromQL query has moved: the time since the incident began against the time before."""

    name = "promql_range"
    gives = {
        "ratio": "`during` divided by `before`.",
        "before": "The median before the incident began.",
        "during": "The median since.",
        "min": "The lowest value in the window.",
        "max": "The highest value in the window.",
        "last": "The latest value.",
    }

    query: Query = Field(description="PromQL. Of several series, the one that moved most counts.")
    window: Duration | None = Field(None, gt=timedelta(0), le=timedelta(days=7))

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        return Expression(self.query).pinned()

    def run(self, scope: Scope) -> Reading:
        server = self.server(scope)
        start = scope.now - self.window if self.window else chart_start(scope)
        series = _history(server, self.query, start, scope)
        fresh = not scope.not_before or sampled_since(server, self.query, scope.not_before)
        figures = [_movement(one.points, scope) for one in series if fresh]
        values = max(figures, key=_distance_moved, default=dict.fromkeys(self.gives))
        shown = ", ".join(
            f"{key} {plain(value, 4)}" for key, value in values.items() if value is not None
        )
        return Reading(
            recorded(
                "%(count)s series: %(figures)s.",
                count=len(series),
                figures=shown or recorded("no data"),
            ),
            dict(values),
            query=self.query,
            component=component_of(self.query, [one.labels for one in series]),
            shape=Evidence.Shape.CHART,
            data=chart(series),
        )


class FindMetrics(PrometheusProbe):
    """The names of the metrics that Prometheus has had in the last hour."""

    name = "find_metrics"
    gives = {"count": "How many names were found."}

    words: str = Field("", max_length=200, description="Each of them must be part of the name.")
    selector: str = Field("", max_length=MAX_LENGTH, description='As {service="cart"}.')

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        # Names of metrics are no team's, but a selector could ask which labels' values exist.
        return Expression(self.selector).pinned()

    def run(self, scope: Scope) -> Reading:
        words = self.words.casefold().split()
        names = self.server(scope).metric_names(
            self.selector, scope.now - timedelta(hours=1), scope.now
        )
        found = [name for name in names if all(word in name.casefold() for word in words)]
        return Reading(
            recorded("%(count)s metrics.", count=len(found)),
            {"count": len(found)},
            query=f"{self.selector} {self.words}".strip(),
            data=table(["metric"], ([name] for name in found[:300])),
        )


def sampled_since(server: Prometheus, query: str, time: datetime) -> bool:
    """Some series behind `query` exists, and all that do were sampled since `time`."""
    times = [
        sample.value or 0
        for selector in Expression(query).selectors()
        for sample in server.query(last_sampled(selector, by=[]))
    ]
    return bool(times) and min(times) >= time.timestamp()


def component_of(query: str, results: list[Labels]) -> str:
    """The one service or machine of the catalogue that all of a query's data is about."""
    try:
        selectors = [selector.pinned for selector in Expression(query).selectors()]
    except RefusedError:
        return ""
    # A query that writes its own labels could name any component in its results.
    sources = [selectors] if "label_" in query or not selectors else [selectors, results]
    for catalogue, keys in zip((Service.objects, Host.objects), _COMPONENT_LABELS, strict=True):
        for label_sets in filter(None, sources):
            named = [{labels[key] for key in keys if key in labels} for labels in label_sets]
            known = catalogue.filter(name__in=set.intersection(*named))
            if len(names := list(known.order_by().values_list("name", flat=True).distinct())) == 1:
                return names[0]
    return ""


def _history(server: Prometheus, query: str, start: datetime, scope: Scope) -> list[Series]:
    return [one for one in server.query_range(query, start, scope.now) if scope.admits(one.labels)]


def _movement(points: Sequence[Point], scope: Scope) -> dict[str, float | None]:
    since = scope.since.timestamp()
    oldest = scope.not_before.timestamp() if scope.not_before else 0
    known = [(at, value) for at, value in points if value is not None]
    usable = [value for at, value in known if at >= oldest]
    earlier = [value for at, value in known if at < since]
    later = [value for at, value in known if at >= max(since, oldest)]
    before, during = (median(part) if part else None for part in (earlier, later))
    return {
        "ratio": during / before if before and during is not None else None,
        "before": before,
        "during": during,
        "min": min(usable, default=None),
        "max": max(usable, default=None),
        "last": usable[-1] if usable else None,
    }


def _distance_moved(figures: dict[str, float | None]) -> float:
    return (
        -1 if figures["last"] is None else abs((figures["during"] or 0) - (figures["before"] or 0))
    )
