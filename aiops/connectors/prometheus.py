"""Prometheus, or anything else with its query API."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from typing import Any, Self

from django.utils.translation import gettext as _

from aiops.connectors import prometheus_replies as replies
from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError, PartialAnswerError, TooLargeError
from aiops.connectors.http import MAX_REPLY_BYTES, HttpClient, HttpConfig, HttpSecrets, Reply
from aiops.connectors.kinds import ConnectionKind
from aiops.connectors.models import Connection, read_connection
from aiops.connectors.promql import Expression
from aiops.core.types import JsonObject

Labels = dict[str, str]

# The external labels by which sites tell apart the servers behind one Thanos, Mimir or the like.
_USUAL_EXTERNAL = {
    *("cluster", "cluster_name", "k8s_cluster", "k8s_cluster_name", "kubernetes_cluster"),
    *("env", "environment", "region", "datacenter", "dc", "site", "tenant", "tenant_id"),
}
# These name one thing among the many that a server scrapes.
_NEVER_EXTERNAL = {
    *("alertname", "severity", "job", "instance", "service", "app", "namespace", "pod"),
    *("container", "endpoint", "node", "host"),
}
# The engine's remarks on a query, as "PromQL info: metric might not be a counter".
_REMARKS = ("PromQL info", "PromQL warning")
# Also from a proxy that lets only queries through.
_NO_SUCH_ROUTE = (400, 401, 403, 404, 405, 501)
# Prometheus's default. vmalert has the same.
_USUAL_INTERVAL = 60
# Of one query: at one time, and over a range. Prometheus 3.2 and later stop there by themselves.
MAX_SAMPLES, MAX_SERIES = 50_000, 5_000
_USUAL_POINTS, _FEWEST_POINTS = 120, 20


@dataclass(frozen=True)
class Sample:
    labels: Labels
    # None for NaN.
    value: float | None


@dataclass(frozen=True)
class Series:
    labels: Labels
    # (unix seconds, value); None for NaN.
    points: Sequence[replies.Point]


@dataclass(frozen=True)
class AlertingRule:
    name: str
    query: str
    labels: Labels
    # Its `for`, and how often it is evaluated.
    pending: timedelta = timedelta(0)
    interval: timedelta = timedelta(seconds=_USUAL_INTERVAL)

    @property
    def delay(self) -> timedelta:
        """The longest that it can take to fire: a scrape, its window, `for` and an evaluation."""
        return Expression(self.query).window() + self.pending + 2 * self.interval


@dataclass(frozen=True)
class ActiveAlert:
    # With no external labels, if the server that evaluates the rule was asked.
    labels: Labels
    annotations: Labels
    # When its condition began to hold, which is the rule's `for` before it fired.
    active_at: datetime
    # Else it is pending.
    firing: bool = True

    @property
    def name(self) -> str:
        return self.labels.get("alertname", "")


class _TooManyBytesError(TooLargeError):
    """Fewer points may fit."""


class Prometheus:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, keep_alive=True)
        self._external: Labels = {}
        self._places = cache(self._read_places)

    def within(
        self, labels: Mapping[str, str], suspected: Collection[str] = (), environment: str = ""
    ) -> Self:
        """This server, confined to the cluster or environment that an alert's `labels` name."""
        return self.confined_to(self.external_labels(labels, suspected, environment))

    def confined_to(self, external: Labels) -> Self:
        confined = copy(self)
        confined._external = external
        return confined

    def external_labels(
        self, labels: Mapping[str, str], suspected: Collection[str] = (), environment: str = ""
    ) -> Labels:
        """Those of an alert's `labels` that tell its Prometheus from others behind this address.

        One that is `suspected` counts too, if every scrape target has it. `environment` is the
        label by which the alert names its own.
        """
        names = {name for name, value in labels.items() if value} - _NEVER_EXTERNAL
        usual = _USUAL_EXTERNAL | {environment}
        known = usual | self._thanos_labels if names - usual else names
        asked = tuple(sorted(names & {*known, *suspected}))
        external = {}
        for name in asked:
            values = {place.get(name, "") for place in self._places(asked)}
            signs = [labels[name] in values, "" not in values]
            if values - {labels[name], ""} and (any(signs) if name in known else all(signs)):
                external[name] = labels[name]
        return external

    def query(self, expression: str, at: datetime | None = None) -> list[Sample]:
        when = {"time": at.timestamp()} if at else {}
        data = self._evaluate("query", self._confined(expression), when, MAX_SAMPLES)
        if data["resultType"] == "scalar":
            return [Sample({}, replies.number(data["result"][1]))]
        if data["resultType"] != "vector":
            raise ConnectorError(
                _("The query gives a %(kind)s, not a value a series.")
                % {"kind": data["resultType"]}
            )
        found = data["result"]
        return [
            Sample(row["metric"], replies.number(row["value"][1]))
            for row in found
            if "value" in row
        ]

    def query_range(
        self, expression: str, start: datetime, end: datetime, step: float | None = None
    ) -> list[Series]:
        """`step` is in seconds. By default it gives about 120 points, or 20 of many series."""
        seconds = (end - start).total_seconds()
        if not step:
            with suppress(_TooManyBytesError):
                return self.query_range(expression, start, end, _step(seconds, _USUAL_POINTS))
            step = _step(seconds, _FEWEST_POINTS)
        span = {"start": start.timestamp(), "end": end.timestamp(), "step": step}
        data = self._evaluate("query_range", self._confined(expression), span, MAX_SERIES)
        return [Series(row["metric"], row.get("values", [])) for row in data["result"]]

    def alerting_rules(self, name: str = "") -> list[AlertingRule]:
        """Those of that name, or all. A server that evaluates no rules has none."""
        params = {"type": "alert", "exclude_alerts": "true"}
        if name:
            params["rule_name[]"] = name
        answer = self._ask("GET", "rules", absent=[404], params=params)
        # Older servers ignore the filter.
        rules = [
            AlertingRule(
                rule["name"],
                rule["query"],
                rule.get("labels") or {},
                timedelta(seconds=rule.get("duration") or 0),
                timedelta(seconds=group.get("interval") or _USUAL_INTERVAL),
            )
            for group in (answer.get("data") or {}).get("groups") or []
            for rule in group.get("rules") or []
            if rule["type"] == "alerting" and name in ("", rule["name"])
        ]
        if not rules:
            self._refuse_partial(answer)
        return rules

    def alerts(self) -> list[ActiveAlert]:
        """Those that the server lists or, if it lists none, those that a ruler writes to it."""
        # One job reads these, and to refuse them would lose alerts.
        answer = self._ask("GET", "alerts", absent=_NO_SUCH_ROUTE, max_bytes=MAX_REPLY_BYTES)
        self._refuse_partial(answer)
        return [
            ActiveAlert(
                it["labels"],
                it.get("annotations") or {},
                datetime.fromisoformat(it["activeAt"]),
                it["state"] == "firing",
            )
            for it in (answer.get("data") or {}).get("alerts") or []
            if it["state"] in ("firing", "pending")
        ] or self._recorded_alerts()

    def _recorded_alerts(self) -> list[ActiveAlert]:
        query = 'ALERTS_FOR_STATE and ignoring (alertstate) ALERTS{alertstate="firing"}'
        return [
            ActiveAlert(
                {name: value for name, value in it.labels.items() if name != "__name__"},
                {},
                datetime.fromtimestamp(it.value or 0, UTC),
            )
            for it in self.query(query)
        ]

    def scrape_times(self, selector: str, at: datetime) -> list[Series]:
        """The samples of the last five minutes, as they were stored."""
        found = self._evaluate("query", f"{selector}[5m]", {"time": at.timestamp()}, MAX_SERIES)
        return [Series(row["metric"], row["values"]) for row in found["result"]]

    def scrape_errors(self, job: str) -> dict[str, str]:
        """Why the last scrape failed, by instance. Only a server that scrapes knows."""
        found = self._call("GET", "targets", params={"state": "active", "scrapePool": job})
        # Older servers ignore the filter.
        return {
            target["labels"].get("instance", ""): target["lastError"]
            for target in found.get("activeTargets") or []
            if target["labels"].get("job") == job and target.get("lastError")
        }

    def help_of(self, metric: str) -> str:
        """What its exporter says that it is, or nothing."""
        found = self._call("GET", "metadata", params={"metric": metric, "limit": 1}) or {}
        return next((it.get("help", "") for it in found.get(metric, [])), "")

    def metric_names(self, selector: str, start: datetime, end: datetime) -> list[str]:
        params: JsonObject = {"start": start.timestamp(), "end": end.timestamp()}
        if selector:
            params["match[]"] = self._confined(selector)
        return self._call("GET", "label/__name__/values", params=params) or []

    def _confined(self, expression: str) -> str:
        return Expression(expression).within(self._external) if self._external else expression

    def _read_places(self, names: tuple[str, ...]) -> list[Labels]:
        query = f"count by ({', '.join(map(quoting.label, names))}) (up)"
        data = self._call("POST", "query", whole=False, data={"query": query})
        return [row["metric"] for row in data["result"]]

    @cached_property
    def _thanos_labels(self) -> set[str]:
        """Only Thanos has this route. It lists the external labels of each store."""
        reply = self._http.request(
            "GET", "/api/v1/stores", max_bytes=replies.MAX_REPLY_BYTES, whole=True
        )
        with suppress(ConnectorError, AttributeError, KeyError, TypeError):
            return {
                name
                for stores in self._answer(reply)["data"].values()
                for store in stores
                for labels in store.get("labelSets") or []
                for name in labels
            }
        return set()

    def _evaluate(self, path: str, query: str, when: JsonObject, most: int) -> Any:
        # One more, since a server may stop at the limit without a word.
        answer = self._ask("POST", path, data={"query": query, "limit": most + 1} | when)
        if len(answer["data"]["result"]) > most:
            raise TooLargeError(
                _("The query matches over %(most)s series, so the answer is too large.")
                % {"most": f"{most:,}"}
                + f" {_how_to_ask_for_less()}"
            )
        self._refuse_partial(answer)
        return answer["data"]

    def _ask(
        self,
        method: str,
        path: str,
        *,
        absent: Collection[int] = (),
        max_bytes: int = replies.MAX_REPLY_BYTES,
        **content: Any,
    ) -> JsonObject:
        """Empty if the status is one that says that the route is `absent`."""
        name = self._http.name
        with ExitStack() as held:
            reply = self._http.request(
                method,
                f"/api/v1/{path}",
                max_bytes=max_bytes,
                whole=True,
                on_large=lambda: held.enter_context(replies.turn_for_a_large_reply(name)),
                **content,
            )
            if reply.cut:
                raise _TooManyBytesError(
                    _("The answer of %(name)s is too large: over %(megabytes)s MB.")
                    % {"name": name, "megabytes": max_bytes // 2**20}
                    + f" {_how_to_ask_for_less()}"
                )
            return {} if reply.status in absent else self._answer(reply)

    def _call(self, method: str, path: str, *, whole: bool = True, **content: Any) -> Any:
        answer = self._ask(method, path, **content)
        if whole:
            self._refuse_partial(answer)
        return answer.get("data")

    def _answer(self, reply: Reply) -> JsonObject:
        answer = reply.json(replies.parse)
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
        return answer

    def _refuse_partial(self, answer: JsonObject) -> None:
        """Thanos and remote reads say so in `warnings`, a VictoriaMetrics cluster in a flag."""
        causes = [text for text in answer.get("warnings") or [] if not text.startswith(_REMARKS)]
        if causes or answer.get("isPartial"):
            raise PartialAnswerError(
                _("%(name)s gave only a partial answer: %(cause)s")
                % {"name": self._http.name, "cause": "; ".join(causes)[:300] or "isPartial"}
            )


def default_prometheus(name: str = "") -> Prometheus:
    """The one called `name`, or else the first that was configured. Raises ConnectorError."""
    return Prometheus(read_connection("prometheus", name))


def _step(seconds: float, points: int) -> int:
    return max(1, math.ceil(seconds / points))


def _how_to_ask_for_less() -> str:
    return _("Ask for fewer series: add label matchers, or use sum by or topk.")


def _test(connection: Connection) -> str:
    counted = Prometheus(connection).query("count(up)")
    return _("It answers queries, and has %(count)s scrape targets.") % {
        "count": round(sum(sample.value or 0 for sample in counted))
    }


KIND = ConnectionKind("prometheus", HttpConfig, HttpSecrets, _test)
