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
    wants_advice,
)
from aiops.workflows.paging import contents
from aiops.workflows.paging.contents import Content
from aiops.workflows.runbook_links import version_url
from incidents.context import LARGE_INCIDENT, IncidentContext, roughly
from incidents.facts.fold import Standing
from incidents.facts.rules import CAUSE_FIELDS, Field
from incidents.investigation.models import Diagnosis
from incidents.models import Incident
from incidents.notify import known_issues
from incidents.notify.announcing import last_step
from incidents.states import SEEKING, WORKING, Status
from learning.proof import is_overruled, verdict_on
from remediation.actions.base import Risk
from remediation.models import Step

_TOO_LONG = gettext_lazy(
    "The change is too long for a card. Open the incident to read and approve it."
)
_FEW = 5
# With these, all sections at their longest and the links still fit the smallest limit on a card.
_ROOM = {ADVICE: 1200, "Impact": 1200, "Evidence": 1000}


def draw_card(content: Content, lapses: int = 0) -> Card:
    """`lapses` are those of the acknowledgement since the content was read."""
    incident, plan, known = content.incident, content.plan, content.known_issue
    diagnosis = _standing_diagnosis(content)
    standing = (None, diagnosis and diagnosis.pk)
    if plan and (incident.status in SEEKING or plan.diagnosis_id not in standing):
        plan = None
    change, undo = _change_and_undo(content.steps) if plan else ("", "")
    headline = _headline(content, diagnosis)
    evidence = [_evidence(content, headline), *_links(content, diagnosis)]
    sections = {
        CAUSE: _cause(headline) if headline else "",
        ADVICE: headline.advice if headline and wants_advice(incident) else "",
        gettext_noop("Waiting for"): _waiting_for(content),
        gettext_noop("Known issue"): known_issues.describe(known) if known else "",
        gettext_noop("Impact"): _impact(incident),
        gettext_noop("Evidence"): "\n".join(evidence).strip(),
        gettext_noop("Change"): change,
        gettext_noop("Undo"): undo,
        gettext_noop("Outcome"): _outcome(content) if plan else "",
    }
    return Card(
        title=_fit(" ".join(str(incident).split()), 400),
        url=settings.PUBLIC_URL + incident.get_absolute_url(),
        severity=incident.severity,
        status=_fit(_status(incident, headline), 800),
        phase=_phase(incident),
        facts={name: _fit(text, 300) for name, text in _facts(content, diagnosis).items()},
        sections=[
            (heading, _fit(text, _ROOM.get(heading, SECTION_ROOM)))
            for heading, text in sections.items()
            if text
        ],
        links=content.links,
        buttons=_buttons(content, lapses),
    )


def offered_buttons(incident: Incident) -> list[Button]:
    """A tap counts only if its button is among these."""
    return _buttons(contents.of(incident), lapses=0)


def _buttons(content: Content, lapses: int) -> list[Button]:
    incident, buttons = content.incident, []
    if request := content.request:
        if _fits_on_a_card(content.steps):
            buttons.append(Button(verb=Verb.APPROVE, subject=request.pk))
        buttons.append(Button(verb=Verb.DENY, subject=request.pk))
    # One at a time, so that it is plain which task a button is for.
    for task in content.tasks[:1]:
        buttons += [Button(verb=v, subject=task.pk) for v in (Verb.TASK_DONE, Verb.TASK_FAILED)]
    if _phase(incident) is Phase.OPEN:
        # It rises whenever an acknowledgement lapses, so that an old card cannot give a new one.
        this_round = incident.relapses + content.lapses + lapses
        buttons += [Button(verb=v, subject=this_round) for v in (Verb.ACKNOWLEDGE, Verb.SNOOZE)]
    if incident.status in WORKING:
        buttons.append(Button(verb=Verb.STOP, subject=incident.relapses))
    else:
        buttons += _verdict_buttons(content)
    return buttons


def _verdict_buttons(content: Content) -> list[Button]:
    if (diagnosis := content.diagnosis) is None or content.incident.merged_into_id:
        return []
    if accepted := verdict_on(diagnosis) if content.judged else None:
        return []
    # A guess that nothing supports is not there to be judged.
    open_to_judge = accepted is None and (diagnosis.confirmed or diagnosis.confidence > 0)
    verbs = [Verb.CONFIRM_CAUSE, Verb.REJECT_CAUSE] if open_to_judge else []
    verbs = [] if verbs and content.judged and is_overruled(diagnosis) else verbs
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


