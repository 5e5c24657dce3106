"""Tempo's HTTP API. A search gives only ids, so each trace is then fetched."""

import json
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any
from urllib.parse import quote, urlencode

from pydantic import Field

from aiops.connectors import quoting
from aiops.connectors.http import BaseUrl, HttpClient, HttpConfig, HttpSecrets, understood
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection
from aiops.connectors.traces import Search, Span, Trace, described, exception_in
from aiops.core.types import JsonObject
from incidents.evidence.traces.sampling import try_store

_THREADS = 8
# OTLP's JSON has an enum by its number or by its name.
_KINDS = {
    key: kind
    for number, kind in enumerate(("server", "client", "producer", "consumer"), start=2)
    for key in (number, f"SPAN_KIND_{kind.upper()}")
}
_ERROR = (2, "STATUS_CODE_ERROR")


class TempoConfig(HttpConfig):
    grafana_url: BaseUrl | None = Field(None, description="Without it, a trace has no link.")
    grafana_datasource: str = Field("tempo", description="The uid of Tempo's data source there.")


class Tempo:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, TempoConfig)
        self._config = TempoConfig.model_validate(connection.config)

    def services(self) -> list[str]:
        with understood(self._http.name, "Tempo"):
            found = self._http.get_json("/api/v2/search/tag/resource.service.name/values")
            return sorted({it["value"] for it in found.get("tagValues", ())})

    def search(self, search: Search) -> list[Trace]:
        conditions = [f"resource.service.name = {quoting.string(search.service)}"]
        if search.failed:
            conditions.append("status = error")
        if search.least_seconds:
            conditions.append(f"duration > {math.floor(search.least_seconds * 1000)}ms")
        params = {"q": f"{{ {' && '.join(conditions)} }}", "limit": search.limit}
        params |= {"start": math.floor(search.start), "end": math.ceil(search.end)}
        with understood(self._http.name, "Tempo"), ThreadPoolExecutor(_THREADS) as pool:
            found = self._http.get_json("/api/search", params).get("traces", ())
            fetches = [pool.submit(copy_context().run, self._trace, it["traceID"]) for it in found]
            try:
                traces = [fetch.result() for fetch in fetches]
            finally:
                pool.shutdown(cancel_futures=True)
        # It counts in whole seconds, and would give one trace for two windows that touch.
        return [it for it in traces if _begins_within(it, search)]

    def link(self, trace_id: str) -> str:
        if not self._config.grafana_url:
            return ""
        uid = self._config.grafana_datasource
        query = {"refId": "A", "datasource": {"type": "tempo", "uid": uid}}
        query |= {"queryType": "traceql", "query": trace_id}
        panes = json.dumps({"a": {"datasource": uid, "queries": [query]}}, separators=(",", ":"))
        return (
            f"{self._config.grafana_url}/explore?{urlencode({'schemaVersion': 1, 'panes': panes})}"
        )

    def _trace(self, trace_id: str) -> Trace:
        path = f"/api/traces/{quote(trace_id, safe='')}"
        reply = self._http.request("GET", path, headers={"Accept": "application/json"})
        # A trace can be found a moment before it can be fetched, and one may be too large.
        if reply.status in (404, 422) or reply.cut:
            return Trace(trace_id, [])
        return Trace(trace_id, list(_spans(self._http.json_of(reply))))


def _begins_within(trace: Trace, search: Search) -> bool:
    starts = (it.start for it in trace.spans if it.service == search.service)
    return any(search.start <= start < search.end for start in starts)


def _spans(trace: JsonObject) -> Iterator[Span]:
    for batch in trace.get("batches") or trace.get("resourceSpans") or ():
        attributes = _pairs(batch.get("resource", {}).get("attributes"))
        resource = {key: str(value) for key, value in attributes.items()}
        for scope in batch.get("scopeSpans") or ():
            yield from (_span(it, resource) for it in scope.get("spans", ()))


def _span(span: JsonObject, resource: dict[str, str]) -> Span:
    start, end = (int(span.get(f"{it}TimeUnixNano", 0)) for it in ("start", "end"))
    status = span.get("status", {})
    errors = [exception_in(_pairs(it.get("attributes"))) for it in span.get("events", ())]
    error = next(filter(None, reversed(errors)), status.get("message", ""))
    return Span(
        id=span["spanId"],
        parent=span.get("parentSpanId", ""),
        service=resource.get("service.name", ""),
        operation=span.get("name", ""),
        start=start / 1e9,
        seconds=max(end - start, 0) / 1e9,
        kind=_KINDS.get(span.get("kind", 0), ""),
        resource=resource,
        **described(_pairs(span.get("attributes")), status.get("code") in _ERROR, error),
    )


def _pairs(attributes: Iterable[JsonObject] | None) -> dict[str, Any]:
    """A value comes as {"stringValue": "x"}, or under another type's name."""
    return {it["key"]: next(iter(it.get("value", {}).values()), "") for it in attributes or ()}


KIND = ConnectionKind("tempo", TempoConfig, HttpSecrets, try_store, traces=Tempo)
