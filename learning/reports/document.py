"""A stored report as a post-mortem: each section is prose, which people can rewrite, and facts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from django.utils import timezone
from django.utils.safestring import SafeString
from django.utils.translation import gettext as _
from django.utils.translation import ngettext, pgettext

from aiops.core.language import BUILT_IN_ACTORS, captioned
from incidents.evidence.models import Outcome
from incidents.states import Severity, Status
from learning.models import Report
from learning.rendering import markdown_html
from learning.reports import prose
from learning.reports.charts import Drawing, draw
from learning.reports.content import (
    Content,
    EvidenceChart,
    Reading,
    RejectedCause,
    SectionName,
    Words,
)
from learning.reports.timeline import COMMENT, RELAPSE
from learning.sections import literal
from remediation.models import Execution, Gate, GateResult

MOST_LISTED = 6
# People's words there are not about the cause or the outcome, and do not go out of date.
_TIMELESS = (SectionName.TIMELINE, SectionName.LESSONS, SectionName.ACTION_ITEMS)


@dataclass(frozen=True)
class Fact:
    text: str
    label: str = ""
    by: str = ""
    url: str = ""
    # A word, such as "passed" or "comment", by which a page styles it.
    state: str = ""

    @property
    def signed(self) -> str:
        return f"{self.text} ({self.by})" if self.by else self.text


@dataclass(frozen=True)
class FactList:
    heading: str
    facts: list[Fact]
    # "figures", "rows" or "bullets"
    layout: str = "bullets"


@dataclass(frozen=True)
class Part:
    name: str
    heading: str
    paragraphs: list[str]
    lists: list[FactList]
    drawing: Drawing | None
    words: Words | None
    # The words were written before the cause or the outcome changed.
    outdated: bool

    @property
    def generated(self) -> str:
        return "\n\n".join(map(literal, self.paragraphs))

    @property
    def text(self) -> str:
        return self.words.text if self.words else self.generated

    @property
    def html(self) -> SafeString:
        return markdown_html(self.text)

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.lists or self.drawing)

    @property
    def byline(self) -> str:
        if not self.words:
            return ""
        name = {"name": self.words.author}
        return prose.sentences(
            _("Drafted by a model, and reviewed by %(name)s.") % name
            if self.words.from_draft
            else _("Written by %(name)s.") % name,
            _("The cause or the outcome has changed since.") if self.outdated else "",
        )


def title_of(report: Report) -> str:
    about = {"id": report.incident_id, "title": report.content["title"]}
    return _("Incident #%(id)d: %(title)s") % about


def subtitle_of(report: Report) -> str:
    made = {"version": report.version, "at": _stamp(report.created_at)}
    return _("Post-mortem, version %(version)d, as of %(at)s") % made


def part_of(report: Report, name: SectionName) -> Part:
    return next(part for part in parts_of(report) if part.name == name)


def parts_of(report: Report) -> list[Part]:
    told = Content.model_validate(report.content)

    def part(
        name: SectionName,
        paragraphs: Iterable[str],
        lists: Iterable[FactList] = (),
        chart: EvidenceChart | None = None,
    ) -> Part:
        words = told.written.get(name)
        return Part(
            name.value,
            str(name.label),
            list(filter(None, paragraphs)),
            [listed for listed in lists if listed.facts],
            draw(chart, _moments(told)) if chart else None,
            words,
            outdated=bool(words and name not in _TIMELESS and words.basis != told.basis),
        )

    of_cause = told.cause_chart if told.standing_cause else None
    of_impact = None if told.standing_cause else told.alert_chart or told.cause_chart
    no_items = [] if told.follow_ups else [_("None have been recorded.")]
    return [
        part(SectionName.SUMMARY, prose.summary(told), [_key_figures(told)]),
        part(SectionName.IMPACT, prose.impact(told), _impact(told), of_impact),
        part(SectionName.TIMELINE, [], [FactList("", list(_timeline(told)), "rows")]),
        part(
            SectionName.CAUSE,
            prose.cause(told),
            _cause(told, report.incident_id),
            (of_cause or told.alert_chart) if told.standing_cause else None,
        ),
        part(SectionName.RESPONSE, prose.response(told), [_warnings(told), _advice(told)]),
        part(
            SectionName.OUTCOME,
            prose.outcome(told),
            [FactList(_("Checks after the latest fix"), list(_gates(told)), "rows")],
            told.alert_chart if of_cause else None,
        ),
        part(SectionName.LESSONS, [], [FactList("", list(_knowledge(told)))]),
        part(SectionName.ACTION_ITEMS, no_items, [FactList("", list(_items(told)), "rows")]),
    ]


def _stamp(moment: datetime) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M %Z}"


def _moments(told: Content) -> list[tuple[datetime, str]]:
    fixes = [fix.started_at for fix in told.fixes.items if fix.started_at and fix.steps]
    return [(told.opened_at, _("Alert")), *((at, _("Fix")) for at in fixes[-1:])]


def _key_figures(told: Content) -> FactList:
    people = [it.actor for it in told.timeline.items if it.actor not in BUILT_IN_ACTORS]
    figures = {
        _("Status"): str(Status(told.status).label),
        _("Severity"): str(Severity(told.severity).label),
        _("Began"): _stamp(told.start),
        pgettext("time", "Ended"): _stamp(told.end) if told.end else "",
        _("Duration"): prose.in_words(told.end - told.start) if told.end else "",
        _("Environment"): told.environment,
        _("Team"): told.team,
        _("Responders"): ", ".join(dict.fromkeys(people)),
    }
    return FactList("", [Fact(text, label) for label, text in figures.items() if text], "figures")


def _impact(told: Content) -> Iterator[FactList]:
    score = _("Impact score: %(share)s") % {"share": f"{told.impact:.0%}"}
    yield FactList("", [Fact(prose.sentences(score, *told.impact_reasons))])
    yield FactList(
        _("What follows from it"), _notes(told, "effects") if told.standing_cause else []
    )
    alerts = []
    for alert in told.alerts.items[:MOST_LISTED]:
        names = {"name": alert.name, "resource": alert.service}
        name = _("%(name)s on %(resource)s") % names if alert.service else alert.name
        name += f" ×{alert.count}" if alert.count > 1 else ""
        alerts.append(Fact(captioned(name, alert.summary)))
    more = told.alerts.left_out + len(told.alerts.items[MOST_LISTED:])
    heading = ngettext("%(count)d alert", "%(count)d alerts", told.alert_count)
    yield FactList(heading % {"count": told.alert_count}, [*alerts, *_left_out(more)])


def _timeline(told: Content) -> Iterator[Fact]:
    day = timezone.localdate(told.start)
    for entry in sorted(told.timeline.items, key=lambda entry: entry.at):
        at = timezone.localtime(entry.at)
        label, day = f"{at:%H:%M:%S}" if at.date() == day else f"{at:%Y-%m-%d %H:%M:%S}", at.date()
        yield Fact(
            f"“{entry.text}”" if entry.event == COMMENT else prose.sentences(entry.text),
            label,
            by="" if entry.actor in BUILT_IN_ACTORS else entry.actor,
            state=entry.event if entry.event in (COMMENT, RELAPSE) else "",
        )
    yield from _left_out(told.timeline.left_out)


def _cause(told: Content, incident_id: int) -> Iterator[FactList]:
    cause = told.standing_cause
    if cause:
        readings = {
            _seen(reading, cause.summary): reading
            for reading in told.evidence.items
            if _is_decisive(reading)
        }
        evidence = [
            Fact(
                text,
                f"{timezone.localtime(reading.at):%H:%M:%S}",
                url=f"/incidents/{incident_id}/evidence/{reading.id}/",
            )
            for text, reading in readings.items()
        ]
        yield FactList(_("Evidence"), evidence[:MOST_LISTED], "rows")
    yield FactList(_("Ruled out"), list(map(_ruled_out, told.rejected_causes)))
    yield FactList(_("Also noticed"), _notes(told, "also_noticed"))
    yield FactList(_("Could not be read"), [] if cause else _notes(told, "unread"))
    documents = [Fact(it.name, url=f"/knowledge/{it.id}/") for it in told.documents]
    yield FactList(_("Documents consulted"), documents)


def _ruled_out(cause: RejectedCause) -> Fact:
    rejection = captioned(_("Rejected by %(name)s") % {"name": cause.by}, cause.note)
    return Fact(prose.sentences(f"“{cause.summary}”", rejection))


def _is_decisive(reading: Reading) -> bool:
    holds = any(check.outcome == Outcome.HOLDS for check in reading.checks)
    return holds if reading.decisive is None else reading.decisive


def _seen(reading: Reading, cause: str) -> str:
    """The cause is often a reading's own sentence, which need not be said again."""
    names = [check.name for check in reading.checks if check.name]
    if reading.summary in cause and names:
        return prose.sentences(_("A reading showed it: %(finding)s") % {"finding": names[0]})
    # A reading alone may be only "The value is 4.9."
    return prose.sentences(*names[:1], reading.summary)


