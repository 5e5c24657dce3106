"""Reads and writes the keys that `correlation` works with."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from django.db import connection

from aiops.core import rows
from incidents.alerts.models import CorrelationKey
from incidents.alerts.triage.correlation import Mark, SeenKeys
from incidents.alerts.triage.store import as_json, fetch

# OFFSET 0 keeps it to one index probe a key, whatever the planner believes of a growing table.
_READ = """
SELECT seen.* FROM json_array_elements_text(%s::json) AS wanted, LATERAL (
    SELECT key, at, incident_id, cluster, namespace, service FROM alerts_correlationkey
    WHERE key = wanted COLLATE "C" AND at >= CASE WHEN starts_with(wanted, 'pod:')
        THEN '-infinity' ELSE %s::timestamptz END OFFSET 0) seen
"""
_KEEP_LATEST = """
ON CONFLICT (key, incident_id, cluster, namespace, service)
DO UPDATE SET at = greatest(alerts_correlationkey.at, excluded.at)
"""
_WRITE = f"""
INSERT INTO alerts_correlationkey
SELECT * FROM json_populate_recordset(NULL::alerts_correlationkey, %s::json)
{_KEEP_LATEST}
"""
_MOVE = f"""
WITH moved AS (DELETE FROM alerts_correlationkey WHERE incident_id = %s RETURNING *)
INSERT INTO alerts_correlationkey (key, incident_id, cluster, namespace, service, at)
SELECT key, %s, cluster, namespace, service, at FROM moved
{_KEEP_LATEST}
"""


def read(keys: Iterable[str], since: datetime) -> SeenKeys:
    seen_keys: SeenKeys = {}
    for key, at, *mark in fetch(_READ, list(keys), since):
        seen_keys.setdefault(key, {})[Mark(*mark)] = at
    return seen_keys


def write(seen_keys: Mapping[tuple[str, Mark], datetime], new_ids: Mapping[int, int]) -> None:
    given = [
        {
            "key": key,
            "incident_id": new_ids.get(pk, pk),
            "cluster": cluster,
            "namespace": namespace,
            "service": service,
            "at": at,
        }
        for (key, (pk, cluster, namespace, service)), at in seen_keys.items()
    ]
    if given:
        with rows.preparing() as cursor:
            cursor.execute(_WRITE, [as_json(given)])


def move(from_id: int, to_id: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(_MOVE, [from_id, to_id])


def count(key: str, since: datetime) -> int:
    return CorrelationKey.objects.filter(key=key, at__gte=since).count()
