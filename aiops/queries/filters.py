"""The console and the API filter alike."""

from datetime import date, datetime, time
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django_filters import FilterSet, filters

from aiops.core.roles import Actor
from incidents.alerts.models import Alert, AlertStatus, IncidentKeywords, Source
from incidents.catalog.models import Team
from incidents.models import Incident, IncidentQuerySet
from incidents.states import Severity, Status
from runbooks.models import RunbookVersion

OPEN = "open"
TIERS = (1, 2, 3)
# Naming the states lets the index skip the resolved ones.
OPEN_STATES = [status for status in Status if status != Status.RESOLVED]
_KIND = ("service", "name", "status", "severity")
# Up to these counts, reading all alerts of a kind beats searching from the newest. A status or a
# severity is spread over all times and teams, so the search meets it sooner.
_FEW_OF_A_NAME, _FEW_OF_A_STATE = 20_000, 6_000
_FEW_WITH_A_WORD = 1000


def visible_alerts(actor: Actor) -> QuerySet[Alert]:
    """An alert that is in no incident belongs to no team."""
    if actor.team_ids is None:
        return Alert.objects.all()
    return Alert.objects.filter(incident__in=Incident.objects.visible_to(actor))


def listed_alerts(actor: Actor) -> QuerySet[Alert]:
    return visible_alerts(actor).prefetch_related("source")


def listed_incidents(actor: Actor) -> QuerySet[Incident]:
    return Incident.objects.visible_to(actor).select_related("team", "assignee").defer("context")


def moment_of(day: date, at: time) -> datetime:
    return datetime.combine(day, at, timezone.get_current_timezone())


def _with_keyword(word: str) -> Q:
    """One pass finds a rare word. A common one is soon met by going through the newest."""
    having = IncidentKeywords.objects.filter(text__contains=word).values_list("pk", flat=True)
    ids = list(having[:_FEW_WITH_A_WORD])
    return Q(pk__in=ids) if len(ids) < _FEW_WITH_A_WORD else Q(keywords__text__contains=word)


class IncidentFilter(FilterSet):
    q = filters.CharFilter(
        method="search",
        label="Words of the title, or of its alerts' names, services and hosts, or #id. "
        "What was merged into an incident finds it too",
    )
    status = filters.ChoiceFilter(method="in_status", choices=[(OPEN, "Open"), *Status.choices])
    severity = filters.ChoiceFilter(choices=Severity.choices)
    team = filters.CharFilter(method="of_team", label="The owning team's name")
    service = filters.CharFilter()
    source = filters.CharFilter(method="from_source", label="The name of a source of its alerts")
    since = filters.DateFilter(method="from_day", label="Opened on this day or later")
    until = filters.DateFilter(method="to_day", label="Opened on this day or earlier")
    tier = filters.TypedChoiceFilter(choices=[(tier, tier) for tier in TIERS], coerce=int)
    merged = filters.BooleanFilter(
        "merged_into", "isnull", exclude=True, label="Whether it was merged into another"
    )

    def search(self, incidents: IncidentQuerySet, name: str, text: str) -> Any:
        for word in text.split()[:10]:
            found = Q(title__icontains=word) | Q(service__icontains=word) | Q(host__icontains=word)
            found |= _with_keyword(word.lower())
            if (number := word.removeprefix("#")).isdecimal() and len(number) < 19:
                survivor = Incident.objects.filter(pk=int(number)).values_list("merged_into")
                found |= Q(pk__in=[int(number), *(survivor.first() or ())])
            incidents = incidents.filter(found)
        return incidents

    def from_day(self, incidents: IncidentQuerySet, name: str, day: date) -> Any:
        return incidents.filter(created_at__gte=moment_of(day, time.min))

    def to_day(self, incidents: IncidentQuerySet, name: str, day: date) -> Any:
        return incidents.filter(created_at__lte=moment_of(day, time.max))

    def in_status(self, incidents: IncidentQuerySet, name: str, status: str) -> Any:
        if status == OPEN:
            return incidents.filter(status__in=OPEN_STATES)
        return incidents.filter(status=status)

    # These two look the id up first: only then does PostgreSQL know how rare it is.
    def of_team(self, incidents: IncidentQuerySet, name: str, team: str) -> Any:
        return incidents.filter(team__in=list(Team.objects.filter(name=team)))

    def from_source(self, incidents: IncidentQuerySet, name: str, source: str) -> Any:
        sources = list(Source.with_built_in.filter(name=source))
        alerts = Alert.objects.filter(incident=OuterRef("pk"), source__in=sources)
        return incidents.filter(Exists(alerts))


class AlertFilter(FilterSet):
    status = filters.ChoiceFilter(choices=AlertStatus.choices)
    severity = filters.ChoiceFilter(choices=Severity.choices)
    source = filters.CharFilter(method="from_source", label="The source's name")
    incident = filters.NumberFilter("incident_id", label="The incident's id")
    name = filters.CharFilter()
    service = filters.CharFilter()

    def filter_queryset(self, queryset: QuerySet[Alert]) -> QuerySet[Alert]:
        """PostgreSQL would read all alerts, newest first, in the hope of meeting a rare kind."""
        found, asked = super().filter_queryset(queryset), self.form.cleaned_data
        kind = {name: asked[name] for name in _KIND if asked.get(name)}
        if kind and not asked.get("incident"):
            few = _FEW_OF_A_NAME if kind.keys() & {"service", "name"} else _FEW_OF_A_STATE
            # The limit keeps the subquery apart, so that it goes through its own index.
            alike = Alert.objects.filter(**kind).values("pk")[:few]
            if alike.count() < few:
                return found.filter(pk__in=alike)
        return found

    def from_source(self, alerts: QuerySet[Alert], name: str, source: str) -> QuerySet[Alert]:
        return alerts.filter(source__in=list(Source.with_built_in.filter(name=source)))


class VersionFilter(FilterSet):
    status = filters.ChoiceFilter(choices=RunbookVersion.Status.choices)
    origin = filters.ChoiceFilter(choices=RunbookVersion.Origin.choices)
    runbook = filters.CharFilter("runbook__name")
    incident = filters.NumberFilter("source_incident", max_value=10**18)
