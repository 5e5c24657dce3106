"""Composes what pages and chat cards say, from the incident, its diagnosis and its plan."""

from collections.abc import Iterable

from django.conf import settings
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy, gettext_noop

from aiops.connectors.cards import ADVICE, CAUSE, SECTION_ROOM, Button, Card, Phase, Verb, clip
from aiops.core.language import captioned, in_language, recorded, site_time, term
from aiops.core.redaction import redact
from aiops.workflows.investigation.headline import (
    Certainty,
    Headline,
    headline_of,
    latest_look,
    wants_advice,
)
from aiops.workflows.runbook_links import drafts_of, runbook_url, version_url
from incidents.alerts.links import links_of
from incidents.alerts.scope import leading_alerts
from incidents.context import IncidentContext
from incidents.evidence.models import Outcome
from incidents.facts import store
from incidents.facts.fold import Standing, State
from incidents.facts.rules import CAUSE_FIELDS, Field
from incidents.investigation.conversation import waiting_question
from incidents.investigation.finding_probe import FindingProbe
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.notify import known_issues
from incidents.notify.acknowledgements import acknowledgement_round
from incidents.notify.announcing import last_step
from incidents.states import SEEKING, WORKING, Status
from learning.proof import is_overruled, verdict_on
from remediation.actions.base import Risk
from remediation.approvals import pending_request
from remediation.execution.tasks import waiting_tasks
from remediation.models import Execution, Plan, Step

_TOO_LONG = gettext_lazy(
    "The change is too long for a card. Open the incident to read and approve it."
)
_FEW = 5
# With these, all sections at their longest and the links still fit the smallest limit on a card.
_ROOM = {ADVICE: 1200, "Impact": 1200, "Evidence": 1000}


def draw_card(incident: Incident) -> Card:
    facts = store.current(incident.pk).state
    diagnosis = _standing_diagnosis(incident, facts)
    plan = incident.plans.last()
    if plan and (incident.status in SEEKING or plan.diagnosis not in (None, diagnosis)):
        plan = None
    change, undo = _change_and_undo(plan) if plan else ("", "")
    known = known_issues.active_issue(incident.pk)
    headline = _headline(incident, diagnosis)
    evidence = [_evidence(incident, headline), *_links(incident, diagnosis)]
    sections = {
        CAUSE: _cause(headline) if headline else "",
        ADVICE: headline.advice if headline and wants_advice(incident) else "",
        gettext_noop("Waiting for"): _waiting_for(incident),
        gettext_noop("Known issue"): known_issues.describe(known) if known else "",
        gettext_noop("Impact"): _impact(incident),
        gettext_noop("Evidence"): "\n".join(evidence).strip(),
        gettext_noop("Change"): change,
        gettext_noop("Undo"): undo,
        gettext_noop("Outcome"): _outcome(plan) if plan else "",
    }
    return Card(
        title=_fit(" ".join(str(incident).split()), 400),
        url=settings.PUBLIC_URL + incident.get_absolute_url(),
        severity=incident.severity,
        status=_fit(_status(incident, headline), 800),
        phase=_phase(incident),
        facts={name: _fit(text, 300) for name, text in _facts(incident, facts, diagnosis).items()},
        sections=[
            (heading, _fit(text, _ROOM.get(heading, SECTION_ROOM)))
            for heading, text in sections.items()
            if text
        ],
        links=links_of(leading_alerts(incident, _FEW, symptoms=_FEW * _FEW)),
        buttons=offered_buttons(incident),
    )


def offered_buttons(incident: Incident) -> list[Button]:
    """A tap counts only if its button is among these."""
    buttons = []
    if request := pending_request(incident.pk):
        if _fits_on_a_card(request.plan):
            buttons.append(Button(verb=Verb.APPROVE, subject=request.pk))
        buttons.append(Button(verb=Verb.DENY, subject=request.pk))
    # One at a time, so that it is plain which task a button is for.
    for task in waiting_tasks(incident.pk)[:1]:
        buttons += [Button(verb=v, subject=task.pk) for v in (Verb.TASK_DONE, Verb.TASK_FAILED)]
    if _phase(incident) is Phase.OPEN:
        this_round = acknowledgement_round(incident)
        buttons += [Button(verb=v, subject=this_round) for v in (Verb.ACKNOWLEDGE, Verb.SNOOZE)]
    if incident.status in WORKING:
        buttons.append(Button(verb=Verb.STOP, subject=incident.relapses))
    else:
        buttons += _verdict_buttons(incident)
    return buttons


