"""The last gate: no new harm, watched for as long as the alerting rules need to show some."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q, QuerySet

from aiops.connectors import quoting
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.connectors.models import read_connections
from aiops.connectors.prometheus import AlertingRule, Prometheus
from aiops.connectors.promql import Expression
from aiops.core import clock
from aiops.core.compiled import BY_ID, compiled, compiled_first
from aiops.core.durations import format_duration
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from incidents.alerts.models import Alert, AlertStatus
from incidents.catalog.topology import load_topology
from incidents.models import Incident
from remediation.models import Execution, Plan, PolicySettings
from remediation.policy.decisions import targets_of
from remediation.verification.judgements import Judgement, Verdict
from remediation.verification.recovery import is_new

MOST_NAMED = 5
# Alertmanager's `group_wait` is 30 s. An alert that took longer than this was held up.
_LONGEST_DELIVERY = timedelta(minutes=1)
_SERVICE_LABELS = ("job", "service", "app", "container", "deployment", "statefulset")
_HARMLESS = ("info", "none")


@dataclass(frozen=True)
class Surroundings:
    """Where a fix can do harm."""

    services: set[str]
    machines: set[str]
    environments: set[str]


def no_new_harm(execution: Execution, alerts: list[Alert], settings: PolicySettings) -> Judgement:
    """The first call begins the watch, on `execution`, which the caller saves."""
    plan, around = execution.plan, _surroundings(execution.plan)
    if not (execution.watched_since and execution.watch_until):
        span = _time_to_watch(alerts, around, settings)
        execution.watched_since = clock.now()
        execution.watch_until = execution.watched_since + span
    incident_id, began = plan.incident_id, execution.created_at
    # A crash between two looks leaves nothing behind but its alert.
    if execution.soak_until:
        soaking = execution.soak_until - plan.soak
        if relapse := _telling().filter(incident=incident_id, starts_at__gt=soaking).first():
            reason = recorded("%(relapse)s fired during the soak.", relapse=relapse)
            return Judgement(Verdict.FAILED, reason)
    if relapse := _came_back(incident_id, began, execution.watched_since):
        reason = recorded("%(relapse)s came back after the fix.", relapse=relapse)
        return Judgement(Verdict.FAILED, reason, final=True)

    statuses = _statuses_nearby(incident_id, began, [*around.services], [*around.machines])
    if AlertStatus.FIRING in statuses and (
        names := _names(_close(execution, around).filter(status=AlertStatus.FIRING))
    ):
        reason = recorded("Firing since the fix began: %(names)s.", names=names)
        return Judgement(Verdict.FAILED, reason)
    watched = format_duration(execution.watch_until - execution.watched_since)
    if clock.now() < execution.watch_until:
        reason = recorded("No harm so far. It can take %(time)s to show.", time=watched)
        return Judgement(Verdict.WATCHING, reason)
    if doubts := _doubts(execution, around, any_nearby=bool(statuses)):
        return Judgement(Verdict.DOUBTFUL, doubts)
    reason = recorded("No new alert fired in a watch of %(time)s.", time=watched)
    return Judgement(Verdict.PASSED, reason)


def _telling() -> QuerySet[Alert]:
    return Alert.objects.filter(muted_by="").exclude(source__kind=Incident.Origin.MANUAL)


@compiled_first
def _came_back(incident_id: int, began: datetime, watched_since: datetime) -> QuerySet[Alert]:
    old = _telling().filter(~is_new(incident_id, began), incident=incident_id)
    return old.filter(starts_at__gt=watched_since).order_by(BY_ID)


@compiled
def _statuses_nearby(
    incident_id: int, began: datetime, services: list[str], machines: list[str]
) -> QuerySet[Alert, str]:
    """Of all that `_close` may hold. Mostly there is none, and that costly query is spared."""
    since = _telling().filter(received_at__gte=began)
    close = since.filter(Q(incident=incident_id) | _nearby(services, machines))
    return close.order_by().values_list("status", flat=True).distinct()


@compiled
def _opened_since(incident_id: int, began: datetime) -> QuerySet[Alert, tuple[int, str]]:
    """Other incidents, with the environments of their new alerts."""
    opened = Incident.objects.filter(created_at__gte=began).exclude(pk=incident_id)
    alerts = _telling().filter(starts_at__gte=began, incident__in=opened)
    return alerts.order_by("incident_id").values_list("incident", "environment").distinct()


def _close(execution: Execution, around: Surroundings) -> QuerySet[Alert]:
    """The new alerts of the incident and of its surroundings."""
    incident_id = execution.plan.incident_id
    there = Q(environment__in=around.environments) if around.environments else Q()
    nearby = _nearby(around.services, around.machines) & there
    nearby &= Q(starts_at__gte=execution.created_at)
    new = is_new(incident_id, execution.created_at)
    return _telling().filter(new, Q(incident=incident_id) | nearby)


def _nearby(services: Iterable[str], machines: Iterable[str]) -> Q:
    return Q(service__in=services) | Q(host__in=machines) | Q(node__in=machines)


def _doubts(execution: Execution, around: Surroundings, *, any_nearby: bool) -> str:
    """Neither is reason enough to undo a fix, and with either "no harm" would be untrue."""
    doubts = []
    if any_nearby and (names := _names(_close(execution, around))):
        doubts.append(recorded("Fired after the fix began, and ended: %(names)s.", names=names))
    others = _opened_since(execution.plan.incident_id, execution.created_at)
    # Only their numbers: they may be another team's.
    numbers = sorted({pk for pk, its in others if its in (around.environments or {its})})
    if listed := ", ".join(f"#{number}" for number in numbers[:MOST_NAMED]):
        doubts.append(
            recorded(
                "Incidents opened after the fix began, which it may have caused: %(names)s.",
                names=listed,
            )
        )
    return " ".join(doubts)


def _names(alerts: QuerySet[Alert]) -> str:
    return ", ".join(map(str, alerts.order_by("pk")[:MOST_NAMED]))


def _surroundings(plan: Plan) -> Surroundings:
    topology = load_topology(*plan.incident.resource.place)
    touched = [target.resource for target in targets_of(plan)] or [plan.incident.resource]
    services = {resource.service for resource in touched} - {""}
    return Surroundings(
        services.union(*map(topology.neighbours, services)),
        {name for resource in touched for name in (resource.host, resource.node)} - {""},
        {resource.environment for resource in touched} - {""},
    )


def _time_to_watch(
    alerts: list[Alert], around: Surroundings, settings: PolicySettings
) -> timedelta:
    """Until the slowest rule that concerns the fix could have fired, and its alert arrived."""
    longest = settings.longest_watch
    monitored = [alert for alert in alerts if not alert.source.built_in]
    rules = _rules_concerned(monitored, around) if longest else []
    names = {alert.name for alert in monitored}
    # To watch a neighbour's rule for a part of the time that it needs would show nothing.
    delays = [rule.delay for rule in rules if rule.name in names or rule.delay <= longest]
    if not delays or names - {rule.name for rule in rules}:
        # The rules are not known, and most that people write take a few minutes.
        delays.append(settings.gate_time_limit / 2)
    lags = [min(alert.received_at - alert.starts_at, _LONGEST_DELIVERY) for alert in monitored]
    delivery = max(min(lags, default=timedelta(0)), timedelta(0))
    seconds = min(max(delays) + delivery, longest).total_seconds()
    return timedelta(seconds=round(seconds))


def _rules_concerned(alerts: list[Alert], around: Surroundings) -> list[AlertingRule]:
    """Those of the alerts, and those that read a metric which something nearby exports."""
    readable = read_connections("prometheus")
    named = {alert.source.prometheus_id or 0 for alert in alerts}
    names, jobs = {alert.name for alert in alerts}, {a.labels.get("job", "") for a in alerts} - {""}
    now, rules = clock.now(), []
    for connection in [it for it in readable if it.pk in named] or readable[:1]:
        try:
            with guarded(read_only=True):
                server = Prometheus(connection)
                metrics = {
                    metric
                    for selector in _selectors(around, jobs)
                    for metric in server.metric_names(selector, now - timedelta(hours=1), now)
                }
                rules += [
                    rule
                    for rule in server.alerting_rules()
                    if rule.name in names or _can_show_harm(rule, metrics)
                ]
        except (ConnectorError, RefusedError):
            # Then the alerts' rules are missing, for which the caller has a time of its own.
            continue
    return rules


def _selectors(around: Surroundings, jobs: set[str]) -> Sequence[str]:
    def matching(label: str, names: Iterable[str], tail: str = "") -> str:
        either = "|".join(sorted(map(quoting.regex, names)))
        return f"{{{label}=~{quoting.string(f'({either}){tail}')}}}"

    selectors = [matching("job", jobs)] if jobs else []
    if around.services:
        selectors += [matching(label, around.services) for label in _SERVICE_LABELS]
    if around.machines:
        selectors += [matching(label, around.machines, "(:.*)?") for label in ("instance", "node")]
    return selectors


def _can_show_harm(rule: AlertingRule, metrics: set[str]) -> bool:
    if rule.labels.get("severity") in _HARMLESS:
        return False
    return any(selector.metric in metrics for selector in Expression(rule.query).selectors())
