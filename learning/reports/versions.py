"""Makes versions of a report, and compares them."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from typing import Literal, NamedTuple

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.core import clock
from aiops.core.locks import lock_name
from aiops.core.roles import Actor
from aiops.jobs import queue
from aiops.jobs.models import Job
from incidents import stages
from incidents.actions import require_access
from incidents.models import Incident
from incidents.states import Status
from learning.models import Report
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


def write_if_escalated(incident: Incident) -> None:
    """Call it before a report is read. Most escalations' never are, so none is made ahead."""
    since = incident.reports.filter(created_at__gte=incident.status_since)
    if incident.status == Status.ESCALATED and not since.exists():
        write_report(incident.pk)


def request_report(incident_id: int, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    queue.enqueue(stages.REPORT, incident_id)


def is_being_made(incident_id: int) -> bool:
    kinds = [stages.LEARN.name, stages.REPORT.name]
    return Job.objects.filter(kind__in=kinds, key=incident_id).exists()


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