def _verdict_buttons(incident: Incident) -> list[Button]:
    diagnosis = incident.diagnoses.current()
    if diagnosis is None or incident.merged_into_id or (accepted := verdict_on(diagnosis)):
        return []
    # A guess that nothing supports is not there to be judged.
    open_to_judge = accepted is None and (diagnosis.confirmed or diagnosis.confidence > 0)
    verbs = [Verb.CONFIRM_CAUSE, Verb.REJECT_CAUSE] if open_to_judge else []
    verbs = [] if verbs and is_overruled(diagnosis) else verbs
    return [Button(verb=verb, subject=diagnosis.pk) for verb in (*verbs, Verb.CORRECT_CAUSE)]


def _phase(incident: Incident) -> Phase:
    if incident.status == Status.RESOLVED:
        return Phase.CLOSED
    return Phase.OPEN if incident.awaits_acknowledgement else Phase.ACKNOWLEDGED


def _status(incident: Incident, headline: Headline | None) -> str:
    if incident.merged_into_id:
        return _("Merged into #%(incident)s") % {"incident": incident.merged_into_id}
    status = str(Status(incident.status).label)
    if incident.acknowledged_by:
        status = _("%(status)s, acknowledged by %(name)s") % {
            "status": status,
            "name": incident.acknowledged_by,
        }
    if incident.assignee:
        status = _("%(status)s, assigned to %(name)s") % {
            "status": status,
            "name": incident.assignee,
        }
    if incident.snoozed_until and incident.is_snoozed:
        until = site_time(incident.snoozed_until)
        status = _("%(status)s, snoozed until %(until)s") % {"status": status, "until": until}
    outdated = headline and headline.outdates(incident)
    if incident.status not in WORKING and incident.last_event and not outdated:
        step = headline.rest_of(last_step(incident)) if headline else last_step(incident)
        status = _("%(first)s. %(rest)s") % {"first": status, "rest": step}
    return status


def _facts(incident: Incident, state: State, diagnosis: Diagnosis | None) -> dict[str, str]:
    values = {
        Field.SERVICE: incident.service,
        Field.SEVERITY: incident.severity,
        Field.OWNER: str(incident.team or ""),
    }
    for field in CAUSE_FIELDS:
        fact = state.facts[field]
        if fact.standing is Standing.KNOWN and (diagnosis or fact.by_person):
            values[field] = fact.value
    with in_language("en"):
        return {str(field.label): value for field, value in values.items() if value}


def _standing_diagnosis(incident: Incident, state: State) -> Diagnosis | None:
    """The latest one, unless the search has begun again or a person has overruled it."""
    if incident.status in SEEKING or not (diagnosis := incident.diagnoses.current()):
        return None
    component = state.facts[Field.COMPONENT]
    overruled = component.by_person and component.value != diagnosis.component
    return None if overruled or component.standing is Standing.CLEARED else diagnosis


def _headline(incident: Incident, standing: Diagnosis | None) -> Headline | None:
    """As on the incident's page, but a cause that a person has overruled leaves the card."""
    latest = standing or incident.diagnoses.current()
    headline = headline_of(incident, latest, latest_look(incident))
    return headline if standing or (headline and headline.names_a_cause) else None


def _waiting_for(incident: Incident) -> str:
    if question := waiting_question(incident.pk):
        return _("An answer, in the console, to: %(question)s") % {"question": question.text}
    for task in waiting_tasks(incident.pk)[:1]:
        asked = {"until": site_time(task.due_at or task.plan.created_at), "task": task.args["task"]}
        return _("A person, until %(until)s, to do this: %(task)s") % asked
    if (request := pending_request(incident.pk)) is None:
        return ""
    terms = {"until": site_time(request.expires_at), "risk": term(Risk(request.plan.risk))}
    lines = [_("Approval, until %(until)s. Risk: %(risk)s.") % terms]
    if request.people_needed > 1:
        given = ", ".join(map(str, request.approvals.all())) or _("nobody")
        lines.append(
            _("It needs %(count)s people. So far: %(names)s.")
            % {"count": request.people_needed, "names": given}
        )
    return "\n".join(lines if _fits_on_a_card(request.plan) else [*lines, str(_TOO_LONG)])


