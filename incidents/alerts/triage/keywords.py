"""Keeps `IncidentKeywords` up to date. Its caller holds the incidents' locks."""

from collections.abc import Iterable, Mapping

from aiops.core import rows
from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Alert, IncidentKeywords
from incidents.alerts.triage.store import as_json
from incidents.models import Incident

# Room for the names of some 20,000 services. An incident that has more takes no further ones.
MOST_CHARACTERS = 400_000

_ADD = r"""
INSERT INTO alerts_incidentkeywords AS stored (incident_id, text)
SELECT incident_id, text FROM json_populate_recordset(NULL::alerts_incidentkeywords, %s::json)
ON CONFLICT (incident_id) DO UPDATE SET text = concat_ws(E'\n', stored.text, (
    SELECT string_agg(line, E'\n') FROM (
        SELECT string_to_table(excluded.text, E'\n')
        EXCEPT SELECT string_to_table(stored.text, E'\n')) fresh (line)))
WHERE length(stored.text) < %s AND strpos(stored.text, excluded.text) = 0
"""


def of_alerts(alerts: Iterable[Alert | Envelope]) -> set[str]:
    return {
        word
        for alert in alerts
        for resource in [alert.resource]
        for word in (alert.name, resource.service, resource.host, resource.node)
    }


def of_incident(incident: Incident) -> set[str]:
    stored = IncidentKeywords.objects.filter(pk=incident.pk).values_list("text", flat=True).first()
    return {incident.title, incident.service, incident.host, *(stored or "").split("\n")}


def add(words_by_incident: Mapping[int, set[str]]) -> None:
    given = [
        {"incident_id": pk, "text": "\n".join(sorted(words - {""})).lower()}
        for pk, words in words_by_incident.items()
    ]
    if given:
        with rows.preparing() as cursor:
            cursor.execute(_ADD, [as_json(given), MOST_CHARACTERS])
