"""Makes versions of a report, carries people's words from each to the next, and compares them."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher, unified_diff
from typing import Literal, NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.compiled import BY_ID, compiled_first
from aiops.core.errors import ConflictError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.core.text import as_typed
from aiops.jobs import queue
from aiops.jobs.models import Job
from incidents import stages
from incidents.actions import require_access
from incidents.history import timeline_of
from incidents.models import Incident
from incidents.states import Status
from learning.models import Report
from learning.reports.content import Content, SectionName, Words
from learning.reports.document import parts_of, title_of
from learning.reports.drafts import DRAFT
from learning.reports.export import markdown_of
from learning.reports.gathering import gather
from learning.reports.timeline import KEY_EVENTS
from learning.sections import Line, Section


class ChangedLine(NamedTuple):
    kind: Literal["added", "removed"]
    line: Line


@transaction.atomic
def write_report(incident_id: int) -> None:
    """It takes no lock on the incident, so a storm's alerts never wait for it."""
    lock_name(f"report {incident_id}")
    if incident := _with_team(incident_id):
        last = _last_report(incident_id)
        _store(incident, last, _words_of(last))


@compiled_first
def _with_team(incident_id: int) -> QuerySet[Incident]:
    return Incident.objects.select_related("team").filter(pk=incident_id)


@compiled_first
def _last_report(incident_id: int) -> QuerySet[Report]:
    return Report.objects.filter(incident=incident_id).order_by(BY_ID.desc())


def write_if_outdated(incident: Incident) -> None:
    """Call it before a report is read. Most escalations' never are, so none is made ahead."""
    made_at = incident.reports.values_list("created_at", flat=True).last()
    if made_at is None:
        outdated = incident.status == Status.ESCALATED
    else:
        news = timeline_of(incident.pk).filter(event__in=KEY_EVENTS, at__gt=made_at)
        outdated = news.exists() or incident.recurrences.filter(created_at__gt=made_at).exists()
    if outdated:
        write_report(incident.pk)


@transaction.atomic
def edit_section(
    incident_id: int,
    section: SectionName,
    text: str,
    *,
    actor: Actor,
    seen: Report | None,
    from_draft: bool = False,
) -> None:
    """Put `text` in place of the section's prose; with none, the generated prose comes back.

    `seen` is the version that the author read. Words that it lacks are never overwritten.
    """
    require_access(incident_id, actor)
    lock_name(f"report {incident_id}")
    incident = Incident.objects.select_related("team").get(pk=incident_id)
    last, text = incident.reports.last(), redact(as_typed(text))
    written = _words_of(last)
    old, read = written.pop(section, None), _words_of(seen).get(section)
    basis = (Content.model_validate(seen.content) if seen else gather(incident)).basis
    if text == (old.text if old else "") and (old is None or old.basis == basis):
        return
    if old and not (read and (read.author, read.at) == (old.author, old.at)):
        raise ConflictError(
            _("%(name)s has rewritten this section since you read it. Nothing was saved.")
            % {"name": old.author}
        )
    if text:
        written[section.value] = Words(
            text=text, author=actor.name, at=clock.now(), from_draft=from_draft, basis=basis
        )
    _store(incident, last, written)
    summary = recorded("Edited the report: %(section)s", section=section.label)
    trail.record(trail.Kind.RESPONSE, "report_edited", actor, summary, incident_id=incident_id)


def _words_of(report: Report | None) -> dict[str, Words]:
    stored = report.content.get("written", {}) if report else {}
    return {name: Words.model_validate(words) for name, words in stored.items()}


def _store(incident: Incident, last: Report | None, written: dict[str, Words]) -> None:
    # Taken first, so that what happens while it is gathered counts as later.
    now = clock.now()
    content = gather(incident).model_copy(update={"written": written}).model_dump(mode="json")
    if last is None or last.content != content:
        version = last.version + 1 if last else 1
        incident.reports.create(version=version, created_at=now, content=content)


def request_report(incident_id: int, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    queue.enqueue(stages.REPORT, incident_id)


def is_being_made(incident_id: int) -> bool:
    kinds = [stages.LEARN.name, stages.REPORT.name, DRAFT.name]
    return Job.objects.filter(kind__in=kinds, key=incident_id).exists()


def changes(old: Report, new: Report) -> dict[str, list[ChangedLine]]:
    """By heading, for the sections that differ."""
    before, after = map(_as_lines, (old, new))
    return {
        now.heading: found
        for was, now in zip(before, after, strict=True)
        if (found := list(_changed(was.lines, now.lines)))
    }


def diff_of(old: Report, new: Report) -> str:
    before, after = (markdown_of(report).splitlines(keepends=True) for report in (old, new))
    return "".join(unified_diff(before, after, f"v{old.version}", f"v{new.version}"))


def _as_lines(report: Report) -> Iterator[Section]:
    yield Section(_("Title"), [Line(title_of(report))])
    for part in parts_of(report):
        prose = part.text.splitlines() if part.words else part.paragraphs
        lines = [Line(text) for text in [*prose, part.byline] if text.strip()]
        facts = [fact for listed in part.lists for fact in listed.facts]
        yield Section(part.heading, [*lines, *(Line(it.signed, it.label) for it in facts)])


def _changed(before: Sequence[Line], after: Sequence[Line]) -> Iterator[ChangedLine]:
    matcher = SequenceMatcher(None, [*map(repr, before)], [*map(repr, after)], autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag != "equal":
            yield from (ChangedLine("removed", line) for line in before[old_start:old_end])
            yield from (ChangedLine("added", line) for line in after[new_start:new_end])
