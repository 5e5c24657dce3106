"""One piece of evidence, and the reading that an alert watches."""

from datetime import timedelta
from threading import BoundedSemaphore

from aiops.connectors.web_threads import BusyError
from aiops.core import clock
from aiops.core.roles import Actor
from aiops.queries.base import one
from aiops.queries.situation import Situation
from incidents.alerts.confinement import reach_of
from incidents.alerts.scope import leading_alerts, scope_for
from incidents.evidence.models import Evidence
from incidents.evidence.observer import Observer
from incidents.evidence.probes.alert_rule import AlertRule
from incidents.models import Incident

# Open tabs must leave places to what people and programs ask for.
_live_readers = BoundedSemaphore(2)
_LIVE_AFTER_THE_END = timedelta(minutes=30)


def evidence_of(incident_id: int, evidence_id: int, actor: Actor) -> Evidence:
    return one(Situation(incident_id, actor).evidence, pk=evidence_id)


def alert_reading(now: Situation) -> Evidence | None:
    """From Prometheus now or, failing that, as it was last recorded."""
    recorded = now.evidence.filter(probe=AlertRule.name, shape=Evidence.Shape.CHART, error="")
    return _live_reading(now.incident, now.actor) or recorded.order_by("pk").last()


def _live_reading(incident: Incident, actor: Actor) -> Evidence | None:
    if incident.resolved_at and incident.resolved_at < clock.now() - _LIVE_AFTER_THE_END:
        return None
    alerts = leading_alerts(incident, 1)
    if not alerts or not _live_readers.acquire(blocking=False):
        return None
    try:
        reach = reach_of(actor.team_ids, incident)
        observer = Observer(incident.pk, scope_for(incident, alerts[0]), actor.name, reach=reach)
        reading = observer.glance(AlertRule.name, {})
    except BusyError:
        return None
    finally:
        _live_readers.release()
    return reading if reading.data.get("series") else None
