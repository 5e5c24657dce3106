"""The kinds of connection: those of the integrations, and those that the engine itself uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.traces import TraceStore
from aiops.connectors.trackers import Tracker
from aiops.core import registry
from aiops.core.types import Schema

# Each names a module of this package with a `KIND`, imported on first use: clients are heavy.
_ENGINES_OWN = [
    "alertmanager",
    "embeddings",
    "feishu",
    "icalendar",
    "llm",
    "mcp",
    "prometheus",
    "slack",
    "twilio",
]


class LogSearch(NamedTuple):
    """For the last `limit` lines of a service."""

    service: str
    start: datetime
    end: datetime
    limit: int
    # By label, the values that a line may have if it has any: the environment's, and "namespace".
    within: Mapping[str, list[str]]
    only_trouble: bool = False


@dataclass(frozen=True)
class ConnectionKind:
    name: str
    config: type[Schema]
    secrets: type[Schema]
    # Tries a `Connection` and says what answered, or raises ConnectorError.
    test: Callable[[Any], str]
    # What code that several kinds share goes through, such as `sql.open_database`.
    client: Any = None
    # Of a store of logs. Takes a connection, and gives (unix seconds, text), oldest first.
    service_logs: Callable[[Any, LogSearch], list[tuple[float, str]]] | None = None
    # Of a store of traces. Takes a connection.
    traces: Callable[[Any], TraceStore] | None = None
    # Of an issue tracker. Takes a connection, and gives a `Tracker`.
    tracker: Callable[[Any], Tracker] | None = None


@cache
def integrated_kinds() -> dict[str, ConnectionKind]:
    return registry.by_name("connections")


def kind_names() -> list[str]:
    return sorted({*_ENGINES_OWN, *integrated_kinds()})


def connection_kind(name: str) -> ConnectionKind:
    if name in _ENGINES_OWN:
        return import_module(f"aiops.connectors.{name}").KIND
    if name not in integrated_kinds():
        raise ConnectorError(
            _("%(name)r is not a kind of connection: %(kind_names)s")
            % {"name": name, "kind_names": ", ".join(kind_names())}
        )
    return integrated_kinds()[name]
