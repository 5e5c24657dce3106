from datetime import datetime, timedelta, timezone
from itertools import pairwise

from django.utils.translation import gettext as _

from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import logs
from aiops.integrations.hosts.targets import MachineTargetConfig, ProcessConfig
from incidents.catalog.models import Target
from incidents.catalog.targets import find_target, targets_for
from incidents.evidence.log_templates import Line
from incidents.evidence.log_times import dated_lines
from incidents.evidence.probes.base import Reading, Scope
from incidents.evidence.probes.logs import LINES_A_READ, LogProbe
from incidents.evidence.probes.targets import TargetProbe


class FileLogs(LogProbe, TargetProbe):
    """The end of a target's log files, folded into kinds of line, with what is new."""

    name = "file_logs"
    target_kinds = (Target.Kind.PROCESS, Target.Kind.HOST)
    needs_key = "log_files"

    def read(self, target: Target, scope: Scope) -> Reading:
        schema = ProcessConfig if target.kind == Target.Kind.PROCESS else MachineTargetConfig
        patterns = schema.model_validate(target.config).log_files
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

    @classmethod
    def suits(cls, target: Target) -> bool:
        return target.kind == Target.Kind.HOST or target.config.get("manager") == "systemd"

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
