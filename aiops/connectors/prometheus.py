"""Prometheus, or anything else with its query API."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection, read_connection
from aiops.core.types import JsonObject

Labels = dict[str, str]


@dataclass(frozen=True)
class Sample:
    labels: Labels
    # None for NaN.
    value: float | None


@dataclass(frozen=True)
class Series:
    labels: Labels
    # (unix seconds, value); None for NaN.
    points: list[tuple[float, float | None]]


@dataclass(frozen=True)
class AlertingRule:
    name: str
    query: str
    labels: Labels


class Prometheus:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection)

    def query(self, expression: str, at: datetime | None = None) -> list[Sample]:
        when = {"time": at.timestamp()} if at else {}
        data = self._call("POST", "query", data={"query": expression} | when)
        if data["resultType"] == "scalar":
            return [Sample({}, _number(data["result"][1]))]
        if data["resultType"] != "vector":
            raise ConnectorError(
                _("The query gives a %(kind)s, not a value a series.")
                % {"kind": data["resultType"]}
            )
        found = data["result"]
        return [Sample(row["metric"], _number(row["value"][1])) for row in found if "value" in row]

    def query_range(
        self, expression: str, start: datetime, end: datetime, step: float | None = None
    ) -> list[Series]:
        """`step` is in seconds; by default it gives about 120 points."""
        step = step or max(1, math.ceil((end - start).total_seconds() / 120))
        span = {"start": start.timestamp(), "end": end.timestamp(), "step": step}
        data = self._call("POST", "query_range", data={"query": expression} | span)
        return [
            Series(row["metric"], [(at, _number(text)) for at, text in row.get("values", [])])
            for row in data["result"]
        ]

    def alerting_rules(self, name: str) -> list[AlertingRule]:
        data = self._call("GET", "rules", params={"type": "alert", "rule_name[]": name})
        # Older servers ignore the filter.
        return [
            AlertingRule(name, rule["query"], rule.get("labels") or {})
            for group in data["groups"]
            for rule in group["rules"]
            if rule["name"] == name and rule["type"] == "alerting"
        ]

    def metric_names(self, selector: str, start: datetime, end: datetime) -> list[str]:
        params: JsonObject = {"start": start.timestamp(), "end": end.timestamp()}
        if selector:
            params["match[]"] = selector
        return self._call("GET", "label/__name__/values", params=params) or []

    def _call(self, method: str, path: str, **content: Any) -> Any:
        reply = self._http.request(method, f"/api/v1/{path}", **content)
        answer = reply.json()
        if not isinstance(answer, dict) or answer.get("status") != "success":
            cause = answer.get("error") if isinstance(answer, dict) else None
            raise ConnectorError(
                _("%(name)s answered HTTP %(status)s: %(cause)s")
                % {
                    "name": self._http.name,
                    "status": reply.status,
                    "cause": cause or reply.text[:200],
                }
            )
        return answer.get("data")


def default_prometheus(name: str = "") -> Prometheus:
    """The one called `name`, or else the first that was configured. Raises ConnectorError."""
    return Prometheus(read_connection("prometheus", name))


def _number(text: str) -> float | None:
    value = float(text)
    return None if math.isnan(value) else value


def _test(connection: Connection) -> str:
    return _("It answers queries, and has %(count)s scrape targets.") % {
        "count": len(Prometheus(connection).query("up"))
    }


KIND = ConnectionKind("prometheus", HttpConfig, HttpSecrets, _test)
