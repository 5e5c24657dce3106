"""Deliveries that have been acknowledged, and wait for triage."""

import struct
import zlib
from datetime import datetime
from typing import Any

import msgspec
from django.db.models import Min, QuerySet

from aiops.core import rows
from aiops.core.bulk import Values
from aiops.core.redaction import redact
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.envelope import Envelope
from incidents.alerts.models import Delivery
from incidents.alerts.senders import Parsed

DRAIN = JobKind("alerts.drain_inbox", Queue.TRIAGE, urgent=True, shares_reads=True)
# For each source and outcome, so that a flood of refusals pushes out nothing else.
KEPT_DELIVERIES = 20
BATCH_ALERTS = 8000

Outcome = Delivery.Outcome
# Three times as fast as pydantic, for text that needs no validation.
_ENCODER = msgspec.json.Encoder(enc_hook=str)
_DECODER = msgspec.json.Decoder(list[Envelope])

# A source's version is a hash of its row, so that a webhook can use a copy for as long as it holds.
SOURCE_VERSION = "hashtextextended(alerts_source::text, 0)"
# One round trip for the check of that version, the deliveries and their job. The function is in the
# migration "append_deliveries".
_APPEND = f"SELECT alerts_append_deliveries(%s, %s, %s, %s, '{DRAIN.name}', '{DRAIN.queue}')"
ALERTS_WAITING = Values(
    "SELECT coalesce(sum(alert_count), 0) AS total FROM alerts_delivery WHERE outcome = 'pending'"
)
_MARK_STORED = """
WITH kept AS (
    UPDATE alerts_delivery SET outcome = 'stored', payload = NULL, fingerprints = NULL
    WHERE id = ANY(%s::bigint[])
)
DELETE FROM alerts_delivery WHERE id = ANY(%s::bigint[] || ARRAY(
    SELECT id FROM alerts_delivery WHERE outcome = 'stored' AND source_id = %s
    ORDER BY id DESC OFFSET %s))
"""


def append(source_id: int, envelopes: list[Envelope], at: datetime, note: str = "") -> None:
    append_all(source_id, [Parsed(envelopes, note)], at)


def append_all(
    source_id: int, deliveries: list[Parsed], at: datetime, source_version: int | None = None
) -> bool:
    """False, and nothing is stored, if the source has changed since `source_version`."""
    given = _ENCODER.encode([_packed(parsed) for parsed in deliveries]).decode()
    with rows.preparing() as cursor:
        cursor.execute(_APPEND, [source_id, source_version, at, given])
        return cursor.fetchone()[0]


def _packed(parsed: Parsed) -> dict[str, int | str | bytes]:
    envelopes = [*parsed.envelopes, parsed.set_aside] if parsed.set_aside else parsed.envelopes
    text = _ENCODER.encode(envelopes)
    return {
        "alert_count": len(parsed.envelopes),
        "note": parsed.note,
        "payload": zlib.compress(text, 1),
        "fingerprints": struct.pack(f"<{len(envelopes)}I", *map(fingerprint_hash, envelopes)),
    }


def envelopes_of(delivery: Delivery) -> list[Envelope]:
    return _DECODER.decode(zlib.decompress(delivery.payload or b""))


def fingerprint_hash(envelope: Envelope) -> int:
    """Equal for all that may speak of one episode, from whatever source or environment."""
    return zlib.crc32(envelope.fingerprint.encode())


def unpack_hashes(packed: bytes) -> set[int]:
    return set(struct.unpack(f"<{len(packed) // 4}I", packed))


def mark_stored(batch: list[Delivery]) -> None:
    by_source: dict[int, list[int]] = {}
    for delivery in batch:
        by_source.setdefault(delivery.source_id, []).append(delivery.pk)
    for source_id, ids in by_source.items():
        kept = ids[-KEPT_DELIVERIES:]
        values: Any = kept, ids[:-KEPT_DELIVERIES], source_id, KEPT_DELIVERIES - len(kept)
        with rows.cursor_for(values) as cursor:
            cursor.execute(_MARK_STORED, values)


def log(source_id: int, outcome: Outcome, at: datetime, note: str, link: str = "") -> None:
    """Keep the reason why a delivery stored no alert, for the source's page."""
    Delivery.objects.create(
        source_id=source_id, outcome=outcome, received_at=at, note=redact(note)[:1000], link=link
    )
    _trim(source_id, outcome)


def inbox_pending() -> int:
    """The acknowledged deliveries whose alerts are not yet stored and triaged."""
    return _pending().count()


def oldest_waiting() -> datetime | None:
    return _pending().aggregate(oldest=Min("received_at"))["oldest"]


def _pending() -> QuerySet[Delivery]:
    return Delivery.objects.filter(outcome=Outcome.PENDING)


def _trim(source_id: int, outcome: Outcome) -> None:
    alike = Delivery.objects.filter(source_id=source_id, outcome=outcome)
    Delivery.objects.filter(pk__in=alike.order_by("-pk").values("pk")[KEPT_DELIVERIES:]).delete()