def _facts(content: Content, diagnosis: Diagnosis | None) -> dict[str, str]:
    incident = content.incident
    values = {
        Field.SERVICE: incident.service,
        Field.SEVERITY: incident.severity,
        Field.OWNER: content.owner,
    }
    for field in CAUSE_FIELDS:
        fact = content.facts.facts[field]
        if fact.standing is Standing.KNOWN and (diagnosis or fact.by_person):
            values[field] = fact.value
    with in_language("en"):
        return {str(field.label): value for field, value in values.items() if value}


def _standing_diagnosis(content: Content) -> Diagnosis | None:
    """The latest one, unless the search has begun again or a person has overruled it."""
    if content.incident.status in SEEKING or not (diagnosis := content.diagnosis):
        return None
    component = content.facts.facts[Field.COMPONENT]
    overruled = component.by_person and component.value != diagnosis.component
    return None if overruled or component.standing is Standing.CLEARED else diagnosis


def _headline(content: Content, standing: Diagnosis | None) -> Headline | None:
    """As on the incident's page, but a cause that a person has overruled leaves the card."""
    headline = headline_of(content.incident, content.diagnosis, content.look, judged=content.judged)
    return headline if standing or (headline and headline.names_a_cause) else None


def _waiting_for(content: Content) -> str:
    if question := content.question:
        return _("An answer, in the console, to: %(question)s") % {"question": question.text}
    for task in content.tasks[:1]:
        asked = {"until": site_time(task.due_at or task.plan.created_at), "task": task.args["task"]}
        return _("A person, until %(until)s, to do this: %(task)s") % asked
    if (request := content.request) is None:
        return ""
    terms = {"until": site_time(request.expires_at), "risk": term(Risk(request.plan.risk))}
    lines = [_("Approval, until %(until)s. Risk: %(risk)s.") % terms]
    if request.people_needed > 1:
        given = ", ".join(map(str, request.approvals.all())) or _("nobody")
        lines.append(
            _("It needs %(count)s people. So far: %(names)s.")
            % {"count": request.people_needed, "names": given}
        )
    fits = _fits_on_a_card(content.steps)
    return "\n".join(lines if fits else [*lines, str(_TOO_LONG)])


def _impact(incident: Incident) -> str:
    context = IncidentContext.model_validate(incident.context)
    lines = context.impact_reasons[:_FEW]
    if context.alert_count >= LARGE_INCIDENT:
        lines.append(
            _("Alerts firing: about %(firing)s of %(all)s.")
            % {"firing": roughly(context.firing_count), "all": roughly(context.alert_count)}
        )
    elif context.alert_count:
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


def _links(content: Content, diagnosis: Diagnosis | None) -> list[str]:
    links = []
    if diagnosis and content.runbook_url:
        links.append(_("Runbook: %(url)s") % {"url": settings.PUBLIC_URL + content.runbook_url})
    for draft in content.drafts[:1]:
        links.append(
            _("Runbook draft: %(url)s") % {"url": settings.PUBLIC_URL + version_url(draft)}
        )
    return links


def _evidence(content: Content, headline: Headline | None) -> str:
    """What was read, in words. The comparisons and the scores are in the console."""
    incident = content.incident
    if headline and headline.diagnosis.source == Diagnosis.Source.RANKER:
        if content.suspects:
            return _("Suspects:\n") + _bullets(map(str, content.suspects))
    elif headline:
        read = content.readings if headline.diagnosis is content.diagnosis else []
        return _bullets(dict.fromkeys(_reading(name, seen) for name, seen in read))
    suspects = IncidentContext.model_validate(incident.context).candidates[:3]
    if not suspects or incident.status == Status.RESOLVED:
        return ""
    return _("Suspects:\n") + _bullets(f"{s.name}: {' '.join(s.reasons)}" for s in suspects)


def _reading(meaning: str | None, seen: str) -> str:
    return captioned(meaning.rstrip(".。"), seen) if meaning else seen


def _change_and_undo(steps: list[Step]) -> tuple[str, str]:
    undo = "\n".join(f"{step.position}. {step.undo_note}" for step in steps)
    # Whether a plan fits, and so can be approved, must not depend on the channel.
    with in_language():
        return "\n".join(map(_step, steps)), undo


def _step(step: Step) -> str:
    progress = "" if step.state == Step.State.PLANNED else f" [{Step.State(step.state).label}]"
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


def _fits_on_a_card(steps: list[Step]) -> bool:
    """Nobody is asked to approve what they cannot read in full."""
    return all(clip(text) == text for text in map(redact, _change_and_undo(steps)))


def _outcome(content: Content) -> str:
    if content.execution:
        return f"{content.execution}\n{_bullets(map(str, content.gates))}".strip()
    return ""


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _fit(text: str, room: int = SECTION_ROOM) -> str:
    return clip(redact(text), room)
