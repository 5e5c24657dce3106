"""Which of an incident's alerts still ask for a person."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from aiops.core import clock
from aiops.core.bulk import Reading, Values
from aiops.core.types import JsonObject
from incidents.alerts.links import LINK_COLUMNS
from incidents.alerts.models import Alert, AlertStatus
from incidents.alerts.scope import FIRST_ALERTS, sample_alerts, sample_sql, samples_of
from incidents.alerts.triage.muting import Silences
from incidents.notify.firing import Firing
from incidents.states import Severity

# The sample, summed up by the database, so that a large incident costs little more than a small.
SUMMARY = Values(f"""
    SELECT incident_id, status, severity, array_agg(DISTINCT symptom) AS symptoms,
        bool_or(muted_by <> '' OR quiet <> '') AS hushed, {LINK_COLUMNS}
    FROM ({sample_sql(FIRST_ALERTS)}) sample GROUP BY 1, 2, 3, 6, 7, 8
""")
_SILENCING = Values("""
    SELECT EXISTS (SELECT FROM alerts_silence WHERE starts_at <= %(now)s AND ends_at > %(now)s)
        OR EXISTS (SELECT FROM alerts_maintenancewindow WHERE enabled) AS possible
""")
QUERIES = SUMMARY, _SILENCING


def firing_in(incident_id: int) -> Firing:
    """A silence counts here even if it began after the alerts that it matches."""
    return _firing(incident_id, sample_alerts(incident_id, FIRST_ALERTS), Silences(clock.now()))


def firing_in_each(
    incident_ids: Sequence[int], reading: Reading, now: datetime
) -> dict[int, Firing]:
    """From a reading of `QUERIES`. The alerts themselves are read only if one may be silenced."""
    summaries = reading.values_by("incident_id", SUMMARY)
    silences = Silences(now) if reading.values(_SILENCING)[0]["possible"] else None
    in_force = bool(silences and silences.any_in_force())
    doubtful = [pk for pk, rows in summaries.items() if in_force or any(r["hushed"] for r in rows)]
    samples = samples_of(doubtful, FIRST_ALERTS) if doubtful else {}
    return {
        pk: _firing(pk, samples[pk], silences) if pk in samples else _all_heard(summaries[pk])
        for pk in incident_ids
    }


def _all_heard(summary: list[JsonObject]) -> Firing:
    firing = [row for row in summary if row["status"] == AlertStatus.FIRING]
    worst = _worst(row["severity"] for row in firing)
    expired = any(row["status"] == AlertStatus.EXPIRED for row in summary)
    symptoms = (it for row in firing if row["severity"] == worst for it in row["symptoms"])
    return Firing(worst, frozenset(symptoms), calm=bool(summary) and not firing and not expired)


def _firing(incident_id: int, sample: list[Alert], silences: Silences | None) -> Firing:
    firing = [alert for alert in sample if alert.firing]

    def is_silenced(alert: Alert) -> bool:
        return bool(alert.muted_by or (silences and silences.cover(alert)))

    def is_heard(alert: Alert) -> bool:
        return not (alert.quiet in Alert.PAGES_NOBODY or is_silenced(alert))

    heard = list(filter(is_heard, firing))
    unheard = len(heard) < len(firing)
    critical = any(alert.severity == Severity.CRITICAL for alert in heard)
    if unheard and len(firing) >= FIRST_ALERTS and not critical:
        # In a storm, the alert that a silence misses may be outside the sample.
        every = Alert.objects.filter(incident=incident_id, status=AlertStatus.FIRING)
        beyond = next(filter(is_heard, every.order_by("symptom").iterator()), None)
        heard += [beyond] if beyond else []
    worst = _worst(alert.severity for alert in heard)
    paging = (it for it in sample if it.quiet not in Alert.PAGES_NOBODY)
    expired = any(it.status == AlertStatus.EXPIRED for it in paging)
    return Firing(
        severity=worst,
        symptoms=frozenset(alert.symptom for alert in heard if alert.severity == worst),
        calm=bool(sample) and not heard and not expired,
        silenced=unheard and any(map(is_silenced, firing)),
    )


def _worst(severities: Iterable[str]) -> Severity | None:
    return max(map(Severity, severities), key=lambda level: level.rank, default=None)
