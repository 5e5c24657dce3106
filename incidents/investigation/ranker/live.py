"""Makes a case of a live incident, from Prometheus and the catalogue."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache

import numpy as np
from django.utils.translation import gettext as _

from aiops.connectors import prometheus
from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import LogSearch
from aiops.connectors.prometheus_replies import Point
from aiops.core import clock
from aiops.core.configuration import configuration_read
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from incidents.catalog.changes import changes_in
from incidents.catalog.resource import Resource
from incidents.catalog.topology import load_topology
from incidents.context import IncidentContext
from incidents.evidence.log_stores import last_lines, log_connections, place_labels
from incidents.evidence.probes.base import Scope
from incidents.evidence.probes.metrics import confined
from incidents.evidence.traces.sampling import open_store, read_and_compare, trace_connections
from incidents.investigation.models import InvestigationSettings, RankerQuery
from incidents.investigation.ranker.case import (
    Case,
    Floats,
    LogLine,
    Series,
    ServiceChange,
    Traced,
    onset_before,
)
from incidents.investigation.ranker.queries import SERVICE_LABELS, Query, default_queries
from incidents.models import Incident

RATE_STEPS = 4
# The onset is put this many steps before the alert, and reading ends this many after it.
LAG_STEPS, MOST_STEPS_AFTER = 8, 30
MOST_SECONDS = 30
# For each service, on either side of the onset.
LOG_LINES = 500


@dataclass
class LiveCase:
    case: Case
    # The query behind each series.
    queries: dict[Series, str] = field(default_factory=dict)
    # What could not be read.
    problems: list[str] = field(default_factory=list)


def live_case(incident: Incident, scope: Scope) -> LiveCase:
    settings = InvestigationSettings.load()
    step = settings.ranker_step.total_seconds()
    start = scope.since - settings.ranker_history
    end = min(clock.now(), scope.since + timedelta(seconds=MOST_STEPS_AFTER * step))
    times = np.arange(start.timestamp(), end.timestamp() + step, step)
    columns, queries, units, problems = {}, {}, {}, []
    give_up_at = time.monotonic() + MOST_SECONDS
    server = cache(lambda: confined(prometheus.default_prometheus(scope.prometheus), scope))
    try:
        names = set(server().metric_names("", start, end))
    except ConnectorError as error:
        names = set()
        problems.append(recorded("The ranker could not read metrics: %(error)s", error=error))
    window = f"{round(RATE_STEPS * step)}s"
    defaults = list(default_queries(names, window, list(scope.environment_labels())))
    for query in _queries(defaults, window):
        try:
            if time.monotonic() > give_up_at:
                raise ConnectorError(
                    _("Prometheus took more than %(most_seconds)s s.")
                    % {"most_seconds": MOST_SECONDS}
                )
            found = server().query_range(query.text, start, end, step)
        except (ConnectorError, RefusedError) as error:
            problems.append(recorded("The ranker could not read metrics: %(error)s", error=error))
            continue
        found = [each for each in found if scope.admits(each.labels)]
        for series, points in _by_service(query, found, scope.resource):
            if series not in columns:
                columns[series], queries[series] = _on_grid(points, times, step), query.text
                units[series] = query.unit
    values = np.array(list(columns.values())).reshape(len(columns), len(times)).T
    sampled = times[np.isfinite(values).any(axis=1)]
    first = sampled[0] if len(sampled) else times[0]
    subject, topology = str(scope.resource), load_topology(*scope.resource.place)
    # What ails a machine may come from a service that runs on it.
    hosted = [(subject, service) for service, host in topology.placements if host == subject]
    changes = (
        changes_in(scope.environment)
        .filter(
            at__range=(start, scope.since),
            cluster__in={"", scope.resource.cluster},
        )
        .exclude(service="")
    )
    case = Case(
        alert_service=subject,
        alert_metric=scope.labels.get("alertname", incident.title),
        onset=onset_before(scope.since.timestamp(), step, first, LAG_STEPS * step),
        times=times,
        series=list(columns),
        values=values,
        calls=[*topology.calls, *hosted],
        changes=[ServiceChange(c.at.timestamp(), c.service, c.summary) for c in changes],
        also_alerting=IncidentContext.model_validate(incident.context).services,
        means={query.metric: query.means for query in defaults},
        units=units,
    )
    return LiveCase(case, queries, list(dict.fromkeys(problems))[:3])


def read_traces(live: LiveCase, scope: Scope) -> None:
    """Add what the alerting service's traces show, from the first store that has them."""
    problems = []
    for connection in trace_connections() if scope.resource.service else ():
        try:
            found = read_and_compare(open_store(connection), scope.resource.service, scope)
        except ConnectorError as error:
            problems.append(recorded("The ranker could not read traces: %(error)s", error=error))
            continue
        traced = [
            Traced(it.service, it.node.span.operation, it.fails, it.count) for it in found.culprits
        ]
        live.case = replace(live.case, traced=traced, calls=[*live.case.calls, *found.calls])
        return
    live.problems += problems[:1]


def read_logs(live: LiveCase, services: list[str], scope: Scope) -> None:
    """Add these services' lines to the case, each from the first store of logs that has any."""
    onset, end = (datetime.fromtimestamp(at, UTC) for at in (live.case.onset, live.case.times[-1]))
    spans = (onset - (end - onset), onset), (onset, end)
    lines: dict[str, list[LogLine]] = {}
    for store in log_connections():
        try:
            for service in (it for it in services if not lines.get(it)):
                within = place_labels(scope, service)
                lines[service] = [
                    LogLine(at, service, "", redact(text[:2000]))
                    for span in spans
                    for at, text in last_lines(store, LogSearch(service, *span, LOG_LINES, within))
                ]
        except ConnectorError as error:
            live.problems.append(recorded("The ranker could not read logs: %(error)s", error=error))
    live.case = replace(live.case, logs=[line for some in lines.values() for line in some])


@configuration_read
def _configured_queries() -> tuple[Query, ...]:
    return tuple(
        Query(row.metric, row.query, row.service.name if row.service else "")
        for row in RankerQuery.objects.select_related("service")
    )


def _queries(defaults: list[Query], window: str) -> list[Query]:
    """Those for one service come first, and so win over the general ones."""
    configured = _configured_queries()
    replaced = {query.metric for query in configured if not query.service}
    chosen = sorted(configured, key=lambda query: not query.service)
    chosen += [query for query in defaults if query.metric not in replaced]
    return [query._replace(text=query.text.replace("${window}", window)) for query in chosen]


def _by_service(
    query: Query, found: list[prometheus.Series], here: Resource
) -> Iterator[tuple[Series, Sequence[Point]]]:
    """Other clusters are left out, and of namesakes the one in this namespace comes first."""
    for each in sorted(found, key=lambda each: each.labels.get("namespace") != here.namespace):
        service = query.service or next(filter(None, map(each.labels.get, SERVICE_LABELS)), "")
        elsewhere = here.cluster and each.labels.get("cluster", here.cluster) != here.cluster
        if service and each.points and not elsewhere:
            yield Series(service, query.metric), each.points


def _on_grid(points: Sequence[Point], times: Floats, step: float) -> Floats:
    at, values = np.array(points, dtype=float).T
    column = np.full(len(times), np.nan)
    column[np.rint((at - times[0]) / step).astype(int).clip(0, len(times) - 1)] = values
    return np.where(np.isfinite(column), column, np.nan)
