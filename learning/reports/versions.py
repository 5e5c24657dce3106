"""Makes versions of a report, and compares them."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from typing import Literal, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.core import clock
from aiops.core.errors import NotFoundError
from aiops.core.locks import lock_name
from aiops.core.roles import Actor
from aiops.jobs import queue
from aiops.jobs.models import Job
from incidents import stages
from incidents.actions import require_access
from incidents.alerts.confinement import Withheld
from incidents.models import Incident
from learning.models import Report
from learning.reports.content import Content
from learning.reports.gathering import gather
from learning.reports.wording import markdown_of, sections_of, title_of
from learning.sections import Line, Section


class ChangedLine(NamedTuple):
    kind: Literal["added", "removed"]
    line: Line


@transaction.atomic
def write_report(incident_id: int) -> None:
    """It takes no lock on the incident, so a storm's alerts never wait for it."""
    lock_name(f"report {incident_id}")
    if (incident := Incident.objects.filter(pk=incident_id).first()) is None:
        return
    content, last = gather(incident).model_dump(mode="json"), incident.reports.last()
    if last is None or last.content != content:
        version = last.version + 1 if last else 1
        incident.reports.create(version=version, created_at=clock.now(), content=content)


def request_report(incident_id: int, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    queue.enqueue(stages.REPORT, incident_id)


def is_being_made(incident_id: int) -> bool:
    kinds = [stages.LEARN.name, stages.REPORT.name]
    return Job.objects.filter(kind__in=kinds, key=incident_id).exists()


def report_of(incident_id: int, version: str = "", withheld: Withheld | None = None) -> Report:
    """`version` is as it was typed into an address; empty for the latest."""
    reports = Report.objects.filter(incident=incident_id)
    if version:
        reports = reports.filter(version=version if re.fullmatch("[0-9]{1,9}", version) else 0)
    if report := reports.last():
        return _without(report, withheld) if withheld else report
    raise NotFoundError(
        _("The report has no such version.") if version else _("There is no report yet.")
    )


def _without(report: Report, withheld: Withheld) -> Report:
    """To be shown, and not saved."""
    told = Content.model_validate(report.content)
    quoting = AuditEntry.objects.filter(withheld.quoting, incident_id=report.incident_id)
    entries = set(quoting.values_list("at", "actor"))
    told.timeline.keep(lambda entry: (entry.at, entry.actor) not in entries)
    told.evidence.keep(lambda reading: reading.id not in withheld.ids)
    told.notes = told.notes.without(withheld)
    told.status_reason = withheld.text(told.status_reason)
    if told.cause and told.cause.summary in withheld.summaries:
        told.cause.summary, told.cause.advice = withheld.notice, ""
    if told.cause:
        told.cause.reasons = withheld.reasons(told.cause.reasons)
    report.content = told.model_dump(mode="json")
    return report


def compared_with(report: Report, version: str = "", withheld: Withheld | None = None) -> Report:
    """By default the version before it, or itself if it is the first."""
    return report_of(report.incident_id, version or str(max(report.version - 1, 1)), withheld)


def changes(old: Report, new: Report) -> dict[str, list[ChangedLine]]:
    """By heading, for the sections that differ."""
    before, after = (
        [Section(_("Title"), [Line(title_of(r))]), *sections_of(r)] for r in (old, new)
    )
    return {
        now.heading: found
        for was, now in zip(before, after, strict=True)
        if (found := list(_changed(was.lines, now.lines)))
    }


def diff_of(old: Report, new: Report) -> str:
    before, after = (markdown_of(report).splitlines(keepends=True) for report in (old, new))
    return "".join(unified_diff(before, after, f"v{old.version}", f"v{new.version}"))


def _changed(before: Sequence[Line], after: Sequence[Line]) -> Iterator[ChangedLine]:
    matcher = SequenceMatcher(None, [*map(repr, before)], [*map(repr, after)], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield from (ChangedLine("removed", line) for line in before[old_start:old_end])
            yield from (ChangedLine("added", line) for line in after[new_start:new_end])
