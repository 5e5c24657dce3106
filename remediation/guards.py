"""The guards: what else, beside the plan itself, stands in the way of acting now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Count, Max

from aiops.core.durations import format_duration
from aiops.core.language import clauses, recorded
from incidents.alerts.models import Source
from incidents.catalog.environments import PRODUCTION, canonical, crosses
from incidents.catalog.models import Target
from remediation.models import (
    Execution,
    FreezeWindow,
    Mode,
    Pause,
    PolicySettings,
    Reservation,
    Step,
    Strike,
)
from remediation.policy import Limit

# Held from the last look at the guards until the intent is on record.
SITE_LOCK = "remediation.guards"


@dataclass(frozen=True)
class Reach:
    """What a plan would touch, and at whose word."""

    targets: Sequence[Target]
    actions: int
    blast_radius: int
    cooldown: timedelta = timedelta(0)
    sources: Sequence[Source] = ()
    # Those of the incident and its alerts.
    environments: Sequence[str] = ()
    # A plan that is asked again after a wait does not stand in its own way.
    plan_id: int = 0


@dataclass(frozen=True)
class Conditions:
    """How things stand on the site."""

    pause: Pause | None
    freezes: Sequence[FreezeWindow]
    # With the steps that running plans have yet to take.
    actions_last_hour: int
    # By target name.
    last_actions: dict[str, datetime]
    reserved_by: dict[str, int]
    open_breakers: Sequence[str]


def read_conditions(reach: Reach, settings: PolicySettings, now: datetime) -> Conditions:
    others = Step.objects.filter(kind=Step.Kind.ACTION).exclude(plan=reach.plan_id)
    acted = others.filter(target__in=reach.targets, started_at__isnull=False).order_by()
    reserved = Reservation.objects.filter(target__in=reach.targets)
    reserved = reserved.exclude(execution__plan=reach.plan_id)
    recent = others.filter(started_at__gt=now - timedelta(hours=1))
    admitted = Reservation.objects.filter(execution__state=Execution.State.RUNNING)
    coming = others.filter(
        plan__in=admitted.values("execution__plan"), state=Step.State.PLANNED, rollback=False
    )
    return Conditions(
        pause=Pause.objects.first(),
        freezes=list(FreezeWindow.objects.all()),
        actions_last_hour=recent.count() + coming.count(),
        last_actions=dict(acted.values_list("target__name").annotate(Max("started_at"))),
        reserved_by=dict(reserved.values_list("target__name", "execution__plan__incident_id")),
        open_breakers=tripped(settings, now),
    )


def tripped(settings: PolicySettings, now: datetime) -> list[str]:
    recent = Strike.objects.filter(at__gt=now - settings.breaker_window).values("component")
    counted = recent.annotate(failures=Count("pk")).filter(failures__gte=settings.breaker_failures)
    return sorted(row["component"] for row in counted)


def guard_limits(
    reach: Reach, site: Conditions, settings: PolicySettings, now: datetime
) -> Iterator[Limit]:
    if site.pause:
        yield Limit(Mode.MANUAL, clauses(str(site.pause).rstrip(".。"), ""))
    touches = recorded(
        "The plan touches %(count)s pods, processes or statements", count=reach.blast_radius
    )
    if reach.blast_radius > settings.max_blast_radius:
        yield Limit(
            Mode.MANUAL,
            clauses(touches, recorded("the limit is %(most)s.", most=settings.max_blast_radius)),
        )
    elif reach.blast_radius > (most := settings.max_unattended_blast_radius):
        yield Limit(
            Mode.APPROVAL,
            clauses(touches, recorded("the limit for an unattended fix is %(most)s.", most=most)),
        )
    if site.actions_last_hour + reach.actions > settings.max_actions_per_hour:
        yield Limit(
            Mode.APPROVAL,
            recorded(
                "The site ran %(actions_last_hour)s actions in the last hour; this plan would take "
                "it past its limit of %(max_actions_per_hour)s.",
                actions_last_hour=site.actions_last_hour,
                max_actions_per_hour=settings.max_actions_per_hour,
            ),
        )
    for target in reach.targets:
        yield from _source_limits(target, reach.sources, reach.environments)
        yield from _target_limits(target, site, max(settings.cooldown, reach.cooldown), now)


def _target_limits(
    target: Target, site: Conditions, cooldown: timedelta, now: datetime
) -> Iterator[Limit]:
    if holder := site.reserved_by.get(target.name):
        yield Limit(
            Mode.MANUAL,
            recorded(
                "%(target)s is reserved by incident #%(holder)s.", target=target, holder=holder
            ),
        )
    if (component := target.component or target.name) in site.open_breakers:
        yield Limit(
            Mode.MANUAL,
            recorded(
                "The breaker of %(component)s is open: too many fixes failed.", component=component
            ),
        )
    for freeze in site.freezes:
        if freeze.covers(target.environment, now):
            mode = Mode.APPROVAL if freeze.allows_approved else Mode.MANUAL
            yield Limit(
                mode,
                recorded(
                    "The freeze window %(freeze)s covers %(target)s.", freeze=freeze, target=target
                ),
            )
    if (last := site.last_actions.get(target.name)) and now - last < cooldown:
        span = format_duration(cooldown)
        yield Limit(
            Mode.APPROVAL,
            recorded(
                "%(target)s was acted on within its cooldown of %(span)s.", target=target, span=span
            ),
        )


def _source_limits(
    target: Target, sources: Sequence[Source], environments: Sequence[str]
) -> Iterator[Limit]:
    for environment in environments:
        if crosses(environment, target.environment):
            yield Limit(
                Mode.MANUAL,
                recorded(
                    "The target %(target)s is in %(theirs)s, and this is about %(ours)s.",
                    target=target,
                    theirs=target.environment,
                    ours=environment,
                ),
            )
    for source in sources:
        # A production source may carry any environment's alerts; no other can label its way out.
        trusted = environments and canonical(source.environment) == PRODUCTION
        if not trusted and crosses(source.environment, target.environment):
            yield Limit(
                Mode.MANUAL,
                recorded(
                    "The source %(source)s speaks for %(environment)s, and %(target)s is in "
                    "%(its_environment)s.",
                    source=source,
                    environment=source.environment,
                    target=target,
                    its_environment=target.environment,
                ),
            )
    if sources and not any(source.covers(target.resource) for source in sources):
        names = ", ".join(map(str, sources))
        yield Limit(
            Mode.MANUAL,
            recorded(
                "%(target)s is outside what %(names)s may report on.", target=target, names=names
            ),
        )
