"""The data of each chart, as `charts.js` takes it."""

import json
from datetime import datetime

from django.utils.formats import date_format
from django.utils.translation import gettext as _

from aiops.core.types import JsonObject
from aiops.queries.figures import Day
from incidents.evidence.models import Evidence
from incidents.models import Incident
from remediation.models import Step

_TIER_COLOURS = ("#10b981", "#0ea5e9", "#6366f1")
# With fewer incidents than this on an average day, a day's shares say little.
_ENOUGH_FOR_A_DAY = 5


def metric(item: Evidence, incident: Incident) -> str:
    """Empty if the evidence has nothing to draw."""
    series = item.data.get("series") if item.shape == Evidence.Shape.CHART else None
    if not series:
        return ""
    steps = Step.objects.filter(plan__incident=incident).values_list("started_at", "action")
    marks = [
        _mark(incident.created_at, _("Alert"), "bad"),
        *(_mark(at, action, "good") for at, action in steps if at),
    ]
    threshold = {"value": item.data.get("threshold"), "label": _("Threshold")}
    drawn = {"series": series, "marks": marks, "threshold": threshold}
    return json.dumps({"kind": "lines", "unit": item.data.get("unit", ""), **drawn})


def _mark(at: datetime, label: str, tone: str) -> JsonObject:
    return {"at": at.timestamp(), "label": label, "tone": tone}


def incidents_by_day(days: list[Day]) -> str:
    series = {"label": _("Incidents"), "colour": "#6366f1", "values": [d.incidents for d in days]}
    return json.dumps({"kind": "bars", "labels": list(map(_name, days)), "series": [series]})


def tier_shares(days: list[Day]) -> str:
    """By day, or by week where there are few incidents."""
    sparse = sum(day.incidents for day in days) < _ENOUGH_FOR_A_DAY * len(days)
    width = 7 if sparse and len(days) > 7 else 1
    spans = [days[max(end - width, 0) : end] for end in range(len(days), 0, -width)][::-1]
    counts = [list(map(sum, zip(*(day.tiers for day in span), strict=True))) for span in spans]
    names = (_("Tier 1: runbook"), _("Tier 2: similar incident"), _("Tier 3: ranker and agent"))
    series = [
        {"label": name, "colour": colour, "values": [count[at] for count in counts]}
        for at, (name, colour) in enumerate(zip(names, _TIER_COLOURS, strict=True))
    ]
    labels = [" – ".join(dict.fromkeys([_name(span[0]), _name(span[-1])])) for span in spans]
    return json.dumps({"kind": "shares", "labels": labels, "series": series})


def _name(day: Day) -> str:
    # Translators: a day on a chart's axis, in the notation of Django's `date` filter.
    return date_format(day.day, _("M j"))
