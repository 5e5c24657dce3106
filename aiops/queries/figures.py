"""How the response has gone lately. Every figure comes with the count that it rests on."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from statistics import median

from django.contrib.postgres.fields import ArrayField
from django.db import connection
from django.db.models import Count, DateTimeField, F, Func, IntegerField, Q, QuerySet, Sum, Value
from django.utils import timezone

from aiops.core import clock
from aiops.core.roles import Actor
from aiops.queries import paging_load
from aiops.queries.filters import TIERS, moment_of
from aiops.queries.paging_load import NoisyRule, PersonLoad
from incidents.investigation.models import Exchange
from incidents.models import Incident
from incidents.states import Status
from remediation.models import Execution

PERIODS = (7, 30, 90)
# Medians need each incident's history, so a period with more incidents gives a sample of them.
MOST_TIMED = 1000
_FAILED = ["failed", "undone", "held", "uncertain"]

# An incident's time in a state is the sum of its finished visits.
_TIME_IN_STATES = """
WITH visit AS (
    SELECT incident_id, after #>> '{}' AS status,
           lead(at) OVER (PARTITION BY incident_id ORDER BY id) - at AS spent
    FROM core_auditentry
    WHERE incident_id = ANY(%s) AND (kind = 'transition' OR event = 'incident_opened')
), stay AS (
    SELECT status, sum(spent) AS spent FROM visit WHERE spent IS NOT NULL
    GROUP BY incident_id, status
)
SELECT status, percentile_cont(0.5) WITHIN GROUP (ORDER BY spent), count(*)
FROM stay GROUP BY status
"""


@dataclass(frozen=True)
class Share:
    part: int
    whole: int

    @property
    def value(self) -> float | None:
        return self.part / self.whole if self.whole else None


@dataclass(frozen=True)
class Timing:
    median: timedelta | None = None
    incidents: int = 0


@dataclass(frozen=True)
class Day:
    day: date
    incidents: int
    # How many of them were investigated as deep as tier 1, 2 and 3.
    tiers: list[int]


@dataclass(frozen=True)
class Figures:
    incidents: int
    by_status: dict[Status, int]
    by_day: list[Day]
    # True if the three kinds of timing rest on a sample of `MOST_TIMED` incidents.
    sampled: bool
    to_acknowledge: Timing
    to_resolve: Timing
    time_in: dict[Status, Timing]
    # The alerts that opened no incident of their own, of all alerts in incidents.
    noise_removed: Share
    runbook_hits: Share
    fixes_verified: Share
    people: list[PersonLoad]
    noisy_rules: list[NoisyRule]
    model_tokens: int
    model_cost: Decimal


@dataclass(frozen=True)
class _Group:
    """Incidents that began on one day and are alike in status and tier."""

    day: int
    status: Status
    tier: int | None
    incidents: int
    with_alerts: int
    alerts: int


def figures(actor: Actor, days: int) -> Figures:
    """Of today and the days before it, in the active time zone. Merged incidents count once."""
    today = timezone.localdate(clock.now())
    dates = [today - timedelta(days=back) for back in reversed(range(days))]
    midnights = [moment_of(day, time.min) for day in dates]
    visible = Incident.objects.visible_to(actor)
    incidents = visible.filter(created_at__gte=midnights[0], merged_into=None)

    groups = _groups(incidents, midnights)
    by_status: Counter[Status] = Counter()
    by_day: Counter[tuple[int, int | None]] = Counter()
    for group in groups:
        by_status[group.status] += group.incidents
        by_day[group.day, group.tier] += group.incidents
    per_day = [
        Day(day, sum(by_day[at, t] for t in (None, *TIERS)), [by_day[at, t] for t in TIERS])
        for at, day in enumerate(dates, start=1)
    ]
    alerts = sum(group.alerts for group in groups)

    fixes = Execution.objects.filter(created_at__gte=midnights[0])
    exchanges = Exchange.objects.filter(at__gte=midnights[0])
    if actor.team_ids is not None:
        theirs = Incident.objects.ids_of_teams(actor.team_ids)
        fixes = fixes.filter(plan__incident__in=theirs)
        exchanges = exchanges.filter(incident__in=theirs)
    outcomes = dict(fixes.values_list("state").annotate(count=Count("*")))
    verified = outcomes.get(Execution.State.VERIFIED, 0)
    to_acknowledge, to_resolve, time_in = _timings(incidents)
    return Figures(
        incidents=by_status.total(),
        by_status={status: by_status[status] for status in Status},
        by_day=per_day,
        sampled=by_status.total() > MOST_TIMED,
        to_acknowledge=to_acknowledge,
        to_resolve=to_resolve,
        time_in=time_in,
        noise_removed=Share(alerts - sum(group.with_alerts for group in groups), alerts),
        runbook_hits=Share(
            sum(day.tiers[0] for day in per_day), sum(sum(day.tiers) for day in per_day)
        ),
        fixes_verified=Share(verified, verified + sum(outcomes.get(it, 0) for it in _FAILED)),
        people=paging_load.pages_by_person(visible, midnights[0]),
        noisy_rules=paging_load.noisy_rules(incidents),
        **exchanges.aggregate(
            model_tokens=Sum(F("input_tokens") + F("output_tokens"), default=0),
            model_cost=Sum("cost", default=0),
        ),
    )


def _groups(incidents: QuerySet[Incident], midnights: list[datetime]) -> list[_Group]:
    # Looking a time up among the midnights is far cheaper than converting it to a zone.
    starts = Value(midnights, ArrayField(DateTimeField()))
    day = Func("created_at", starts, function="width_bucket", output_field=IntegerField())
    rows = incidents.values_list(day, "status", "tier").annotate(
        incidents=Count("*"),
        with_alerts=Count("pk", filter=Q(triage__alert_count__gt=0)),
        alert_total=Sum("triage__alert_count", default=0),
    )
    return [_Group(*row) for row in rows]


def _timings(incidents: QuerySet[Incident]) -> tuple[Timing, Timing, dict[Status, Timing]]:
    # The order of their hashes is as good as random, and the same at each visit.
    shuffled = incidents.order_by(Func("pk", function="hashint8"))
    sample = dict(shuffled.values_list("pk", F("resolved_at") - F("created_at"))[:MOST_TIMED])
    with connection.cursor() as cursor:
        cursor.execute(_TIME_IN_STATES, [list(sample)])
        found = {status: Timing(spent, count) for status, spent, count in cursor}
    return (
        _timing(paging_load.waits_for_acknowledgement(list(sample))),
        _timing(sample.values()),
        {status: found.get(status, Timing()) for status in Status if status != Status.RESOLVED},
    )


def _timing(spans: Iterable[timedelta | None]) -> Timing:
    seconds = [span.total_seconds() for span in spans if span is not None]
    return Timing(timedelta(seconds=median(seconds)), len(seconds)) if seconds else Timing()
