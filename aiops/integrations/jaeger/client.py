"""Jaeger's query service, through the routes that its own pages use."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from pydantic import Field

from aiops.connectors.http import BaseUrl, HttpClient, HttpConfig, HttpSecrets, understood
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.connectors.traces import Search, Span, Trace, described, exception_in
from aiops.core.types import JsonObject
from incidents.evidence.traces.sampling import try_store

# Under these names it traces itself, our own searches included.
_ITSELF = {"jaeger", "jaeger-query", "jaeger-all-in-one"}


class JaegerConfig(HttpConfig):
    link_url: BaseUrl | None = Field(None, description="Where people open it, if not at `url`.")


class Jaeger:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, JaegerConfig)
        config = JaegerConfig.model_validate(connection.config)
        self._pages = config.link_url or config.url

    def services(self) -> list[str]:
        with understood(self._http.name, "Jaeger"):
            return sorted(set(self._http.get_json("/api/services")["data"] or ()) - _ITSELF)

    def search(self, search: Search) -> list[Trace]:
        params: JsonObject = {"service": search.service, "limit": search.limit}
        params |= {"start": round(search.start * 1e6), "end": round(search.end * 1e6)}
        if search.failed:
            params["tags"] = '{"error":"true"}'
        if search.least_seconds:
            params["minDuration"] = f"{round(search.least_seconds * 1e6)}us"
        with understood(self._http.name, "Jaeger"):
            return [
                Trace(trace["traceID"], [_span(it, trace["processes"]) for it in trace["spans"]])
                for trace in self._http.get_json("/api/traces", params)["data"] or ()
            ]

    def link(self, trace_id: str) -> str:
        return f"{self._pages}/trace/{quote(trace_id, safe='')}"


def _span(span: JsonObject, processes: JsonObject) -> Span:
    tags, process = _pairs(span.get("tags")), processes[span["processID"]]
    ours = [it for it in span.get("references") or () if it["traceID"] == span["traceID"]]
    parent: JsonObject = min(ours, key=lambda it: it["refType"] != "CHILD_OF", default={})
    failed = str(tags.get("error")).lower() == "true" or tags.get("otel.status_code") == "ERROR"
    events = [_pairs(log.get("fields")) for log in span.get("logs") or ()]
    # Go's OpenTracing client marks no call that could not connect, and only logs that last.
    failed |= (
        tags.get("span.kind") == "client" and bool(events) and events[-1].get("event") == "error"
    )
    errors = [_error_in(it) for it in events]
    return Span(
        id=span["spanID"],
        parent=parent.get("spanID", ""),
        service=process["serviceName"],
        operation=span["operationName"],
        start=span["startTime"] / 1e6,
        seconds=max(span["duration"], 0) / 1e6,
        # Its parent does not wait for a span that only follows from it.
        kind="consumer"
        if parent.get("refType") == "FOLLOWS_FROM"
        else str(tags.get("span.kind", "")).replace("internal", ""),
        resource={key: str(value) for key, value in _pairs(process.get("tags")).items()},
        **described(tags, failed, next(filter(None, reversed(errors)), "")),
    )


def _pairs(tags: Iterable[JsonObject] | None) -> dict[str, Any]:
    return {tag["key"]: tag["value"] for tag in tags or ()}


def _error_in(fields: JsonObject) -> str:
    text = exception_in(fields) or fields.get("error") or fields.get("error.object")
    return str(text or (fields.get("event") == "error" and fields.get("message")) or "")


KIND = ConnectionKind("jaeger", JaegerConfig, HttpSecrets, try_store, traces=Jaeger)
