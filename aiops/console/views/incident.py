from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.audit.models import AuditEntry
from aiops.connectors.cards import link_label
from aiops.console import state_history
from aiops.console.next_steps import next_steps
from aiops.console.offers import incident_offers, site_offers
from aiops.console.pages import Newest, page
from aiops.console.polling import polled
from aiops.console.topology import topology
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.queries.knowledge import documents_for
from aiops.queries.situation import Situation
from aiops.workflows.investigation.headline import PROVISIONAL, wants_advice
from incidents.alerts.triage import moves
from incidents.catalog.models import Dependency
from incidents.evidence.models import Evidence
from incidents.evidence.probes.alert_rule import AlertRule
from incidents.facts import store
from incidents.investigation.models import Suspect
from incidents.investigation.usage import usage
from incidents.notify.status import unreached
from remediation.models import Gate
from remediation.policy.controls import current_pause

MOST_CHARTS = 3
MOST_VISITS = 30
TOOLBAR = ("acknowledge", "take_over", "resolve", "reopen")
MENU = (
    "acknowledge_for_all",
    "snooze",
    "page_somebody",
    "assign",
    "run_probe",
    "diagnose",
    "adopt_diagnosis",
    "verify",
    "retry",
    "ask",
    "cancel_agent",
    "silence",
    "known_issue",
    "merge",
    "split",
)


