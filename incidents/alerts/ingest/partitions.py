"""Cuts the inbox into numbered partitions, which workers triage side by side and commit in order.

Correlation depends on the order of alerts, and any alert may bear on any other. So a partition is
a run of deliveries, and not a share of the services or the fingerprints. A worker has one by its
row lock, so that of a worker which dies is free at once.
"""

from django.db import connection

from aiops.core import rows
from incidents.alerts.ingest import inbox
from incidents.alerts.models import Delivery

# The function is in the migration "cut_partition".
_CUT = "SELECT alerts_cut_partition(%s)"
_TAKE = """
DELETE FROM alerts_inboxpartition taken
WHERE id = (SELECT id FROM alerts_inboxpartition ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
RETURNING id, deliveries, ARRAY(SELECT id FROM alerts_inboxpartition WHERE id < taken.id)
"""
_DELIVERIES = "WHERE id = ANY(%s::bigint[]) AND outcome = 'pending' ORDER BY id"
_FINGERPRINTS = """
SELECT fingerprints FROM alerts_delivery WHERE outcome = 'pending' AND id = ANY(ARRAY(
    SELECT unnest(deliveries) FROM alerts_inboxpartition WHERE id < %s))
"""
_WAIT = "SELECT FROM alerts_inboxpartition WHERE id < %s ORDER BY id LIMIT 1 FOR KEY SHARE"


class Partition:
    """It is done with when the transaction commits, and free for another worker if that fails."""

    def __init__(self, pk: int, delivery_ids: list[int], earlier: list[int]) -> None:
        self.pk = pk
        self.is_first = not earlier
        self.deliveries = rows.select(Delivery, _DELIVERIES, [delivery_ids])

    def contested(self) -> set[int] | None:
        """The `inbox.fingerprint_hash` of each alert that an earlier partition has yet to store.

        None if that is not known.
        """
        with connection.cursor() as cursor:
            cursor.execute(_FINGERPRINTS, [self.pk])
            packed = [row[0] for row in cursor.fetchall()]
        return None if None in packed else inbox.unpack_hashes(b"".join(packed))

    def wait_for_turn(self) -> bool:
        """False if an earlier one has lost its worker: leave this one, and take that."""
        if not self.is_first:
            with rows.preparing() as cursor:
                cursor.execute(_WAIT, [self.pk])
                self.is_first = not cursor.rowcount
        return self.is_first


def cut() -> int | None:
    """Make the next one, if a delivery waits, and return its number. All workers see it at once."""
    with rows.preparing() as cursor:
        cursor.execute(_CUT, [inbox.BATCH_ALERTS])
        return cursor.fetchone()[0]


def take() -> Partition | None:
    """The oldest that has no worker."""
    with rows.preparing() as cursor:
        cursor.execute(_TAKE)
        found = cursor.fetchone()
    return Partition(*found) if found else None
