"""Which of an incident's alerts to look at, and where they point the probes."""

from collections.abc import Sequence
from dataclasses import replace

from aiops.core import clock, rows
from aiops.core.configuration import configuration_read
from incidents.alerts.models import Alert, AlertStatus, Source, TriageSettings
from incidents.alerts.subjects import SubjectReader
from incidents.catalog.topology import load_host_aliases
from incidents.context import IncidentContext
from incidents.evidence.probes.base import Scope
from incidents.models import Incident
from incidents.states import Severity

# For each status.
MOST_SYMPTOMS = 1000
FIRST_ALERTS = 100

# Hops along the index from one symptom to the next, so a storm costs no more than its variety.
_SAMPLE = """
WITH RECURSIVE hop AS (
    SELECT 0::bigint AS id, incident, status, -1::bigint AS symptom, 0 AS step
    FROM unnest(%(incidents)s::bigint[]) AS incident, unnest(ARRAY{statuses}::varchar[]) AS status
  UNION ALL
    SELECT next.id, hop.incident, hop.status, next.symptom, hop.step + 1 FROM hop, LATERAL (
        SELECT id, symptom FROM alerts_alert
        WHERE incident_id = hop.incident AND status = hop.status AND symptom > hop.symptom
        ORDER BY symptom LIMIT 1) next
    WHERE hop.step < {most}
)
SELECT {columns} FROM alerts_alert WHERE id = ANY(ARRAY(
    SELECT id FROM hop UNION
    SELECT id FROM unnest(%(incidents)s::bigint[]) AS incident, LATERAL (
        SELECT id FROM alerts_alert WHERE incident_id = incident AND status = 'firing'
        ORDER BY symptom LIMIT {first}) gravest))
"""


def sample_alerts(incident_id: int, symptoms: int = MOST_SYMPTOMS) -> list[Alert]:
    """One alert for each status and symptom, and the gravest of the firing ones."""
    return samples_of([incident_id], symptoms)[incident_id]


def sample_sql(symptoms: int, columns: str = "*") -> str:
    """Its one parameter is `incidents`."""
    first = min(FIRST_ALERTS, symptoms)
    return _SAMPLE.format(columns=columns, statuses=AlertStatus.values, most=symptoms, first=first)


def samples_of(
    incident_ids: list[int], symptoms: int = MOST_SYMPTOMS
) -> dict[int | None, list[Alert]]:
    samples: dict[int | None, list[Alert]] = {pk: [] for pk in incident_ids}
    chosen = f"WHERE id = ANY(ARRAY({sample_sql(symptoms, 'id')})) ORDER BY id"
    given = {"incidents": incident_ids}
    for alert in rows.select(Alert, rows.with_ids_hidden(chosen, given), given):
        samples[alert.incident_id].append(alert)
    return samples


def sample_subjects(incident_id: int) -> list[Alert]:
    """Of the sample's alerts that differ in little but their names, only the earliest."""
    alike = """status, symptom >> 32, environment, cluster, namespace, service, node, host,
        strpos(instance, '://') > 0, labels ->> 'team', about_monitoring"""
    earliest = f"""
        SELECT DISTINCT ON ({alike}) id FROM ({sample_sql(MOST_SYMPTOMS)}) sample
        ORDER BY {alike}, starts_at, id"""
    chosen = f"WHERE id = ANY(ARRAY({earliest})) ORDER BY id"
    return rows.select(Alert, chosen, {"incidents": [incident_id]})


def in_leading_order(
    alerts: list[Alert], suspects: list[str], reader: SubjectReader
) -> list[Alert]:
    ranks = {name: rank for rank, name in enumerate(suspects)}

    def order(alert: Alert) -> tuple[object, ...]:
        subject = reader.read(alert)
        return (
            not alert.firing,
            alert.about_monitoring,
            ranks.get(subject.name, len(ranks)),
            not subject.machine_down,
            -Severity(alert.severity).rank,
            alert.starts_at,
            alert.pk,
        )

    return sorted(alerts, key=order)


def leading_alerts(
    incident: Incident, limit: int = 10, *, symptoms: int = MOST_SYMPTOMS
) -> list[Alert]:
    """Firing first, likeliest cause first, and one for each name and resource.

    They are chosen from that many of the gravest `symptoms`.
    """
    return leading_alerts_of_each([incident], limit, symptoms=symptoms)[incident.pk]


def leading_alerts_of_each(
    incidents: Sequence[Incident], limit: int = 10, *, symptoms: int = MOST_SYMPTOMS
) -> dict[int, list[Alert]]:
    reader = SubjectReader(TriageSettings.load(), load_host_aliases())
    samples = samples_of([incident.pk for incident in incidents], symptoms)

    def leading(incident: Incident) -> list[Alert]:
        suspects = [it.name for it in IncidentContext.model_validate(incident.context).candidates]
        distinct: dict[object, Alert] = {}
        for alert in in_leading_order(samples[incident.pk], suspects, reader):
            distinct.setdefault((alert.name, alert.resource), alert)
        return list(distinct.values())[:limit]

    return {incident.pk: leading(incident) for incident in incidents}


@configuration_read
def load_source(source_id: int) -> Source:
    return Source.with_built_in.select_related("prometheus").get(pk=source_id)


def scope_for(incident: Incident, alert: Alert | None = None) -> Scope:
    """Where `alert` points, or else the leading one. A job such as node-exporter is no service."""
    alert = alert or next(iter(leading_alerts(incident, 1)), None)
    if alert is None:
        return Scope(incident.resource, clock.now(), since=incident.created_at)
    if not Alert._meta.get_field("source").is_cached(alert):
        alert.source = load_source(alert.source_id)
    subject = SubjectReader(TriageSettings.load(), {}).read(alert)
    return Scope(
        replace(alert.resource, service=subject.service),
        clock.now(),
        since=min(alert.starts_at, alert.received_at),
        labels={"alertname": alert.name} | alert.labels,
        prometheus=alert.source.prometheus.name if alert.source.prometheus else "",
    )
