"""What a week was like, counted."""

from datetime import datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import ExtractHour, TruncMinute
from django.db.models.lookups import In
from pydantic import BaseModel

from aiops.core.language import site
from aiops.core.roles import SYSTEM, Actor
from incidents.alerts.models import Alert
from incidents.investigation.models import Exchange
from incidents.models import Incident
from incidents.notify.models import Page
from learning.models import DigestSettings
from remediation.models import Step
from runbooks.models import RunbookVersion

TOP = 5
Period = tuple[datetime, datetime]


class NightIncident(BaseModel):
    id: int
    title: str
    pages: int


class NoisyRule(BaseModel):
    name: str
    alerts: int
    incidents: int


class RepeatedFix(BaseModel):
    action: str
    target: str
    times: int


class Spend(BaseModel):
    model: str
    calls: int
    tokens: int
    cost: Decimal


class WeekFigures(BaseModel):
    alerts: int
    # Those that hold the alerts.
    incidents: int
    pages: int
    night_pages: int
    night_hours: tuple[int, int]
    night_incidents: list[NightIncident]
    noisiest_rules: list[NoisyRule]
    repeated_fixes: list[RepeatedFix]
    reviews_waiting: int
    oldest_reviews: list[str]
    model_spend: list[Spend]


def count_up(starts_at: datetime, ends_at: datetime, actor: Actor = SYSTEM) -> WeekFigures:
    """Of the incidents that `actor` may see."""
    period, settings = (starts_at, ends_at), DigestSettings.load()
    visible = Incident.objects.visible_to(actor)
    lasting = visible.filter(Q(resolved_at=None) | Q(resolved_at__gte=starts_at))
    # Found once: as a subquery, each figure would look through all incidents again.
    live = list(lasting.filter(created_at__lt=ends_at).values_list("pk", flat=True))
    alerts = Alert.objects.filter(_within("received_at", period), incident__in=live)
    counts = {"alerts": Count("pk"), "incidents": Count("incident", distinct=True)}
    rules: QuerySet[Any, Any] = alerts.values("name").annotate(**counts)
    pages = Page.objects.filter(
        _within("sent_at", period), message__incident__in=live, reason__in=Page.RINGING
    )
    at_night = _by_incident(pages.filter(_night(settings)))
    waiting = RunbookVersion.objects.filter(status=RunbookVersion.Status.DRAFT)
    waiting = waiting.filter(Q(source_incident=None) | Q(source_incident__in=visible))
    exchanges = Exchange.objects.filter(_within("at", period))
    if actor.team_ids is not None:
        exchanges = exchanges.filter(incident__in=visible)
    return WeekFigures(
        **alerts.aggregate(**counts),
        pages=sum(each.pages for each in _by_incident(pages)),
        night_pages=sum(each.pages for each in at_night),
        night_hours=(settings.night_starts, settings.night_ends),
        night_incidents=at_night[:TOP],
        noisiest_rules=[NoisyRule(**row) for row in rules.order_by("-alerts", "name")[:TOP]],
        repeated_fixes=_repeated_fixes(live, period),
        reviews_waiting=waiting.count(),
        oldest_reviews=[*map(str, waiting.select_related("runbook").order_by("pk")[:TOP])],
        model_spend=_spend(exchanges),
    )


def _within(field: str, period: Period) -> Q:
    return Q(**{f"{field}__gte": period[0], f"{field}__lt": period[1]})


def _night(settings: DigestSettings) -> Q:
    starts, ends = settings.night_starts, settings.night_ends
    hours = [(starts + offset) % 24 for offset in range((ends - starts) % 24)]
    return Q(In(ExtractHour("sent_at", tzinfo=ZoneInfo(site.time_zone)), hours))


def _by_incident(pages: QuerySet[Page]) -> list[NightIncident]:
    """What rings within one minute, on however many channels, wakes a person once."""
    rows = pages.values_list("message__incident", "message__incident__title")
    counted = rows.annotate(times=Count(TruncMinute("created_at"), distinct=True))
    return [
        NightIncident(id=pk, title=title, pages=times)
        for pk, title, times in counted.order_by("-times", "message__incident")
    ]


def _repeated_fixes(incidents: list[int], period: Period) -> list[RepeatedFix]:
    done = Step.objects.filter(
        _within("started_at", period), plan__incident__in=incidents, state=Step.State.DONE
    )
    rows = done.exclude(target_name="").exclude(action="").values_list("action", "target_name")
    repeated = rows.annotate(times=Count("plan", distinct=True)).filter(times__gt=1)
    return [
        RepeatedFix(action=action, target=target, times=times)
        for action, target, times in repeated.order_by("-times", "target_name")[:TOP]
    ]


def _spend(exchanges: QuerySet[Exchange]) -> list[Spend]:
    rows = exchanges.values_list("model").annotate(
        calls=Count("pk"), tokens=Sum(F("input_tokens") + F("output_tokens")), paid=Sum("cost")
    )
    return [
        Spend(model=model, calls=calls, tokens=tokens, cost=paid)
        for model, calls, tokens, paid in rows.order_by("-tokens")
    ]
