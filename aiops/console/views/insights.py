"""How the response has gone lately. Every figure comes with the count that it rests on."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Aggregate, Count, DurationField, F, Q, QuerySet, Sum
from django.db.models.functions import TruncDate
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse

from aiops.console.pages import page
from aiops.core import clock
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from incidents.investigation.models import Exchange
from incidents.models import Incident
from incidents.states import Status
from remediation.models import Execution

PERIODS = ("7", "30", "90")
_FAILED = ["failed", "undone", "held", "uncertain"]


class Median(Aggregate):
    template = "percentile_cont(0.5) WITHIN GROUP (ORDER BY %(expressions)s)"
    output_field = DurationField()


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None


@page
def insights(request: HttpRequest, actor: Actor) -> HttpResponse:
    days = request.GET["days"] if request.GET.get("days") in PERIODS else "30"
    since = clock.now() - timedelta(days=int(days))
    incidents = Incident.objects.visible_to(actor).filter(created_at__gte=since, merged_into=None)
    context = {"days": days, "periods": PERIODS} | figures(incidents)
    return TemplateResponse(request, "console/insights.html", context)


def figures(incidents: QuerySet[Incident]) -> JsonObject:
    tiers = {f"tier{tier}": Count("pk", filter=Q(tier=tier)) for tier in (1, 2, 3)}
    totals = incidents.aggregate(
        total=Count("pk"),
        acknowledged=Count("acknowledged_at"),
        to_acknowledge=Median(F("acknowledged_at") - F("created_at")),
        resolved=Count("resolved_at"),
        to_resolve=Median(F("resolved_at") - F("created_at")),
        alerts=Sum("triage__alert_count", default=0),
        alerted=Count("pk", filter=Q(triage__alert_count__gt=0)),
        investigated=Count("tier"),
        **tiers,
    )
    fixes = Execution.objects.filter(plan__incident__in=incidents).aggregate(
        verified=Count("pk", filter=Q(state=Execution.State.VERIFIED)),
        failed=Count("pk", filter=Q(state__in=_FAILED)),
    )
    by_status = dict(incidents.values_list("status").annotate(Count("pk")))
    by_day = incidents.values(day=TruncDate("created_at")).annotate(total=Count("pk"), **tiers)
    return totals | {
        "noise": Share(totals["alerts"] - totals["alerted"], totals["alerts"]),
        "runbook_hits": Share(totals["tier1"], totals["investigated"]),
        "fixes": Share(fixes["verified"], fixes["verified"] + fixes["failed"]),
        "model": Exchange.objects.filter(incident__in=incidents).aggregate(
            tokens=Sum(F("input_tokens") + F("output_tokens"), default=0),
            cost=Sum("cost", default=0),
        ),
        "by_status": [(status, by_status.get(status, 0)) for status in Status],
        "by_day": by_day.order_by("-day"),
    }
