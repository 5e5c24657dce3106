from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone
from itertools import pairwise

from django.utils.translation import gettext as _
from pydantic import Field

from aiops.connectors import quoting
from aiops.connectors.hosts import on_host
from aiops.connectors.loki import Loki
from aiops.connectors.models import read_connection
from aiops.connectors.onhost import logs
from aiops.core.errors import RefusedError
from aiops.core.language import clauses, recorded
from aiops.core.redaction import redact
from incidents.catalog.models import Target
from incidents.catalog.target_kinds import HostConfig, ProcessConfig
from incidents.catalog.targets import find_target, targets_for
from incidents.evidence.log_templates import MAX_LINE, Line, Template, fold
from incidents.evidence.log_times import dated_lines
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, Value
from incidents.evidence.probes.targets import TargetProbe

LINES_A_READ = 2000
_SHOWN = 60
_HISTORY = timedelta(hours=1)


class LogProbe(Probe):
    """What all sources of logs share: a source fetches lines and hands them to `reading`."""

    signal = Signal.LOG
    gives = {
        "lines": "How many lines were read from since the alert began.",
        "errors": "How many of those speak of an error.",
        "new_templates": "How many kinds of line are new since the alert; needs earlier lines.",
        "text": "One line of each kind since the alert, for `contains`.",
    }

    contains: str = Field("", max_length=200, description="Only lines with this, in any case.")

    def span(self, scope: Scope) -> tuple[datetime, datetime]:
        """From when to read, and from when a line counts as "since the alert"."""
        # A fault writes its first lines before its alert fires.
        return scope.since - _HISTORY, scope.not_before or scope.since - timedelta(minutes=2)

    def reading(self, lines: Iterable[Line], scope: Scope, query: str) -> Reading:
        start, since = (time.timestamp() for time in self.span(scope))
        read = [(at, text) for at, text in lines if text.strip() and (at is None or at >= start)]
        wanted = self.contains.casefold()
        templates = fold(
            # Redacted before it is cut, or half a secret would no longer be recognised.
            ((at, redact(text[: 4 * MAX_LINE])) for at, text in read if wanted in text.casefold()),
            since,
        )
        recent = [template for template in templates if template.after]
        has_history = any(at is not None and at < since for at, _ in read)
        count = sum(template.after for template in recent)
        errors = sum(template.after for template in recent if template.trouble)
        new = sum(template.new for template in recent) if has_history else None
        values: dict[str, Value] = {
            "lines": count,
            "errors": errors,
            "new_templates": new,
            "text": "\n".join(template.example for template in recent[:_SHOWN]),
        }
        summary = clauses(
            recorded(
                "%(count)s lines since the alert, %(errors)s of them errors",
                count=count,
                errors=errors,
            ),
            recorded("%(count)s kinds of line are new.", count=new)
            if has_history
            else recorded("no earlier ones to compare with."),
        )
        if not any(at is not None and at >= since for at, _ in read):
            # Silence may mean a wrong selector or a dead shipper, so it proves nothing.
            values = dict.fromkeys(values)
            summary = (
                recorded("No line is dated since the alert.")
                if read
                else recorded("No lines were found.")
            )
        return Reading(
            summary,
            values,
            query,
            shape=Evidence.Shape.LOG,
            data={
                "lines": [_shown(template, has_history) for template in templates[:_SHOWN]],
                "left_out": len(templates[_SHOWN:]),
            },
        )


def _shown(template: Template, has_history: bool) -> str:
    example = f"{template.example}{template.ranges}"
    if template.new and has_history:
        return recorded("[new, %(after)s times] %(example)s", after=template.after, example=example)
    if template.undated:
        return recorded("[%(count)s times] %(example)s", count=template.count, example=example)
    return recorded(
        "[%(after)s times, %(before)s before] %(example)s",
        after=template.after,
        before=template.before,
        example=example,
    )


class LokiLogs(LogProbe):
    """A service's logs from Loki, folded into kinds of line, with what is new since the alert."""

    name = "loki_logs"

    service: str = Field("", max_length=253, description="By default, the incident's.")
    query: str = Field("", max_length=2000, description="LogQL, in place of a service.")
    loki: str = Field("", description="A connection. By default, the first.")

    def run(self, scope: Scope) -> Reading:
        loki = Loki(read_connection("loki", self.loki))
        service = "" if self.query else self.service or scope.resource.service
        if not service and not self.query:
            raise RefusedError(_("The incident names no service. Give a service or a query."))
        streams = self.query or f"{{{loki.service_label}={quoting.string(service)}}}"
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


class FileLogs(LogProbe, TargetProbe):
    """The end of a target's log files, folded into kinds of line, with what is new."""

    name = "file_logs"
    target_kinds = (Target.Kind.PROCESS, Target.Kind.HOST)

    def read(self, target: Target, scope: Scope) -> Reading:
        schema = ProcessConfig if target.kind == Target.Kind.PROCESS else HostConfig
        if not (patterns := schema.model_validate(target.config).log_files):
            raise RefusedError(
                _("%(target)s lists no log_files in its configuration.") % {"target": target}
            )
        lines: list[Line] = []
        for file in on_host(target.connection, logs.tail_files, patterns):
            zone = timezone(timedelta(seconds=file["offset"]))
            lines += dated_lines(file["text"], datetime.fromtimestamp(file["written"], zone))
        return self.reading(
            lines, scope, recorded("end of %(patterns)s", patterns=", ".join(patterns))
        )


class JournalLogs(LogProbe, TargetProbe):
    """A systemd unit's journal, or a whole host's, folded into kinds of line, with what is new."""

    name = "journal_logs"
    target_kinds = (Target.Kind.PROCESS, Target.Kind.HOST)

    def find(self, scope: Scope) -> Target:
        """An alert about a machine means its whole journal: no unit's has the kernel's lines."""
        machine = [Target.Kind.HOST]
        if not (self.target or scope.resource.service) and targets_for(scope.resource, machine):
            return find_target("", scope.resource, machine)
        return super().find(scope)

    def read(self, target: Target, scope: Scope) -> Reading:
        unit = ""
        if target.kind == Target.Kind.PROCESS:
            config = ProcessConfig.model_validate(target.config)
            if config.manager != "systemd":
                raise RefusedError(
                    _("%(target)s runs under %(manager)s, not systemd.")
                    % {"target": target, "manager": config.manager}
                )
            unit = config.name
        times = [time.timestamp() for time in (*self.span(scope), scope.now)]
        lines = [
            (at, text)
            for start, end in pairwise(times)
            for at, text in on_host(target.connection, logs.journal, unit, start, end, LINES_A_READ)
        ]
        return self.reading(lines, scope, recorded("journal of %(unit)s", unit=unit or target))