@polled
@page
def incident_page(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    now = Situation(id, actor)
    missed = unreached(actor).filter(incident=id).first()
    alerts = now.alerts
    context = {
        "incident": now.incident,
        "context": now.context,
        "diagnosis": now.diagnosis,
        "plan": now.plan,
        "gates_to_come": _gates_to_come(now),
        "approval": now.approval,
        "run": now.run,
        "stuck": now.stuck,
        "pause": current_pause(),
        "unreached": missed and _(missed.unreached),
        "alerts": alerts,
        "follow_ups": now.follow_ups,
        "trackers": now.trackers,
        "symptom": now.incident.description or (alerts and alerts[0].summary) or now.incident.title,
    }
    context |= _first_screen(now) | _buttons(now) | _investigation(now) | _facts(id) | _records(now)
    if not request.headers.get("HX-Request"):
        # A poll takes only the live regions, and need not search again.
        context["documents"] = documents_for(now)
    return TemplateResponse(request, "console/incident/page.html", context)


@page
def incident_part(request: HttpRequest, actor: Actor, id: int, part: str) -> HttpResponse:
    """All of something that the incident's page shows only the latest of."""
    now = Situation(id, actor)
    incident, entries = now.incident, now.timeline
    parts: dict[str, tuple[str, Any, str, int]] = {
        "comments": (_("Comments"), entries.filter(event="commented"), "comment", 100),
        "alerts": (_("Alerts"), incident.alerts.all(), "alert", 100),
        "evidence": (_("Evidence"), now.evidence.defer("data"), "evidence", 100),
        "exchanges": (_("Model exchanges"), now.exchanges, "exchange", 20),
        "timeline": (_("Timeline"), entries, "timeline", 200),
    }
    if part not in parts:
        raise Http404
    heading, rows, row, size = parts[part]
    context = {
        "incident": incident,
        "part": part,
        "heading": heading,
        "rows": Newest(rows, size, request.GET.get("before", "")),
        "row_template": f"console/incident/{row}_row.html",
    }
    return TemplateResponse(request, "console/incident/part.html", context)


def _first_screen(now: Situation) -> JsonObject:
    headline = now.headline
    return {
        "headline": headline,
        "advice": headline.advice if headline and wants_advice(now.incident) else "",
        "looked_at": now.look and now.look.at,
        "notes": now.notes.headed(),
        "links": [(link_label(name, url), url) for name, url in now.links.items()],
    }


def _buttons(now: Situation) -> JsonObject:
    offers, ahead, site = incident_offers(now), next_steps(now), site_offers(now.actor)
    rest = {name: offer for name, offer in offers.items() if name not in ahead.choices}
    return {
        "offers": offers,
        "missing_calls": now.missing_calls if "add_calls" in offers else [],
        "site_offers": site,
        "next_steps": ahead,
        "choices": [offers[name] for name in ahead.choices if name in offers],
        "toolbar": [rest[name] for name in TOOLBAR if name in rest],
        "menu": [rest[name] for name in MENU if name in rest],
    }


def _gates_to_come(now: Situation) -> list[Gate]:
    execution = getattr(now.plan, "execution", None)
    if execution is None or execution.settled_at:
        return list(Gate) if now.approval else []
    tried = {result.gate for result in execution.gates.all()}
    return [gate for gate in Gate if gate not in tried]


def _investigation(now: Situation) -> JsonObject:
    incident, diagnosis = now.incident, now.headline and now.headline.diagnosis
    suspects = list(incident.suspects.all()[:5])
    candidates = [candidate.name for candidate in now.context.candidates]
    blamed = (diagnosis and diagnosis.component) or next(iter(candidates), "")
    # Triage's picture ends one call from the alerts, and the cause may lie further away.
    named = [blamed, *(suspect.component for suspect in suspects)]
    standing_out = [*(suspect.component for suspect in suspects[:3]), *candidates[:3]]
    leading_there = Dependency.objects.filter(callee__name__in=named, guessed=False).order_by("pk")
    if incident.environment:
        here = ["", incident.environment]
        leading_there = leading_there.filter(
            caller__environment__in=here, callee__environment__in=here
        )
    calls = [*now.context.calls, *leading_there.values_list("caller__name", "callee__name")[:100]]
    graph, not_drawn = topology(calls, blamed, standing_out, now.context.services)
    # A gate takes the same reading again and again.
    same = ("probe", "args", "target", "component")
    readings = now.evidence.order_by(*same, "-pk").distinct(*same).values("pk")
    return {
        "suspects": suspects,
        "blamed": blamed,
        "graph": graph,
        "not_drawn": not_drawn,
        **_charts(now, suspects),
        "trace": _trace(now, blamed),
        "evidence": Newest(Evidence.objects.filter(pk__in=readings).defer("data"), 10),
        "pinned": now.pinned_checks,
        "questions": now.questions[-20:],
        "matches": now.matches[:5],
    }


def _facts(incident_id: int) -> JsonObject:
    snapshot, history = store.current(incident_id), store.history(incident_id)
    facts = snapshot.state.facts
    return {
        "facts": [(field, facts[field], said) for field, said in history.items()],
        "scopes": snapshot.state.scopes[1:][-3:],
        "facts_version": str(snapshot.version),
    }


def _charts(now: Situation, suspects: list[Suspect]) -> JsonObject:
    """The ids of the evidence that is drawn beside the cause, and beside the alert's own chart."""
    charts = now.evidence.filter(shape=Evidence.Shape.CHART, error="").exclude(probe=AlertRule.name)
    if now.headline is None:
        decisive = charts.none()
    elif now.look and now.headline.diagnosis.pk == PROVISIONAL:
        decisive = charts.filter(checks__in=now.look.checks.all())
    else:
        decisive = charts.filter(checks__diagnoses=now.headline.diagnosis)
    ids = [*decisive.order_by("pk").values_list("pk", flat=True)]
    leading = ids[0] if ids and now.headline and now.headline.names_a_cause else None
    ids += [suspect.evidence_id for suspect in suspects[:1] if suspect.evidence_id]
    others = [pk for pk in dict.fromkeys(ids) if pk != leading and pk not in now.withheld.ids]
    return {"cause_chart": leading, "charts": others[:MOST_CHARTS]}


def _trace(now: Situation, blamed: str) -> Evidence | None:
    """The latest that leads to the cause or, failing that, anywhere."""
    traces = now.evidence.filter(shape=Evidence.Shape.TRACE).order_by("-at", "pk")
    return traces.filter(component=blamed).first() or traces.first()


def _records(now: Situation) -> JsonObject:
    entries = now.timeline
    path = state_history.visits(now.incident)
    return {
        "timeline": Newest(entries.exclude(kind=AuditEntry.Kind.MODEL_CALL), 12),
        "moves": Newest(entries.filter(event__in=moves.EVENTS), 10),
        "comments": Newest(entries.filter(event="commented"), 10),
        "visits": path[-MOST_VISITS:],
        "lifecycle": state_history.lifecycle(path),
        "pages": Newest(now.pages, 6),
        "usage": usage(now.incident.pk),
    }
