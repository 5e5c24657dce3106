"""Grafana Loki."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets
from aiops.connectors.kinds import ConnectionKind, LogSearch
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from incidents.evidence.log_templates import TROUBLE_WORDS


class LokiConfig(HttpConfig):
    service_label: str = Field("service_name", pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")


class Loki:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, LokiConfig)
        self.service_label = LokiConfig.model_validate(connection.config).service_label

    def lines(
        self,
        query: str,
        start: datetime,
        end: datetime,
        limit: int,
        direction: Literal["forward", "backward"],
    ) -> list[tuple[float, str]]:
        """(unix seconds, line), oldest first. `direction` says from which end `limit` counts."""
        span = {"start": _nanoseconds(start), "end": _nanoseconds(end)}
        data = self.get(
            "query_range", {"query": query, "limit": limit, "direction": direction} | span
        )
        if data["resultType"] != "streams":
            raise ConnectorError(_("The query gives numbers, not log lines."))
        entries = [entry for stream in data["result"] for entry in stream["values"]]
        # Loki orders them only within each stream.
        return sorted((int(entry[0]) / 1e9, entry[1]) for entry in entries)

    def streams_of(self, service: str, within: Mapping[str, list[str]]) -> str:
        """Streams with another value for a label of `within` are left out; those with none stay."""
        matchers = [f"{self.service_label}={quoting.string(service)}"]
        for label, words in within.items():
            if re.fullmatch(r"[A-Za-z_]\w*", label, re.ASCII):
                pattern = "(?i)" + "|".join([*map(quoting.regex, words), ""])
                matchers.append(f"{label}=~{quoting.string(pattern)}")
        return f"{{{', '.join(matchers)}}}"

    def get(self, path: str, params: JsonObject) -> Any:
        return self._http.get_json(f"/loki/api/v1/{path}", params).get("data")


def _service_logs(connection: Connection, search: LogSearch) -> list[tuple[float, str]]:
    loki = Loki(connection)
    query = loki.streams_of(search.service, search.within)
    if search.only_trouble:
        query += f" |~ {quoting.string('(?i)' + '|'.join(TROUBLE_WORDS))}"
    return loki.lines(query, search.start, search.end, search.limit, "backward")


def _nanoseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6) * 1000


def _test(connection: Connection) -> str:
    return _("It answers, and has %(count)s labels.") % {
        "count": len(Loki(connection).get("labels", {}) or [])
    }


KIND = ConnectionKind("loki", LokiConfig, HttpSecrets, _test, service_logs=_service_logs)