def _notes(told: Content, kind: str) -> list[Fact]:
    wrong = {it.summary for it in told.rejected_causes}
    notes = [note for note in getattr(told.notes, kind) if note.text not in wrong]
    return [Fact(note.text) for note in notes[:MOST_LISTED]]


def _warnings(told: Content) -> FactList:
    """Of a fix that is still in place, such as that it lasts only until a restart."""
    stays = (Execution.State.VERIFIED, Execution.State.HELD)
    latest = [fix for fix in told.fixes.items if fix.state in stays][-1:]
    said = [text for fix in latest for step in prose.steps_taken(fix) for text in step.warnings]
    return FactList(_("Warnings that came with the fix"), list(map(Fact, dict.fromkeys(said))))


def _advice(told: Content) -> FactList:
    cause = told.standing_cause
    needed = cause and cause.advice and not told.resolved_at
    return FactList(_("Advice"), [Fact(cause.advice)] if cause and needed else [])


def _gates(told: Content) -> Iterator[Fact]:
    gates = next((fix.gates for fix in reversed(told.fixes.items) if fix.gates), [])
    skipped = [it for it in gates if it.verdict == GateResult.Verdict.SKIPPED]
    for gate in gates:
        if gate not in skipped:
            # Where all is well, the figures behind it are for the incident's page.
            passed = gate.verdict == GateResult.Verdict.PASSED
            text = captioned(Gate(gate.gate).label, "" if passed else gate.explanation)
            yield Fact(text, str(GateResult.Verdict(gate.verdict).label), state=gate.verdict)
    if skipped:
        names = ", ".join(str(Gate(it.gate).label) for it in skipped)
        yield Fact(names, _("Not measured"), state=GateResult.Verdict.SKIPPED.value)


def _knowledge(told: Content) -> Iterator[Fact]:
    gained = told.knowledge
    if gained.proven and not gained.retired:
        yield Fact(_("AIOps has learnt this cause and its fix, and will recognise the fault."))
    for name in gained.runbooks:
        yield Fact(_("A runbook was drafted from this incident: %(name)s.") % {"name": name})


def _items(told: Content) -> Iterator[Fact]:
    for item in told.follow_ups:
        due = _("%(owner)s, due %(date)s") % {"owner": item.owner, "date": item.due_on}
        yield Fact(
            " · ".join(filter(None, [item.title, item.ticket_key])),
            _("Done") if item.done else _("To do"),
            by=due,
            url=item.ticket_url if item.ticket_url.startswith(("http://", "https://")) else "",
            state="done" if item.done else "pending",
        )


def _left_out(count: int) -> list[Fact]:
    text = ngettext("%(count)d more is left out.", "%(count)d more are left out.", count)
    return [Fact(text % {"count": count})] if count else []
