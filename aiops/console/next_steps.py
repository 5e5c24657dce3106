"""For the top of an incident: what you must do, and what happens next."""

from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from aiops.core.roles import Role
from aiops.queries.situation import Situation
from incidents.notify.known_issues import describe
from incidents.states import FIXING, Severity, Status
from learning.proof import verdict_on


@dataclass(frozen=True)
class NextSteps:
    next: str
    duty: str
    tone: str
    detail: str = ""
    # The names of the commands that fit, best first.
    choices: tuple[str, ...] = ()
    # What comes at `until` if nothing else does, as a sentence with `%(when)s` in it.
    then: str = ""
    until: datetime | None = None


def next_steps(now: Situation) -> NextSteps:
    for task in now.tasks[:1]:
        return NextSteps(
            _("The plan waits for this step, and then goes on."),
            _("Do this, and say when it is done."),
            "warn",
            task.args["task"],
            ("complete_task", "fail_task"),
            _("Without an answer, the step fails %(when)s."),
            task.due_at,
        )
    if now.status == Status.RESOLVED:
        return _resolved(now)
    if now.status == Status.ESCALATED:
        return _escalated(now)
    if now.approval:
        return NextSteps(
            _("Once approved, the fix is run and verified."),
            now.why_not_approve or _("Approve or deny this fix."),
            "warn",
            choices=("approve", "deny"),
            then=_("Without an answer, it is denied %(when)s."),
            until=now.approval.expires_at,
        )
    if now.question:
        return NextSteps(
            _("The agent goes on when it has an answer, or when it has waited long enough."),
            _("Answer the agent."),
            "warn",
            now.question.text,
            ("answer", "cancel_agent"),
        )
    return _working(now)


def _last_step(now: Situation) -> str:
    if now.headline and now.headline.outdates(now.incident):
        return ""
    reason = now.headline.rest_of(now.status_reason) if now.headline else now.status_reason
    return ": ".join(filter(None, [now.incident.get_last_event_display(), reason]))


def _working(now: Situation) -> NextSteps:
    doing = {
        Status.INVESTIGATING: _("Runbooks, past incidents and the agent are tried, in that order."),
        Status.RCA_READY: _("A fix is being planned, and policy decides who may start it."),
        Status.REMEDIATING: _("The fix is running. The gates will check whether it worked."),
        Status.VERIFYING: _("The gates are checking the fix. If they pass, the incident resolves."),
    }.get(now.status, _("Related alerts are being gathered. The investigation starts next."))
    execution = getattr(now.plan, "execution", None)
    soak = execution.holds_until if execution and now.status == Status.VERIFYING else None
    paging = now.incident.severity == Severity.CRITICAL and now.incident.awaits_acknowledgement
    then, until = _("If it stalls, a person is paged %(when)s."), now.incident.deadline_at
    if soak:
        then, until = _("The watch for a relapse ends %(when)s."), soak
    elif now.incident.is_snoozed and now.status not in FIXING:
        then, until = _("The snooze ends %(when)s."), now.incident.snoozed_until
    return NextSteps(
        doing,
        _("Acknowledge it, to stop the pages. AIOps is working on it.")
        if paging
        else _("Nothing yet. AIOps is working on it."),
        "busy",
        choices=("acknowledge",) if paging else (),
        then=then,
        until=until,
    )


def _escalated(now: Situation) -> NextSteps:
    incident, holder = now.incident, now.incident.held_by
    if holder is None and not now.actor.can(Role.RESPONDER):
        duty = _("A responder must take this incident over.")
    elif holder is None:
        duty = _("Take this incident over.")
    elif holder.pk == now.actor.user_id:
        duty = _("It is yours. Name the cause and a fix, or fix it by hand.")
    else:
        duty = _("%(name)s has taken it over.") % {"name": holder}
    return NextSteps(
        _("The automation has stopped. Only a person can close this incident.")
        if incident.needs_person
        else _("The automation has stopped. The incident closes if its alerts clear."),
        duty,
        "warn" if holder else "bad",
        _last_step(now),
        ("diagnose", "adopt_diagnosis", "verify") if holder else ("take_over", "acknowledge"),
    )


def _resolved(now: Situation) -> NextSteps:
    incident = now.incident
    if incident.merged_into_id:
        return NextSteps(_("It goes on in the other incident."), _("Nothing here."), "plain")
    if issue := now.known_issue:
        wakes = _("Its alerts page nobody, unless they get worse.")
        return NextSteps(
            wakes,
            describe(issue),
            "plain",
            issue.note,
            ("known_issue",),
            _("It wakes %(when)s."),
            issue.until,
        )
    unjudged = now.diagnosis and now.diagnosis.confirmed and verdict_on(now.diagnosis) is None
    return NextSteps(
        _("If the fault comes back soon, this incident reopens."),
        _("Nothing urgent. Was the cause right?") if unjudged else _("Nothing."),
        "good",
        _last_step(now),
        ("confirm_cause", "correct_cause") if unjudged else (),
    )
