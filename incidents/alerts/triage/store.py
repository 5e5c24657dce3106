"""Reads and writes episodes in bulk. Its caller holds the triage lock."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from itertools import starmap, takewhile
from operator import attrgetter
from typing import Any

import msgspec
import psycopg
from django.db import connection

from aiops.core.locks import lock_name
from aiops.core.rows import cursor_for
from incidents.alerts.models import Alert
from incidents.alerts.triage.episodes import FIRING, Arrival, Episode, Identity, fingerprints_of
from incidents.catalog.resource import RESOURCE_PARTS

_COLUMNS = list(takewhile(lambda name: name != "envelope", Episode.__struct_fields__))
_SELECTED = ", ".join(f"alert.{name}" for name in _COLUMNS)
_PLAIN = [name for name in _COLUMNS if name not in ("id", "annotations")]
_CHANGING = [
    name for name in _COLUMNS if name not in ("source_id", "fingerprint", "starts_at", "name", "id")
]
_CONTENT = ["sender_group", "about_monitoring", "labels", "annotations", "links"]
_RESOURCE = [*RESOURCE_PARTS, "environment"]

_LATEST = f"""
SELECT {_SELECTED} FROM json_array_elements_text(%s::json) AS wanted, LATERAL (
    SELECT * FROM alerts_alert WHERE source_id = %s AND fingerprint = wanted COLLATE "C"
    ORDER BY starts_at DESC LIMIT 1) alert
"""
_NAMED = f"""
SELECT {_SELECTED} FROM json_populate_recordset(NULL::alerts_alert, %s::json) wanted, LATERAL (
    SELECT * FROM alerts_alert WHERE source_id = wanted.source_id
    AND fingerprint = wanted.fingerprint AND starts_at = wanted.starts_at LIMIT 1) alert
"""
_INSERTED = [*_PLAIN, *_CONTENT, *_RESOURCE]
_INSERT = f"COPY alerts_alert ({', '.join(_INSERTED)}) FROM STDIN (FORMAT BINARY)"
# JSON is sent ready made: in binary, `jsonb` is a version and then the text.
_SENT_AS, _JSONB = {"jsonb": "bytea", "varchar": "text"}, b"\x01"
_UPDATE = f"""
UPDATE alerts_alert alert SET {", ".join(f"{name} = given.{name}" for name in _CHANGING)}
FROM json_populate_recordset(NULL::alerts_alert, %s::json) given
    JOIN alerts_alert stored USING (id)
WHERE alert.id = given.id
RETURNING stored.incident_id, stored.status, given.incident_id, given.status
"""

# Django's loader is written in Python, and takes longer than all else that is done for a repeat.
_TIME = psycopg.adapters.types["timestamptz"].oid
_TIME_LOADER = psycopg.adapters.get_loader(_TIME, psycopg.pq.Format.TEXT)

_json = msgspec.json.Encoder(enc_hook=str).encode
_plain = attrgetter(*_PLAIN)
_resource = attrgetter(*_RESOURCE)


def lock_triage(*, shared: bool = False) -> None:
    """One transaction at a time decides on alerts. Take this before any incident's lock.

    The inbox's workers share it, and take turns among themselves.
    """
    lock_name("triage", shared=shared)


def as_json(value: Any) -> str:
    """Rows travel as one JSON text, which is far cheaper than a parameter for each value."""
    return _json(value).decode()


def episode_of(alert: Alert) -> Episode:
    return Episode(**{name: getattr(alert, name) for name in _COLUMNS}, envelope=alert.envelope())


def load(arrivals: Sequence[Arrival]) -> dict[Identity, list[Episode]]:
    """What `episodes.fold` has to know."""
    known: dict[Identity, list[Episode]] = {}
    for source_id in {arrival.source_id for arrival in arrivals}:
        wanted = {
            fingerprint
            for arrival in arrivals
            if arrival.source_id == source_id
            for fingerprint in fingerprints_of(arrival.envelope)
        }
        for episode in _read(_LATEST, list(wanted), source_id):
            known[source_id, episode.fingerprint] = [episode]

    older: set[tuple[int, str, datetime]] = set()
    for arrival in arrivals:
        source_id, envelope = arrival.source_id, arrival.envelope
        for fingerprint in fingerprints_of(envelope):
            history = known.get((source_id, fingerprint))
            if history and envelope.starts_at and envelope.starts_at < history[0].starts_at:
                older.add((source_id, fingerprint, envelope.starts_at))
    if older:
        rows = [{"source_id": s, "fingerprint": f, "starts_at": at} for s, f, at in older]
        for episode in sorted(_read(_NAMED, rows), key=attrgetter("starts_at")):
            known[episode.source_id, episode.fingerprint].insert(-1, episode)
    return known


@dataclass
class Differences:
    """By how much each incident's counts have changed."""

    alerts: Counter[int] = field(default_factory=Counter)
    firing: Counter[int] = field(default_factory=Counter)

    def add(self, incident_id: int | None, status: str, count: int) -> None:
        if incident_id:
            self.alerts[incident_id] += count
            self.firing[incident_id] += count if status == FIRING else 0


def save(episodes: Sequence[Episode]) -> Differences:
    differences = Differences()
    new = [episode for episode in episodes if episode.id is None]
    stored = [episode for episode in episodes if episode.id is not None]
    with connection.cursor() as cursor, connection.wrap_database_errors:
        if stored:
            rows = [{name: getattr(e, name) for name in ("id", *_CHANGING)} for e in stored]
            cursor.execute(_UPDATE, [as_json(rows)])
            for old_incident, old_status, incident, status in cursor.fetchall():
                if (old_incident, old_status) != (incident, status):
                    differences.add(old_incident, old_status, -1)
                    differences.add(incident, status, 1)
        if new:
            with cursor.copy(_INSERT) as copy:
                copy.set_types(_inserted_types())
                for episode in new:
                    copy.write_row(_row(episode))
            for placed, count in Counter((e.incident_id, e.status) for e in new).items():
                differences.add(*placed, count)
    return differences


@cache
def _inserted_types() -> list[str]:
    types = {it.attname: it.db_type(connection) or "" for it in Alert._meta.concrete_fields}
    names = (types[column].partition("(")[0] for column in _INSERTED)
    return [_SENT_AS.get(name, name) for name in names]


def _row(episode: Episode) -> tuple[Any, ...]:
    envelope = episode.envelope
    assert envelope, "a new episode comes from an envelope"
    return (
        *_plain(episode),
        envelope.group,
        envelope.about_monitoring,
        _JSONB + _json(envelope.labels),
        _JSONB + _json(episode.annotations),
        _JSONB + _json(envelope.links),
        *_resource(envelope.resource),
    )


def fetch(query: str, wanted: list[Any], *parameters: Any) -> list[Any]:
    """`wanted` is the first parameter, as JSON."""
    with cursor_for([wanted]) as cursor:
        cursor.adapters.register_loader(_TIME, _TIME_LOADER)
        cursor.execute(query, [as_json(wanted), *parameters])
        return cursor.fetchall()


def _read(query: str, wanted: list[Any], *parameters: Any) -> Iterable[Episode]:
    episodes = list(starmap(Episode, fetch(query, wanted, *parameters)))
    for episode in episodes:
        # Django has the driver leave JSON as text.
        episode.annotations = msgspec.json.decode(str(episode.annotations))
    return episodes
