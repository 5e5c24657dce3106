from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors.errors import ConnectorError
from aiops.connectors.kinds import LogSearch
from aiops.core.errors import RefusedError
from aiops.integrations.opensearch.client import KINDS, OpenSearch
from incidents.evidence.log_stores import log_connections, place_labels
from incidents.evidence.probes.base import Reading, Scope
from incidents.evidence.probes.logs import LINES_A_READ, LogProbe


class OpenSearchLogs(LogProbe):
    """A service's logs from OpenSearch or Elasticsearch, folded into kinds of line."""

    name = "opensearch_logs"
    connection_kinds = tuple(it.name for it in KINDS)

    service: str = Field("", max_length=253, description="By default, the incident's.")
    store: str = Field("", description="A connection. By default, the first that has the service.")

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        return [{"service": self.service or scope.resource.service}]

    def run(self, scope: Scope) -> Reading:
        if not (service := self.service or scope.resource.service):
            raise RefusedError(_("The incident names no service. Give one."))
        stores = [
            OpenSearch(it)
            for it in log_connections()
            if it.kind in self.connection_kinds and self.store in ("", it.name)
        ]
        if not stores:
            raise ConnectorError(_("No such store of logs is configured for reading."))
        for store in stores:
            if lines := self._lines(store, service, scope):
                break
        query = f"{store.config.index}: {service}"
        return replace(self.reading(lines, scope, query), component=service)

    def _lines(self, store: OpenSearch, service: str, scope: Scope) -> list[tuple[float, str]]:
        start, since = self.span(scope)
        before = LogSearch(service, start, since, LINES_A_READ, place_labels(scope, service))
        after = before._replace(start=since, end=scope.now)
        earlier = store.lines(before, self.contains)
        # Read forwards, so that a busy service does not hide the first error.
        later = store.lines(after, self.contains, newest=False)
        if len(later) == LINES_A_READ:
            last = later[-1][0]
            rest = after._replace(start=datetime.fromtimestamp(last, UTC))
            later += [it for it in store.lines(rest, self.contains) if it[0] > last]
        # One line without the filter tells "no such line" from "no logs at all".
        for found, search in ((earlier, before), (later, after)):
            if self.contains and not found:
                found += store.lines(search._replace(limit=1))
        return earlier + later
