"""OpenSearch and Elasticsearch, which answer these few requests alike."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import ConnectorError
from aiops.connectors.http import HttpClient, HttpConfig, HttpSecrets, understood
from aiops.connectors.kinds import ConnectionKind, LogSearch
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from aiops.integrations.opensearch import queries
from aiops.integrations.opensearch.fields import Fields, flattened, is_of, line_of
from aiops.integrations.opensearch.queries import Mappings

_INDICES = {"ignore_unavailable": "true", "allow_no_indices": "true"}
# One look asks for many services, and listing the fields of all indices is no small request.
_MAPPINGS_SECONDS = 30
_mappings: dict[tuple[int | None, str], tuple[float, Mappings]] = {}

FieldName = Annotated[str, Field(pattern=r"^[\w@./-]*$")]


class OpenSearchConfig(HttpConfig):
    index: str = Field(
        "*", pattern=r"^[\w*][\w*.,:+@-]*$", description="Indices, aliases or data streams."
    )
    service_field: FieldName = ""
    message_field: FieldName = ""
    time_field: FieldName = ""


class OpenSearch:
    def __init__(self, connection: Connection) -> None:
        self._http = HttpClient(connection, OpenSearchConfig)
        self.config = config = OpenSearchConfig.model_validate(connection.config)
        self._key = connection.pk, config.model_dump_json()
        usual = Fields()
        self.fields = usual._replace(
            time=[config.time_field] if config.time_field else usual.time,
            service=[config.service_field] if config.service_field else usual.service,
            program=() if config.service_field else usual.program,
            message=[config.message_field] if config.message_field else usual.message,
        )

    def lines(
        self, search: LogSearch, contains: str = "", newest: bool = True
    ) -> list[tuple[float, str]]:
        """(unix seconds, line), oldest first. `newest` says from which end the limit counts."""
        fields, mappings = self.fields, self.mappings()
        filters = [
            queries.of_service(search.service, fields, mappings),
            # Spans and metrics name their service too.
            queries.has_any(queries.texts([*fields.message, *fields.error], mappings)),
            *queries.containing(contains, fields, mappings),
            *([queries.troubled(fields, mappings)] if search.only_trouble else []),
        ]
        for label, words in search.within.items():
            names = fields.namespace if label == "namespace" else fields.environment
            filters.append(queries.not_elsewhere(names, words, mappings))
        times = self.found(mappings)["time"]
        lines = []
        for place, field in enumerate(times):
            span = {
                "gte": _millis(search.start),
                "lt": _millis(search.end),
                "format": "epoch_millis",
            }
            query = {"filter": [*filters, {"range": {field: span}}]}
            query["must_not"] = [queries.has_any(times[:place])]
            lines += self._search({"bool": query}, field, search, newest)
        lines.sort(key=lambda line: line[0])
        return lines[-search.limit :] if newest else lines[: search.limit]

    def found(self, mappings: Mappings) -> dict[str, list[str]]:
        """The fields in use for the parts that a record must have."""
        fields = self.fields
        found = {
            # One that is no date in some index cannot be sorted by.
            "time": [it for it in fields.time if it in mappings and mappings[it] <= queries.DATES],
            "service": queries.texts([*fields.service, *fields.program], mappings),
            "message": queries.texts(fields.message, mappings),
        }
        if missing := [f"{part}_field" for part, names in found.items() if not names]:
            raise ConnectorError(
                _("No log records were recognised in %(index)s. Check the index, or set %(keys)s.")
                % {"index": self.config.index, "keys": ", ".join(missing)}
            )
        return found

    def mappings(self) -> Mappings:
        until, known = _mappings.get(self._key, (0, {}))
        if time.monotonic() > until or not known:
            # The whole names would not fit into the 4 kB that the server allows a URL.
            starts = sorted({f"{it.partition('.')[0]}*" for part in self.fields for it in part})
            found = self._ask("GET", "_field_caps", {"fields": ",".join(starts)})
            with understood(self._http.name, "OpenSearch"):
                known = {name: set(types) for name, types in found["fields"].items()}
            _mappings[self._key] = time.monotonic() + _MAPPINGS_SECONDS, known
        return known

    def _search(
        self, query: JsonObject, time_field: str, search: LogSearch, newest: bool
    ) -> list[tuple[float, str]]:
        order = "desc" if newest else "asc"
        by_time = {"order": order, "unmapped_type": "date", "numeric_type": "date_nanos"}
        body = {
            "query": query,
            # The lines of a stack trace have one time.
            "sort": [{time_field: by_time}, {"_doc": order}],
            "size": search.limit,
            "_source": _wanted(self.fields, self.mappings()),
            "track_total_hits": False,
            "timeout": f"{round(self.config.timeout.total_seconds() * 1000)}ms",
        }
        found = self._ask("POST", "_search", {}, json=body)
        with understood(self._http.name, "OpenSearch"):
            # Half an answer would pass for a log with no errors.
            if found["timed_out"] or found["_shards"]["failed"]:
                failures = found["_shards"].get("failures", [{}])
                raise ConnectorError(
                    _("%(name)s searched only some of its shards: %(why)s")
                    % {
                        "name": self._http.name,
                        "why": _reason(failures[0].get("reason", "timeout")),
                    }
                )
            records = [
                (hit["sort"][0] / 1e9, dict(flattened(hit.get("_source", {}))))
                for hit in found["hits"]["hits"][:: -1 if newest else 1]
            ]
        return [
            (at, line_of(record, self.fields))
            for at, record in records
            if is_of(record, search.service, self.fields)
        ]

    def _ask(self, method: str, route: str, params: Mapping[str, str], **content: Any) -> Any:
        path = f"/{self.config.index}/{route}"
        return self._http.json_of(
            self._http.request(method, path, params=_INDICES | dict(params), **content)
        )


def _wanted(fields: Fields, mappings: Mappings) -> Sequence[str]:
    return queries.texts([*fields.service, *fields.program, *fields.of_the_line], mappings)


def _millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _reason(error: Any) -> str:
    return str(error.get("reason") or error.get("type") if isinstance(error, dict) else error)[:300]


def _service_logs(connection: Connection, search: LogSearch) -> list[tuple[float, str]]:
    return OpenSearch(connection).lines(search)


def _test(connection: Connection) -> str:
    server = OpenSearch(connection)
    found = {part: ", ".join(names) for part, names in server.found(server.mappings()).items()}
    return _("It answers. Time: %(time)s. Service: %(service)s. Message: %(message)s.") % found


KINDS = [
    ConnectionKind(name, OpenSearchConfig, HttpSecrets, _test, service_logs=_service_logs)
    for name in ("opensearch", "elasticsearch")
]
