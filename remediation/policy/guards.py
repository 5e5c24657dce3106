"""The guards: what else, beside the plan itself, stands in the way of acting now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from aiops.core.bulk import Reading, Rows, Values
from aiops.core.durations import format_duration
from aiops.core.language import clauses, recorded
from incidents.alerts.models import Source
from incidents.catalog.environments import PRODUCTION, canonical, crosses
from incidents.catalog.models import Target
from remediation.models import Execution, FreezeWindow, Mode, Pause, PolicySettings, Step
from remediation.policy import history
from remediation.policy.autonomy import Limit

# Held from the last look at the guards until the intent is on record.
SITE_LOCK = "remediation.policy.guards"

_PAUSES = Rows.where(Pause, "true ORDER BY id")
_FREEZES = Rows.where(FreezeWindow, "true ORDER BY starts_at")
# A plan that is asked again after a wait does not stand in its own way.
_OTHERS = f"FROM remediation_step WHERE kind = '{Step.Kind.ACTION}' AND plan_id <> %(plan)s"
_ACTIONS = Values(f"""
    SELECT (SELECT count(*) {_OTHERS} AND started_at > %(now)s::timestamptz - interval '1 hour') + (
        SELECT count(*) {_OTHERS} AND state = '{Step.State.PLANNED}' AND NOT rollback
        AND plan_id = ANY(ARRAY(
            SELECT plan_id FROM remediation_reservation
            JOIN remediation_execution execution ON execution.id = execution_id
            WHERE state = '{Execution.State.RUNNING}'))) AS count
""")
# They take `now` and `history.parameters`.
QUERIES = _PAUSES, _FREEZES, _ACTIONS, *history.QUERIES


@dataclass(frozen=True)
class Reach:
    """What a plan would touch, and at whose word."""

    targets: Sequence[Target]
    actions: int
    blast_radius: int
    sources: Sequence[Source] = ()
    # Those of the incident and its alerts.
    environments: Sequence[str] = ()


@dataclass(frozen=True)
class Conditions:
    """How things stand on the site."""

    pause: Pause | None
    freezes: Sequence[FreezeWindow]
    # With the steps that running plans have yet to take.
    actions_last_hour: int
    cooldown: timedelta
    # By target name.
    cooling_down: dict[str, str]
    reserved: dict[str, history.Held]
    open_breakers: dict[str, list[str]]


def conditions_for(
    targets: Sequence[Target],
    reading: Reading,
    past: history.History,
    settings: PolicySettings,
    cooldown: timedelta,
) -> Conditions:
    identities, breakers = past.identities_of(targets), past.breakers(settings)
    return Conditions(
        pause=next(iter(reading.rows(_PAUSES)), None),
        freezes=reading.rows(_FREEZES),
        actions_last_hour=reading.values(_ACTIONS)[0]["count"],
        cooldown=max(settings.cooldown, cooldown),
        cooling_down=past.last_actions(identities),
        reserved=past.reservations(identities),
        open_breakers={t.name: breakers.open_for(t, its) for t, its in identities.items()},
    )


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
        yield from _target_limits(target, site, now)


def _target_limits(target: Target, site: Conditions, now: datetime) -> Iterator[Limit]:
    if target.write_connection_id is None:
        yield Limit(
            Mode.MANUAL,
            recorded("%(name)s has no write connection, so nothing can change it.", name=target),
        )
    if held := site.reserved.get(target.name):
        holder, named = held.incident_id, _also_as(target, held.target_name)
        yield Limit(
            Mode.MANUAL,
            recorded(
                "%(target)s is reserved by incident #%(holder)s.", target=named, holder=holder
            ),
        )
    for component in site.open_breakers[target.name]:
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
    if last := site.cooling_down.get(target.name):
        span, named = format_duration(site.cooldown), _also_as(target, last)
        yield Limit(
            Mode.APPROVAL,
            recorded(
                "%(target)s was acted on within its cooldown of %(span)s.", target=named, span=span
            ),
        )


def _also_as(target: Target, other: str) -> str:
    if other == target.name:
        return other
    return recorded("%(target)s (as %(other)s)", target=target, other=other)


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
