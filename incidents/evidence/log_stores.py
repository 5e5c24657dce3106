"""Reads a service's lines from whichever stores of logs a site has."""

from datetime import UTC, datetime

from aiops.connectors.kinds import LogSearch, connection_kind, integrated_kinds
from aiops.connectors.models import Connection, read_connections
from incidents.evidence.probes.base import Scope


def log_connections() -> list[Connection]:
    kinds = [name for name, kind in integrated_kinds().items() if kind.service_logs]
    return read_connections(*kinds)


def place_labels(scope: Scope, service: str) -> dict[str, list[str]]:
    """What keeps out its namesakes. Calls cross namespaces, so only the alert's own is known."""
    here = scope.resource
    namespace = (
        {"namespace": [here.namespace]} if here.namespace and service == here.service else {}
    )
    return scope.environment_labels() | namespace


def last_lines(store: Connection, search: LogSearch) -> list[tuple[float, str]]:
    read = connection_kind(store.kind).service_logs
    assert read
    return read(store, search)


def lines_with_all_trouble(store: Connection, search: LogSearch) -> list[tuple[float, str]]:
    """A busy service's last lines cover seconds, so the errors before them are searched for."""
    lines = last_lines(store, search)
    if len(lines) < search.limit:
        return lines
    rest = search._replace(end=datetime.fromtimestamp(lines[0][0], UTC), only_trouble=True)
    return last_lines(store, rest) + lines if rest.start < rest.end else lines
