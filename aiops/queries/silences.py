"""Silences, and the alerts that one covers or would cover."""

from dataclasses import dataclass

from django.db.models import QuerySet

from aiops.core import clock
from aiops.core.roles import Actor, Role
from aiops.queries.base import one
from aiops.queries.filters import visible_alerts
from incidents.alerts import silences
from incidents.alerts.models import Alert, AlertStatus, Silence
from incidents.states import Severity

MOST_SHOWN = 50
MOST_READ = 10_000


@dataclass(frozen=True)
class Covered:
    # The gravest first.
    alerts: list[Alert]
    count: int
    critical: int
    # Only the newest `MOST_READ` alerts were compared.
    partial: bool


def visible_silences(actor: Actor, *, ended: bool = False) -> QuerySet[Silence]:
    visible, now = silences.visible_to(actor), clock.now()
    if ended:
        return visible.filter(ends_at__lte=now).order_by("-ends_at")
    return visible.filter(ends_at__gt=now).order_by("ends_at")


def silence_of(silence_id: int, actor: Actor) -> Silence:
    return one(silences.visible_to(actor), pk=silence_id)


def changeable(listed: list[Silence], actor: Actor) -> set[int]:
    """The ids of those that the actor can extend or end."""
    is_own, now = silences.ownership(actor), clock.now()
    own = (each for each in listed if each.ends_at > now and is_own(each))
    return {it.pk for it in own if actor.can(Role.RESPONDER) and not silences.is_read_only(it)}


def covered_by(silence: Silence, actor: Actor) -> Covered:
    """It need not be stored. An alert that Alertmanager silences still fires there."""
    states = [AlertStatus.FIRING, *([AlertStatus.SILENCED] if silence.pk else [])]
    alerts = visible_alerts(actor).filter(status__in=states).prefetch_related("source")
    newest = list(alerts.order_by("-pk")[:MOST_READ])
    found = [
        alert
        for alert in newest
        if (alert.firing or (alert.ends_at or silence.starts_at) >= silence.starts_at)
        and silences.covers(silence, alert)
    ]
    found.sort(key=lambda alert: -Severity(alert.severity).rank)
    critical = sum(alert.severity == Severity.CRITICAL for alert in found)
    return Covered(found[:MOST_SHOWN], len(found), critical, len(newest) == MOST_READ)
