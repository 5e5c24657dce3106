"""One piece of evidence, and the chart of what an incident's alert watches."""

from datetime import timedelta
from threading import BoundedSemaphore

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.template.response import TemplateResponse
from django.utils.translation import gettext as _

from aiops.console import charts
from aiops.console.offers import incident_offers
from aiops.console.pages import page
from aiops.core import clock
from aiops.core.roles import Actor
from aiops.core.units import shown
from aiops.queries.situation import Situation
from incidents.alerts.confinement import reach_of
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.evidence.models import Evidence, Outcome
from incidents.evidence.observer import Observer
from incidents.evidence.probes import PROBES
from incidents.evidence.probes.alert_rule import AlertRule
from incidents.models import Incident

# A Prometheus that hangs must not hold the web threads that take alerts.
_live_readers = BoundedSemaphore(2)
_LIVE_AFTER_THE_END = timedelta(minutes=30)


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
    """Read from Prometheus now or, failing that, as it was last recorded."""
    now = Situation(id, actor)
    incident = now.incident
    recorded = now.evidence.filter(probe=AlertRule.name, shape=Evidence.Shape.CHART, error="")
    item = _live_reading(incident, actor) or recorded.order_by("pk").last()
    if item is None:
        return HttpResponse(status=204)
    context = {"incident": incident, "item": item, "chart": charts.metric(item, incident)}
    return TemplateResponse(request, "console/incident/metric.html", context)


def _live_reading(incident: Incident, actor: Actor) -> Evidence | None:
    if incident.resolved_at and incident.resolved_at < clock.now() - _LIVE_AFTER_THE_END:
        return None
    alerts = leading_alerts(incident, 1)
    if not alerts or not _live_readers.acquire(blocking=False):
        return None
    try:
        reach = reach_of(actor.team_ids, incident)
        observer = Observer(incident.pk, scope_for(incident, alerts[0]), actor.name, reach=reach)
        reading = observer.glance(AlertRule.name, {})
    finally:
        _live_readers.release()
    return reading if reading.data.get("series") else None


def _explained(item: Evidence) -> list[tuple[str, object, str]]:
    """A table that holds only the probe's own fields reads better with what each one means."""
    gives = PROBES[item.probe].gives if item.probe in PROBES else {}
    columns, rows = item.data.get("columns", []), item.data.get("rows", [])
    if len(rows) != 1 or set(columns) != gives.keys():
        return []
    return [(name, value, _(gives[name])) for name, value in zip(columns, rows[0], strict=True)]
