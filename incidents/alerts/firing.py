"""Which of an incident's alerts still ask for a person."""

from aiops.core import clock
from incidents.alerts.models import Alert, AlertStatus
from incidents.alerts.scope import FIRST_ALERTS, sample_alerts
from incidents.alerts.triage.muting import Silences
from incidents.notify.firing import Firing
from incidents.states import Severity


def firing_in(incident_id: int) -> Firing:
    """A silence counts here even if it began after the alerts that it matches."""
    sample = sample_alerts(incident_id, FIRST_ALERTS)
    firing = [alert for alert in sample if alert.firing]
    silences = Silences(clock.now())

    def is_silenced(alert: Alert) -> bool:
        return bool(alert.muted_by) or silences.cover(alert)

    def is_heard(alert: Alert) -> bool:
        return not (alert.quiet in Alert.PAGES_NOBODY or is_silenced(alert))

    heard = list(filter(is_heard, firing))
    unheard = len(heard) < len(firing)
    if unheard and len(firing) >= FIRST_ALERTS and _worst(heard) != Severity.CRITICAL:
        # In a storm, the alert that a silence misses may be outside the sample.
        every = Alert.objects.filter(incident=incident_id, status=AlertStatus.FIRING)
        beyond = next(filter(is_heard, every.order_by("symptom").iterator()), None)
        heard += [beyond] if beyond else []
    worst = _worst(heard)
    paging = (it for it in sample if it.quiet not in Alert.PAGES_NOBODY)
    expired = any(it.status == AlertStatus.EXPIRED for it in paging)
    return Firing(
        severity=worst,
        symptoms=frozenset(alert.symptom for alert in heard if alert.severity == worst),
        calm=bool(sample) and not heard and not expired,
        silenced=unheard and any(map(is_silenced, firing)),
    )


def _worst(alerts: list[Alert]) -> Severity | None:
    return max((Severity(a.severity) for a in alerts), key=lambda level: level.rank, default=None)
