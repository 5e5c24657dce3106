import json
from typing import Any

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.api.situation import Situation
from aiops.console import diagrams
from aiops.console.offers import incident_offers, site_offers
from aiops.console.outlook import outlook
from aiops.console.pages import Newest, page
from aiops.core.models import AuditEntry
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from incidents.alerts.scope import leading_alerts
from incidents.catalog.models import Dependency
from incidents.evidence.models import CheckResult, Evidence
from incidents.evidence.probes import PROBES
from incidents.facts import store
from incidents.investigation.usage import usage
from incidents.models import Incident
from incidents.notify.status import pages_of, unreached
from incidents.states import Status
from remediation.controls import current_pause
from remediation.models import Step

TOOLBAR = ("acknowledge", "take_over", "resolve", "reopen")
MENU = (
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


@page
def incident_page(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    now = Situation(id, actor)
    missed = unreached(actor).filter(incident=id).first()
    context = {
        "incident": now.incident,
        "context": now.context,
        "diagnosis": now.diagnosis,
        "plan": now.plan,
        "approval": now.approval,
        "run": now.run,
        "stuck": now.stuck,
        "pause": current_pause(),
        "unreached": missed and missed.unreached,
        "alerts": leading_alerts(now.incident, 8),
    }
    context |= _buttons(now) | _investigation(now) | _facts(id) | _records(now)
    return TemplateResponse(request, "console/incident/page.html", context)


@page
def incident_part(request: HttpRequest, actor: Actor, id: int, part: str) -> HttpResponse:
    """All of something that the incident's page shows only the latest of."""
    incident = Situation(id, actor).incident
    parts: dict[str, tuple[str, Any, str, int]] = {
        "alerts": (_("Alerts"), incident.alerts.all(), "alert", 100),
        "evidence": (_("Evidence"), incident.evidence.defer("data"), "evidence", 100),
        "exchanges": (_("Model exchanges"), incident.exchanges.all(), "exchange", 20),
        "timeline": (_("Timeline"), AuditEntry.objects.filter(incident_id=id), "timeline", 200),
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


@page
def evidence(request: HttpRequest, actor: Actor, id: int, evidence_id: int) -> HttpResponse:
    now = Situation(id, actor)
    item = get_object_or_404(now.incident.evidence, pk=evidence_id)
    context = {
        "incident": now.incident,
        "item": item,
        "chart": _chart(item, now.incident),
        "readings": [(name, _short(value)) for name, value in item.values.items()],
        "pin": item.probe in PROBES and incident_offers(now).get("pin_check"),
    }
    template = "evidence_body" if "inline" in request.GET else "evidence"
    return TemplateResponse(request, f"console/incident/{template}.html", context)


def _buttons(now: Situation) -> JsonObject:
    offers, ahead, site = incident_offers(now), outlook(now), site_offers(now.actor)
    rest = {name: offer for name, offer in offers.items() if name not in ahead.choices}
    return {
        "offers": offers,
        "site_offers": site,
        "outlook": ahead,
        "choices": [offers[name] for name in ahead.choices if name in offers],
        "toolbar": [rest[name] for name in TOOLBAR if name in rest],
        "menu": [rest[name] for name in MENU if name in rest],
    }


def _investigation(now: Situation) -> JsonObject:
    incident, diagnosis = now.incident, now.diagnosis
    suspects = list(incident.suspects.all()[:5])
    candidates = [candidate.name for candidate in now.context.candidates]
    blamed = (diagnosis and diagnosis.component) or next(iter(candidates), "")
    # Triage's picture ends one call from the alerts, and the cause may lie further away.
    named = [blamed, *(suspect.component for suspect in suspects)]
    leading_there = Dependency.objects.filter(callee__name__in=named).order_by("pk")
    calls = [*now.context.calls, *leading_there.values_list("caller__name", "callee__name")[:100]]
    charts = incident.evidence.filter(shape=Evidence.Shape.CHART, error="")
    decisive = diagnosis and charts.filter(checks__diagnoses=diagnosis).only("incident").first()
    visible = Incident.objects.visible_to(now.actor)
    matches = incident.matches.filter(entry__incident__in=visible)
    return {
        "suspects": suspects,
        "blamed": blamed,
        "graph": diagrams.lay_out(calls, [*named, *candidates, *now.context.services]),
        "lead_chart": decisive.pk if decisive else suspects and suspects[0].evidence_id,
        "evidence": Newest(incident.evidence.defer("data"), 10),
        "pinned": CheckResult.objects.filter(evidence__incident=incident).exclude(pinned_by=""),
        "questions": Newest(incident.questions.prefetch_related("evidence"), 20)[::-1],
        "matches": matches.select_related("entry__incident", "entry__diagnosis")[:5],
    }


def _facts(incident_id: int) -> JsonObject:
    snapshot, history = store.current(incident_id), store.history(incident_id)
    facts = snapshot.state.facts
    return {
        "facts": [(field, facts[field], said) for field, said in history.items()],
        "scopes": snapshot.state.scopes[1:][-3:],
        "facts_version": str(snapshot.version),
    }


def _records(now: Situation) -> JsonObject:
    entries = AuditEntry.objects.filter(incident_id=now.incident.pk)
    moves = entries.filter(after__in=Status.values, kind__in=["intake", "transition"]).order_by(
        "pk"
    )
    return {
        "timeline": Newest(entries.exclude(kind=AuditEntry.Kind.MODEL_CALL), 15),
        "stays": diagrams.stays([(str(to), at) for to, at in moves.values_list("after", "at")]),
        "pages": Newest(pages_of(now.incident.pk), 6),
        "usage": usage(now.incident.pk),
    }


def _chart(item: Evidence, incident: Incident) -> str:
    series = item.data.get("series") if item.shape == Evidence.Shape.CHART else None
    if not series:
        return ""
    steps = Step.objects.filter(plan__incident=incident).values_list("started_at", "action")
    moments = [
        (incident.created_at, _("alert"), "#ef4444"),
        *((at, action, "#0d9488") for at, action in steps if at),
    ]
    marks = [{"at": at.timestamp(), "label": label, "colour": hue} for at, label, hue in moments]
    return json.dumps({"series": series, "marks": marks, "threshold": item.data.get("threshold")})


def _short(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)[:80]
