"""What a week was like, counted."""

from collections import Counter
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.contrib.postgres.aggregates import ArrayAgg
from django.db.models import Count, F, Q, QuerySet, Sum
from django.db.models.functions import Collate, ExtractHour, TruncMinute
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
    rules = alerts.values_list(Collate("name", "C")).annotate(
        alerts=Count("pk"), incidents=ArrayAgg("incident", distinct=True)
    )
    by_rule = [NoisyRule(name=name, alerts=n, incidents=len(ids)) for name, n, ids in rules]
    pages = Page.objects.ringing().filter(_within("sent_at", period), message__incident__in=live)
    rung, at_night = _times_rung(pages, _night(settings))
    waiting = RunbookVersion.objects.filter(status=RunbookVersion.Status.DRAFT)
    waiting = waiting.filter(Q(source_incident=None) | Q(source_incident__in=visible))
    exchanges = Exchange.objects.filter(_within("at", period))
    if actor.team_ids is not None:
        exchanges = exchanges.filter(incident__in=visible)
    return WeekFigures(
        alerts=sum(rule.alerts for rule in by_rule),
        incidents=len({incident for *_, incidents in rules for incident in incidents}),
        pages=rung,
        night_pages=at_night.total(),
        night_hours=(settings.night_starts, settings.night_ends),
        night_incidents=_most_rung(at_night),
        noisiest_rules=sorted(by_rule, key=lambda rule: (-rule.alerts, rule.name))[:TOP],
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


def _times_rung(pages: QuerySet[Page], night: Q) -> tuple[int, Counter[int]]:
    """In all, and at night by incident. What rings within one minute wakes a person once."""
    minute = TruncMinute("created_at")
    counted = pages.values_list("message__incident").annotate(
        times=Count(minute, distinct=True), at_night=Count(minute, distinct=True, filter=night)
    )
    rows = counted.order_by("message__incident")
    return sum(times for _, times, _ in rows), +Counter({pk: times for pk, _, times in rows})


def _most_rung(times: Counter[int]) -> list[NightIncident]:
    top = dict(times.most_common(TOP))
    titles = dict(Incident.objects.filter(pk__in=top).values_list("pk", "title"))
    return [NightIncident(id=pk, title=titles[pk], pages=pages) for pk, pages in top.items()]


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
