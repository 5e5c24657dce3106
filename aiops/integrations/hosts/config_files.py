"""Reads a program's configuration, and when it changed."""

from datetime import UTC, datetime

from pydantic import Field

from aiops.connectors.guard import current_guard
from aiops.core.language import recorded
from aiops.core.redaction.settings import statements
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import configuration
from incidents.catalog.models import Target
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Reading, Scope, Signal
from incidents.evidence.probes.targets import TargetProbe


class ConfigFiles(TargetProbe):
    """A target's configuration files without comments and secrets, and when they changed."""

    name = "config_files"
    signal = Signal.CHANGE
    target_kinds = (Target.Kind.PROCESS, Target.Kind.HOST)
    needs_key = "config_files"
    gives = {
        "minutes_before": "How long before the incident the last of them changed.",
        "changed_since": "Whether one changed after it began, which did not cause it.",
        "text": "Their lines, for `contains`.",
    }
    healthy = {"minutes_before": (120, 10**6)}
    # Any configuration has some line that a model could point at.
    descriptive = ("changed_since", "text")

    contains: str = Field("", max_length=200, description="Only lines with this, in any case.")

    def read(self, target: Target, scope: Scope) -> Reading:
        patterns, began = target.config["config_files"], scope.since.timestamp()
        files = on_host(target.connection, configuration.read_files, patterns)
        shown, settings = [], []
        for file in files:
            lines = self._settings(file.get("text", ""))
            shown += [
                f"{file['path']} ({file.get('problem') or _time(file['changed_at'])})",
                *lines,
            ]
            settings += lines
        earlier = [file["changed_at"] for file in files if file["changed_at"] <= began]
        return Reading(
            recorded(
                "%(path)s changed last, at %(time)s.",
                path=files[0]["path"],
                time=_time(files[0]["changed_at"]),
            ),
            {
                "minutes_before": (began - max(earlier)) / 60 if earlier else None,
                "changed_since": len(earlier) < len(files),
                "text": "\n".join(settings) if any("text" in file for file in files) else None,
            },
            ", ".join(patterns),
            shape=Evidence.Shape.LOG,
            data={"lines": shown, "verbatim": True},
        )

    def _settings(self, text: str) -> list[str]:
        # Redacted first, or `contains` could be used to guess a secret letter by letter.
        lines = (it.shown for it in statements(text, current_guard().secrets))
        return [it for it in lines if self.contains.casefold() in it.casefold()]


def _time(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
