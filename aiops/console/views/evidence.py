"""One piece of evidence, and the chart of what an incident's alert watches."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.console import charts
from aiops.console.offers import incident_offers
from aiops.console.pages import page
from aiops.core.roles import Actor
from aiops.core.units import shown
from aiops.queries.evidence import alert_reading
from aiops.queries.situation import Situation
from incidents.evidence.models import Evidence, Outcome
from incidents.evidence.probes import PROBES


@page
def evidence(request: HttpRequest, actor: Actor, id: int, evidence_id: int) -> HttpResponse:
    now = Situation(id, actor)
    item = get_object_or_404(now.evidence, pk=evidence_id)
    context = {
        "incident": now.incident,
        "item": item,
        "chart": charts.metric(item, now.incident),
        "meaning": item.checks.filter(outcome=Outcome.HOLDS)
        .values_list("definition__name", flat=True)
        .first(),
        "readings": [(name, shown(value, name)[:80]) for name, value in item.values.items()],
        "explained": _explained(item),
        "pin": item.probe in PROBES and incident_offers(now).get("pin_check"),
    }
    template = {"inline": "evidence_body", "chart": "metric"}.get(request.GET.get("as", ""))
    return TemplateResponse(request, f"console/incident/{template or 'evidence'}.html", context)


@page
def alert_chart(request: HttpRequest, actor: Actor, id: int) -> HttpResponse:
    now = Situation(id, actor)
    if (item := alert_reading(now)) is None:
        return HttpResponse(status=204)
    context = {"incident": now.incident, "item": item, "chart": charts.metric(item, now.incident)}
    return TemplateResponse(request, "console/incident/metric.html", context)


def _explained(item: Evidence) -> list[tuple[str, object, str]]:
    """A table that holds only the probe's own fields reads better with what each one means."""
    gives = PROBES[item.probe].gives if item.probe in PROBES else {}
    columns, rows = item.data.get("columns", []), item.data.get("rows", [])
    if len(rows) != 1 or set(columns) != gives.keys():
        return []
    return [(name, value, _(gives[name])) for name, value in zip(columns, rows[0], strict=True)]
