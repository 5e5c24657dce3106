import re
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import quoting
from aiops.connectors.models import read_connection
from aiops.connectors.promql import Expression
from aiops.connectors.promql_tokens import tokenize
from aiops.core.errors import RefusedError
from aiops.integrations.loki.client import Loki
from incidents.evidence.log_stores import place_labels
from incidents.evidence.probes.base import Reading, Scope
from incidents.evidence.probes.logs import LINES_A_READ, LogProbe


class LokiLogs(LogProbe):
    """A service's logs from Loki, folded into kinds of line, with what is new since the alert."""

    name = "loki_logs"
    connection_kinds = ("loki",)

    service: str = Field("", max_length=253, description="By default, the incident's.")
    query: str = Field("", max_length=2000, description="LogQL, in place of a service.")
    loki: str = Field("", description="A connection. By default, the first.")

    def subjects(self, scope: Scope) -> list[Mapping[str, str]]:
        if not self.query:
            return [{"service": self.service or scope.resource.service}]
        # A query for lines starts with its only selector.
        streams = tokenize(self.query)[1][:1]
        # Loki reads /* and // as comments, which could hide a matcher from it.
        if not streams or streams[0].kind != "{" or re.search("/[*/]", streams[0].text):
            return [{}]
        (pinned,) = Expression(streams[0].text).pinned()
        label = Loki(read_connection("loki", self.loki)).service_label
        return [{**pinned, "service": pinned[label]} if label in pinned else pinned]

    def run(self, scope: Scope) -> Reading:
        loki = Loki(read_connection("loki", self.loki))
        service = "" if self.query else self.service or scope.resource.service
        if not service and not self.query:
            raise RefusedError(_("The incident names no service. Give a service or a query."))
        streams = self.query or loki.streams_of(service, place_labels(scope, service))
        query = streams
        if self.contains:
            query += f" |~ {quoting.string('(?i)' + quoting.regex(self.contains))}"
        start, since = self.span(scope)
        lines = []
        # A few lines without the filter tell "no such line" from "no logs at all".
        for selected, limit in {streams: 1, query: LINES_A_READ}.items():
            lines += loki.lines(selected, start, since, limit, "backward")
            # Read forwards, so that a busy stream does not hide the first error.
            lines += (first := loki.lines(selected, since, scope.now, limit, "forward"))
        if len(first) == LINES_A_READ:
            rest = datetime.fromtimestamp(first[-1][0], UTC)
            lines += loki.lines(query, rest, scope.now, LINES_A_READ, "backward")
        return replace(self.reading(sorted(set(lines)), scope, query), component=service)

    @classmethod
    def quote(cls, argument: str, text: str, before: str) -> str:
        return quoting.in_query(text, before) if argument == "query" else text