def _impact(incident: Incident) -> str:
    context = IncidentContext.model_validate(incident.context)
    lines = context.impact_reasons[:_FEW]
    if context.alert_count:
        lines.append(
            _("Alerts firing: %(firing_count)s of %(alert_count)s.")
            % {"firing_count": context.firing_count, "alert_count": context.alert_count}
        )
    return "\n".join([*lines, incident.description]).strip()


def _cause(headline: Headline) -> str:
    standing = str(headline.certainty.label)
    if headline.judged_by:
        rejected = headline.certainty is Certainty.REJECTED
        said = _("Rejected by %(name)s") if rejected else _("Confirmed by %(name)s")
        standing = said % {"name": headline.judged_by}
    return captioned(standing, headline.diagnosis.summary)


def _links(incident: Incident, diagnosis: Diagnosis | None) -> list[str]:
    links = []
    if diagnosis and (url := runbook_url(diagnosis)):
        links.append(_("Runbook: %(url)s") % {"url": settings.PUBLIC_URL + url})
    for draft in drafts_of(incident)[:1]:
        links.append(
            _("Runbook draft: %(url)s") % {"url": settings.PUBLIC_URL + version_url(draft)}
        )
    return links


def _evidence(incident: Incident, headline: Headline | None) -> str:
    """What was read, in words. The comparisons and the scores are in the console."""
    if headline and headline.diagnosis.source == Diagnosis.Source.RANKER:
        if ranked := incident.suspects.all()[:3]:
            return _("Suspects:\n") + _bullets(map(str, ranked))
    elif headline:
        checks = headline.diagnosis.decisive_checks.filter(outcome=Outcome.HOLDS).order_by("pk")
        # A finding is the cause's own sentence.
        checks = checks.exclude(evidence__probe=FindingProbe.name)
        read = checks.values_list("definition__name", "evidence__summary")[:_FEW]
        return _bullets(dict.fromkeys(_reading(name, seen) for name, seen in read))
    suspects = IncidentContext.model_validate(incident.context).candidates[:3]
    if not suspects or incident.status == Status.RESOLVED:
        return ""
    return _("Suspects:\n") + _bullets(f"{s.name}: {' '.join(s.reasons)}" for s in suspects)


def _reading(meaning: str | None, seen: str) -> str:
    return captioned(meaning.rstrip(".。"), seen) if meaning else seen


def _change_and_undo(plan: Plan) -> tuple[str, str]:
    steps = list(plan.steps.all())
    undo = "\n".join(f"{step.position}. {step.undo_note}" for step in steps)
    # Whether a plan fits, and so can be approved, must not depend on the channel.
    with in_language():
        return "\n".join(map(_step, steps)), undo


def _step(step: Step) -> str:
    progress = "" if step.state == Step.State.PLANNED else f" [{step.get_state_display()}]"
    if step.kind != Step.Kind.ACTION:
        return f"{step.position}. {step.change}{progress}"
    details = _bullets(
        [
            *(recorded("Warning: %(warning)s", warning=warning) for warning in step.warnings),
            *step.items,
        ]
    )
    return recorded(
        "%(position)s. On %(target_name)s: %(change)s%(progress)s\n%(details)s",
        position=step.position,
        target_name=step.target_name,
        change=step.change,
        progress=progress,
        details=details,
    ).strip()


def _fits_on_a_card(plan: Plan) -> bool:
    """Nobody is asked to approve what they cannot read in full."""
    return all(clip(text) == text for text in map(redact, _change_and_undo(plan)))


def _outcome(plan: Plan) -> str:
    if execution := Execution.objects.filter(plan=plan).first():
        return f"{execution}\n{_bullets(map(str, execution.gates.all()))}".strip()
    return ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _fit(text: str, room: int = SECTION_ROOM) -> str:
    return clip(redact(text), room)
