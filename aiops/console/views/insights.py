from datetime import timedelta

from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.urls import reverse

from aiops.console import charts
from aiops.console.pages import page
from aiops.core.roles import Actor
from aiops.queries.figures import MOST_TIMED, PERIODS, figures


@page
def insights(request: HttpRequest, actor: Actor) -> HttpResponse:
    days = {str(period): period for period in PERIODS}.get(request.GET.get("days", ""), 30)
    found = figures(actor, days)
    longest = max(timing.median or timedelta(0) for timing in found.time_in.values())
    context = {
        "days": days,
        # The list of the very incidents that were counted.
        "listed": reverse("console:incidents", query={"merged": "false"}),
        "since": found.by_day[0].day.isoformat(),
        "periods": PERIODS,
        "figures": found,
        "most_timed": MOST_TIMED,
        "longest_stay": longest.total_seconds(),
        "alerted": found.noise_removed.whole - found.noise_removed.part,
        "volume_chart": charts.incidents_by_day(found.by_day),
        "tier_chart": charts.tier_shares(found.by_day),
    }
    return TemplateResponse(request, "console/insights.html", context)
