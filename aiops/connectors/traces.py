"""Traces as plain values, whichever store they come from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

_LONGEST_NAME, _LONGEST_ERROR = 200, 1000


@dataclass(frozen=True)
class Span:
    id: str
    parent: str
    service: str
    operation: str
    # Unix seconds.
    start: float
    seconds: float
    # server, client, producer, consumer, or empty.
    kind: str = ""
    failed: bool = False
    error: str = ""
    # Of a call: the service that it says it calls, and the address.
    peer: str = ""
    address: str = ""
    # The attributes of the process, which say where it runs.
    resource: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trace:
    id: str
    spans: Sequence[Span]


class Search(NamedTuple):
    """For the traces in which the service has a span like this."""

    service: str
    start: float
    end: float
    limit: int
    failed: bool = False
    least_seconds: float = 0


class TraceStore(Protocol):
    """Made of a `Connection`. It can then be used from any thread, and raises ConnectorError."""

    def services(self) -> list[str]: ...

    def search(self, search: Search) -> list[Trace]: ...

    def link(self, trace_id: str) -> str:
        """Where a person sees the whole trace. Empty if that is not known."""


def described(attributes: Mapping[str, Any], failed: bool, error: str) -> dict[str, Any]:
    """The fields of a `Span` that OpenTelemetry's and OpenTracing's conventions give."""

    def first(*names: str) -> str:
        return next((str(attributes[it]) for it in names if attributes.get(it)), "")

    status = first("http.response.status_code", "http.status_code")
    failed = failed or (len(status) == 3 and status.startswith("5"))
    error = error or first("otel.status_description", "error.message", "error.type")
    host = first("server.address", "net.peer.name", "peer.hostname", "net.peer.ip")
    port = first("server.port", "net.peer.port", "peer.port")
    address = f"{host}:{port}" if host and port else host or _host_in(first("url.full", "http.url"))
    return {
        "failed": failed,
        "error": (error or (status and f"HTTP {status}"))[:_LONGEST_ERROR] if failed else "",
        "peer": first("peer.service", "service.peer.name")[:_LONGEST_NAME],
        "address": address[:_LONGEST_NAME],
    }


def exception_in(attributes: Mapping[str, Any]) -> str:
    """Of an event of a span."""
    parts = (attributes.get(f"exception.{name}") for name in ("type", "message"))
    return ": ".join(str(part) for part in parts if part)


def _host_in(url: str) -> str:
    try:
        return urlsplit(url if "//" in url else f"//{url}").netloc.rpartition("@")[2]
    except ValueError:
        return ""
