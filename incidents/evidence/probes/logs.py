from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from pydantic import Field

from aiops.core.language import clauses, recorded
from aiops.core.redaction import redact
from incidents.evidence.log_templates import MAX_LINE, Line, Template, fold
from incidents.evidence.models import Evidence
from incidents.evidence.probes.base import Probe, Reading, Scope, Signal, Value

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
    if template.first and template.last:
        first, last = (
            f"{datetime.fromtimestamp(at, UTC):%H:%M:%S}" for at in (template.first, template.last)
        )
        example += recorded(" (first %(first)s, last %(last)s UTC)", first=first, last=last)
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
