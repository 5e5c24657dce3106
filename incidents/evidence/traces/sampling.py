"""Reads a service's traces from before an alert and from since, and compares them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import connection_kind, integrated_kinds
from aiops.connectors.models import Connection, read_connections
from aiops.connectors.traces import Search, Span, Trace, TraceStore
from incidents.evidence.probes.base import Scope
from incidents.evidence.traces.comparison import Comparison, Sample, compare

TRACES_A_READ, OUTLIERS_A_READ = 40, 15
NAMESPACE = "k8s.namespace.name"
# An alert lags its fault, so the normal is the earliest of these windows that has enough.
# Each is from and to so many seconds before the alert.
_NORMAL_WINDOWS = [(3600, 1200), (1200, 300), (300, 120), (120, 0)]
_ENOUGH = 10
_LAG_SECONDS = 120
# Of a long incident, only the end says how things stand.
_RECENT_SECONDS = 600


def trace_connections() -> list[Connection]:
    kinds = [name for name, kind in integrated_kinds().items() if kind.traces]
    return sorted(read_connections(*kinds), key=lambda it: it.name)


def open_store(connection: Connection) -> TraceStore:
    store = connection_kind(connection.kind).traces
    assert store
    return store(connection)


def try_store(connection: Connection) -> str:
    count = len(open_store(connection).services())
    return _("It answers, and has traces of %(count)s services.") % {"count": count}


def read_and_compare(store: TraceStore, service: str, scope: Scope) -> Comparison:
    """Raises ConnectorError if the store has no request of the service in this environment."""
    since, now = scope.since.timestamp(), scope.now.timestamp()
    admits = partial(_is_here, service, scope)

    def search(start: float, end: float) -> list[Trace]:
        found = store.search(Search(service, start, end, TRACES_A_READ)) if start < end else []
        return [it for it in found if _has_request(it, service, admits)]

    normal: list[Trace] = []
    for first, last in _NORMAL_WINDOWS:
        normal += search(since - first, since - last)
        if len(normal) >= _ENOUGH:
            break
    normal_end = since - last
    start = max(normal_end, since - _LAG_SECONDS, now - _RECENT_SECONDS)
    start = scope.not_before.timestamp() if scope.not_before else start
    before, during = Sample(normal), Sample(search(start, now))
    if not (before.traces or during.traces):
        raise ConnectorError(_("It has no recent trace of %(service)s.") % {"service": service})
    found = compare(service, before, during, admits)
    if found.culprits or not (before.traces and during.traces):
        return found

    # One bad request in a hundred is enough for an alert, and seldom in a sample.
    def outliers(end: float) -> list[Trace]:
        window = Search(service, end - (now - start), end, OUTLIERS_A_READ)
        searches = [window._replace(failed=True)]
        searches += [window._replace(least_seconds=found.slow_from)] if found.slow_from else []
        return list({it.id: it for each in searches for it in store.search(each)}.values())

    if not (recent := outliers(now)):
        return found
    latest = max(span.start for trace in normal for span in trace.spans)
    before = replace(before, outliers=outliers(min(latest, normal_end)))
    return compare(service, before, replace(during, outliers=recent), admits)


def _has_request(trace: Trace, service: str, admits: Callable[[Span], bool]) -> bool:
    return any(span.service == service and admits(span) for span in trace.spans)


def _is_here(service: str, scope: Scope, span: Span) -> bool:
    """A call may cross namespaces, so only the alerting service's is known."""
    namespace = scope.resource.namespace if service == scope.resource.service else ""
    elsewhere = namespace and span.resource.get(NAMESPACE, namespace) != namespace
    return scope.admits(span.resource) and not elsewhere
