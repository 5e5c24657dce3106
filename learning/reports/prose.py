"""The paragraphs of a post-mortem, made from a stored report in the reader's language."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from aiops.core.language import term
from incidents.investigation.models import Diagnosis
from incidents.states import Event, Severity
from learning.reports.content import Cause, Content, Entry, Fix, Some, StepTaken
from learning.reports.timeline import RELAPSE
from remediation.models import ApprovalRequest, Execution, GateResult, Step

_VERIFIED = Execution.State.VERIFIED
_NEVER_RAN = ("", Execution.State.NOT_STARTED, Execution.State.OUTDATED)


def summary(told: Content) -> Iterator[str]:
    yield sentences(_what_broke(told), _how_long(told))
    if not told.merged_into:
        found = told.standing_cause
        yield _the_cause(found) if found else _no_cause(told)
        yield sentences(_comebacks(told), _ending(told))


def impact(told: Content) -> Iterator[str]:
    said = []
    if told.services.items:
        affected = {"services": some(told.services), "team": told.team}
        said.append(
            _("It affected %(services)s, and was the %(team)s team's to handle.") % affected
            if told.team
            else _("It affected %(services)s.") % affected
        )
    if told.other_teams:
        said.append(_("Other teams affected: %(teams)s.") % {"teams": listed(told.other_teams)})
    if told.callers.items:
        reached = ngettext(
            "Users of %(callers)s, which depends on what failed, may have felt it too.",
            "Users of %(callers)s, which depend on what failed, may have felt it too.",
            len(told.callers.items),
        )
        said.append(reached % {"callers": some(told.callers)})
    if told.end:
        lasted = {"duration": in_words(told.end - told.start)}
        said.append(
            _("It came and went over %(duration)s.") % lasted
            if told.relapses
            else _("It lasted %(duration)s.") % lasted
        )
    if told.previous:
        said.append(_("It had happened before, as incident #%(id)d.") % {"id": told.previous})
    yield sentences(*said)


def cause(told: Content) -> Iterator[str]:
    if found := told.standing_cause:
        yield sentences(found.summary) if _is_certain(found) else _the_cause(found)
        yield sentences(_found_by(found), _verdict(found))
    else:
        yield _no_cause(told)


def response(told: Content) -> Iterator[str]:
    said = [text for fix in told.fixes.items if (text := _fix(fix, told))]
    if told.fixes.left_out:
        yield _("Only the latest fixes are told here.")
    yield from said
    if told.last_event == Event.HUMAN_RESOLVED and told.status_reason:
        closing = {"name": _closer(told), "conclusion": told.status_reason}
        yield sentences(_("On closing the incident, %(name)s wrote: %(conclusion)s") % closing)
    elif not any(map(_ran, told.fixes.items)):
        yield (_("No fix was recorded.") if told.resolved_at else _("No fix has been made so far."))


def outcome(told: Content) -> Iterator[str]:
    if told.merged_into:
        yield _merged(told)
        return
    yield sentences(_comebacks(told), _first_relapse(told))
    if not told.resolved_at:
        yield _("The incident is still open, so no recovery has been verified.")
    elif told.last_event == Event.VERIFY_PASSED:
        at = {"at": when(told.resolved_at, told)}
        verified = (
            _("The latest fix passed its checks at %(at)s.") % at
            if told.relapses
            else _("The fix passed its checks at %(at)s.") % at
        )
        held = "" if told.recurred_as else _("The fault has not come back since.")
        yield sentences(verified, held)
    elif told.last_event == Event.ALERTS_CLEARED:
        yield _("The alerts ended without a verified fix, so the fault may come back.")
    else:
        yield sentences(_("It was closed by hand, and no check verified a fix."), _alerts_now(told))


def _what_broke(told: Content) -> str:
    known = {
        "at": when(told.start),
        "severity": term(Severity(told.severity)),
        "services": some(told.services),
    }
    opening = (
        _("At %(at)s, an incident of %(severity)s severity began in %(services)s.") % known
        if told.services.items
        else _("At %(at)s, an incident of %(severity)s severity began.") % known
    )
    symptom = _("The symptom: %(symptom)s") % {"symptom": told.symptom or told.title}
    return sentences(opening, symptom)


def _how_long(told: Content) -> str:
    if told.merged_into:
        return _merged(told)
    if told.end:
        lasted = {"at": when(told.end, told), "duration": in_words(told.end - told.start)}
        if told.firing_count:
            return _("It was closed at %(at)s, after %(duration)s, with alerts firing.") % lasted
        return _("It ended at %(at)s, %(duration)s after it began.") % lasted
    return _alerts_now(told)


def _merged(told: Content) -> str:
    text = _("It was merged into incident #%(id)d, whose report tells the rest.")
    return text % {"id": told.merged_into}


def _alerts_now(told: Content) -> str:
    if told.recovered_at:
        return _("Its alerts ended at %(at)s.") % {"at": when(told.recovered_at, told)}
    firing = ngettext(
        "%(count)d alert is still firing.", "%(count)d alerts are still firing.", told.firing_count
    )
    return firing % {"count": told.firing_count} if told.firing_count else ""


def _is_certain(found: Cause) -> bool:
    return found.confirmed or bool(found.accepted)


def _the_cause(found: Cause) -> str:
    said = {"cause": found.summary}
    if _is_certain(found):
        return sentences(_("The cause: %(cause)s") % said)
    return sentences(_("The likeliest cause, which is not confirmed: %(cause)s") % said)


def _no_cause(told: Content) -> str:
    by = [it.by for it in told.rejected_causes]
    if told.cause and told.cause.accepted is False:
        by.append(told.cause.judged_by)
    opening = (
        _("No cause was established.") if told.resolved_at else _("The cause is not yet known.")
    )
    if not by:
        return opening
    rejected = _("One was proposed, and %(name)s rejected it.") % {"name": by[-1]}
    return sentences(opening, rejected)


def _found_by(found: Cause) -> str:
    said = {"reference": found.reference, "confidence": f"{found.confidence:.0%}"}
    if found.source == Diagnosis.Source.PERSON:
        return _("It was identified by %(reference)s.") % said
    if found.source in (Diagnosis.Source.RUNBOOK, Diagnosis.Source.SIMILAR) and found.reference:
        text = _("AIOps recognised it from %(reference)s, with a confidence of %(confidence)s.")
    elif found.source == Diagnosis.Source.AGENT:
        text = _("AIOps found it with a model, with a confidence of %(confidence)s.")
    else:
        text = _("AIOps found it in its own readings, with a confidence of %(confidence)s.")
    return text % said


def _verdict(found: Cause) -> str:
    if found.accepted and found.judged_by != found.reference:
        return _("It was confirmed by %(name)s.") % {"name": found.judged_by}
    by_person = found.source == Diagnosis.Source.PERSON
    return "" if by_person else _("No person has confirmed it.")


def _ending(told: Content) -> str:
    last = next((fix for fix in reversed(told.fixes.items) if _ran(fix)), None)
    if not told.resolved_at:
        tried = _("A fix was tried, and did not pass its checks.") if last and _failed(last) else ""
        return sentences(tried, _("The incident is still open."))
    if told.last_event == Event.VERIFY_PASSED and last and last.steps:
        fix = _("The latest fix: %(fix)s") if told.relapses else _("The fix: %(fix)s")
        return sentences(fix % {"fix": _done(last)}, _("It was verified."))
    if told.last_event == Event.VERIFY_PASSED:
        return _("It was fixed by hand, and the fix was verified.")
    if told.last_event == Event.ALERTS_CLEARED:
        return _("In the end it cleared by itself.") if last else _("It cleared by itself.")
    closing = {"name": _closer(told), "conclusion": told.status_reason}
    if told.last_event == Event.HUMAN_RESOLVED and told.status_reason:
        return _("It was resolved by %(name)s: %(conclusion)s") % closing
    return _("It was resolved by %(name)s.") % closing


def _comebacks(told: Content) -> str:
    said = []
    if told.relapses:
        first = next(iter(entries_of(told, RELAPSE)), None)
        fixed = first and any(it.state == _VERIFIED and it.at < first.at for it in told.fixes.items)
        times = ngettext(
            "The fault came back once after the incident had been closed.",
            "The fault came back %(count)d times after the incident had been closed.",
            told.relapses,
        )
        said += [
            _("The first fix did not hold.") if fixed else "",
            times % {"count": told.relapses},
        ]
    if told.recurred_as:
        said.append(_("It came back later, as incident #%(id)d.") % {"id": told.recurred_as})
    return sentences(*said)


def _first_relapse(told: Content) -> str:
    for relapse in entries_of(told, RELAPSE)[:1]:
        closings = entries_of(told, Event.VERIFY_PASSED, Event.ALERTS_CLEARED, Event.HUMAN_RESOLVED)
        if closings and closings[0].at < relapse.at:
            said = {"at": when(relapse.at, told), "duration": in_words(relapse.at - closings[0].at)}
            return _("It had stayed away for %(duration)s, until %(at)s.") % said
    return ""


def _closer(told: Content) -> str:
    closings = entries_of(told, Event.HUMAN_RESOLVED)
    return closings[-1].actor if closings else _("a responder")


def _ran(fix: Fix) -> bool:
    return fix.state not in _NEVER_RAN


def _failed(fix: Fix) -> bool:
    return any(gate.verdict == GateResult.Verdict.FAILED for gate in fix.gates)


def steps_taken(fix: Fix) -> list[StepTaken]:
    return [it for it in fix.steps if it.state not in (Step.State.PLANNED, Step.State.SKIPPED)]


def _done(fix: Fix, *, with_results: bool = False) -> str:
    """A result alone, such as "It is now running", does not say what was done."""
    said = []
    for step in steps_taken(fix):
        said.append(step.purpose or step.change)
        if with_results and step.result and not step.purpose:
            said.append(_("That step reported: %(result)s") % {"result": step.result})
    return sentences(*said) or fix.summary


def _fix(fix: Fix, told: Content) -> str:
    """Empty for a plan that was only withdrawn."""
    said = {"at": when(fix.started_at or fix.at, told), "name": fix.decided_by, "fix": fix.summary}
    if not _ran(fix):
        proposed = _("At %(at)s, a fix was proposed: %(fix)s") % said
        refusal = {
            ApprovalRequest.State.DENIED.value: _("It was denied by %(name)s.") % said,
            ApprovalRequest.State.EXPIRED.value: _("Nobody approved it in time."),
            ApprovalRequest.State.PENDING.value: _("It is waiting for approval."),
        }.get(fix.approval)
        denied = fix.approval == ApprovalRequest.State.DENIED
        return sentences(proposed, refusal, fix.reason if denied else "") if refusal else ""
    done = said | {"fix": _done(fix, with_results=True)}
    if not fix.steps:
        opening = _("At %(at)s, a fix made by hand was reported: %(fix)s") % said
    elif fix.unattended:
        opening = _("At %(at)s, AIOps ran a fix unattended: %(fix)s") % done
    else:
        opening = _("At %(at)s, AIOps ran a fix that %(name)s had approved: %(fix)s") % done
    if fix.state == _VERIFIED:
        return sentences(opening, _("It was verified."))
    if _failed(fix) and fix.state == Execution.State.UNDONE:
        return sentences(opening, _("It did not pass its checks, and was undone."))
    result = _("The result: %(state)s") % {"state": Execution.State(fix.state).label}
    return sentences(opening, result, fix.reason)


def entries_of(told: Content, *events: str) -> list[Entry]:
    return [entry for entry in told.timeline.items if entry.event in events]


def sentences(*texts: str | None) -> str:
    """Each with a full stop, which what people and alerts say often lacks."""
    joined = ""
    for text in filter(None, (text and text.strip() for text in texts)):
        ended = text.rstrip("\"'”’)）").endswith(tuple(".!?…。！？"))
        gap = "" if not joined or joined.endswith(tuple("。！？")) else " "
        joined += gap + (text if ended else _("%(first)s.") % {"first": text})
    return joined


def when(moment: datetime, told: Content | None = None) -> str:
    """Without the date and the zone, on the day on which the incident began."""
    local = timezone.localtime(moment)
    if told and timezone.localdate(told.start) == local.date():
        return f"{local:%H:%M}"
    return _("%(time)s on %(date)s") % {"time": f"{local:%H:%M %Z}", "date": f"{local:%Y-%m-%d}"}


def in_words(duration: timedelta) -> str:
    """Its two largest units."""
    seconds = max(round(duration.total_seconds()), 0)
    if seconds < 60:
        return ngettext("%(count)d second", "%(count)d seconds", seconds) % {"count": seconds}
    hours, minutes = divmod(round(seconds / 60), 60)
    days, hours = divmod(hours, 24)
    parts = [
        (days, ngettext("%(count)d day", "%(count)d days", days)),
        (hours, ngettext("%(count)d hour", "%(count)d hours", hours)),
        (0 if days else minutes, ngettext("%(count)d minute", "%(count)d minutes", minutes)),
    ]
    return " ".join(text % {"count": count} for count, text in parts if count)


def listed(names: Sequence[str]) -> str:
    if len(names) < 2:
        return "".join(names)
    return _("%(most)s and %(last)s") % {"most": ", ".join(names[:-1]), "last": names[-1]}


def some(names: Some[str]) -> str:
    more = _("%(count)d more") % {"count": names.left_out}
    return listed([*names.items, *([more] if names.left_out else [])])
