"""A stored report in the reader's language."""

from collections.abc import Iterator
from datetime import timedelta

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from aiops.core.durations import format_duration
from aiops.core.language import actor_name, failure_mode_name
from incidents.evidence.models import Outcome
from incidents.investigation.models import Diagnosis
from incidents.investigation.notes import Notes
from incidents.states import Event, Severity, Status
from learning.models import Report
from learning.reports.content import ActionItem, Cause, Content, Entry, Fix, Knowledge
from learning.sections import Line, Section, as_markdown
from remediation.models import ApprovalRequest, Execution, Gate, GateResult, Step


def title_of(report: Report) -> str:
    about = {"id": report.incident_id, "title": report.content["title"]}
    return _("Incident #%(id)d: %(title)s") % about


def markdown_of(report: Report) -> str:
    made = {"version": report.version, "at": f"{report.created_at:%Y-%m-%d %H:%M:%S %Z}"}
    subtitle = _("Report, version %(version)d, made %(at)s.") % made
    return as_markdown(title_of(report), subtitle, sections_of(report))


def sections_of(report: Report) -> list[Section]:
    told = Content.model_validate(report.content)
    fixes = told.fixes.items
    sections = {
        _("Summary"): _summary(told),
        _("Root cause"): [*(_cause(told.cause) if told.cause else []), *_notes(told.notes)],
        _("Evidence"): _evidence(told, report.incident_id),
        _("Actions"): [*_left_out(told.fixes.left_out), *map(_action, fixes)],
        _("Gates"): _gates(fixes),
        _("Feedback"): [*_left_out(told.feedback.left_out), *map(_entry, told.feedback.items)],
        **({_("Follow-ups"): map(_follow_up, told.follow_ups)} if told.follow_ups else {}),
        _("Knowledge gained"): _knowledge(told.knowledge),
        _("Timeline"): _timeline(told),
    }
    return [Section(name, list(lines) or [Line(_("None."))]) for name, lines in sections.items()]


def _summary(told: Content) -> Iterator[Line]:
    yield Line(str(Status(told.status).label), _("Status"))
    if told.last_event:
        yield Line(f"{Event(told.last_event).label}. {told.status_reason}".strip(), _("Last step"))
    yield Line(str(Severity(told.severity).label), _("Severity"))
    yield Line(f"{told.impact:.0%}", _("Impact"))
    if told.team:
        yield Line(told.team, _("Team"))
    if told.resolved_at:
        seconds = round((told.resolved_at - told.opened_at).total_seconds())
        yield Line(format_duration(timedelta(seconds=seconds)), _("Time to resolve"))
    if told.relapses:
        yield Line(str(told.relapses), _("Relapses"))
    if told.alert_count:
        names = [
            " ".join(filter(None, [alert.name, alert.service, f"×{alert.count}"]))
            for alert in told.alerts.items
        ]
        details = [*names, *(line.text for line in _left_out(told.alerts.left_out))]
        yield Line(str(told.alert_count), _("Alerts"), details=details)


def _cause(cause: Cause) -> Iterator[Line]:
    yield Line(cause.summary, _("Cause") if cause.confirmed else _("Best guess"))
    if cause.advice:
        yield Line(cause.advice, _("Advice"))
    if cause.component:
        yield Line(cause.component, _("Component"))
    if cause.failure_mode:
        yield Line(failure_mode_name(cause.failure_mode), _("Failure mode"))
    yield Line(cause.reference or str(Diagnosis.Source(cause.source).label), _("Found by"))
    yield Line(f"{cause.confidence:.0%}", _("Confidence"), details=cause.reasons)
    verdict = {
        None: _("Nobody has confirmed it."),
        True: _("%(name)s confirmed it.") % {"name": cause.judged_by},
        False: _("%(name)s rejected it.") % {"name": cause.judged_by},
    }
    yield Line(verdict[cause.accepted], _("Verdict"))


def _notes(notes: Notes) -> Iterator[Line]:
    for _name, heading, listed in notes.headed():
        yield Line("", heading, details=[note.text for note in listed])


def _evidence(told: Content, incident_id: int) -> Iterator[Line]:
    for reading in told.evidence.items:
        checks = [
            ": ".join(filter(None, [str(Outcome(c.outcome).label), c.name, c.explanation]))
            for c in reading.checks
        ]
        yield Line(
            reading.summary,
            reading.probe,
            reading.at,
            details=[*checks, *filter(None, [reading.query])],
            url=f"/incidents/{incident_id}/evidence/{reading.id}/",
        )
    yield from _left_out(told.evidence.left_out)


def _action(fix: Fix) -> Line:
    details = [_("It ran unattended.")] if fix.unattended else []
    if fix.approval:
        decision = {"state": ApprovalRequest.State(fix.approval).label, "name": fix.decided_by}
        details.append(
            _("Approval: %(state)s (%(name)s)") % decision
            if fix.decided_by
            else _("Approval: %(state)s") % decision
        )
    details += [f"{Step.State(s.state).label}: {s.result or s.change}" for s in fix.steps]
    label = str(Execution.State(fix.state).label) if fix.state else _("Not started")
    return Line(fix.summary, label, fix.at, [*details, *filter(None, [fix.reason])], fix.state)


def _gates(fixes: list[Fix]) -> Iterator[Line]:
    gated = [fix for fix in fixes if fix.gates]
    for fix in gated:
        if len(gated) > 1:
            yield Line(fix.summary, _("Fix"), fix.at)
        for gate in fix.gates:
            text = f"{Gate(gate.gate).label}. {gate.explanation}"
            yield Line(text, str(GateResult.Verdict(gate.verdict).label), state=gate.verdict)


def _follow_up(item: ActionItem) -> Line:
    details = [
        _("Owner: %(owner)s") % {"owner": item.owner},
        _("Due: %(date)s") % {"date": item.due_on},
        *filter(None, [f"{item.ticket_key} {item.ticket_url}".strip()]),
    ]
    return Line(item.title, _("Done") if item.done else _("To do"), details=details)


def _knowledge(gained: Knowledge) -> Iterator[Line]:
    if gained.retired:
        yield Line(_("It was retired, and is no longer offered as a match."))
    elif gained.proven:
        yield Line(_("Its fix is verified and its cause confirmed, so it can solve a like fault."))
    elif gained.remembered:
        yield Line(
            _("It is only shown as similar, until its fix is verified and its cause confirmed.")
        )
    for name in gained.runbooks:
        yield Line(name, _("Runbook drafted"))


def _timeline(told: Content) -> list[Line]:
    lines = [_entry(entry) for entry in told.timeline.items]
    middle = len(lines) // 2
    return [*lines[:middle], *_left_out(told.timeline.left_out), *lines[middle:]]


def _entry(entry: Entry) -> Line:
    return Line(entry.text, actor_name(entry.actor), entry.at)


def _left_out(count: int) -> list[Line]:
    text = ngettext("%(count)d more is left out.", "%(count)d more are left out.", count)
    return [Line(text % {"count": count})] if count else []
