"""The database's time, so that processes on different machines agree on what is due.

Between two readings it is carried forward by this machine's monotonic clock. It then lags by the
way back of the quickest recent reply, and so is never ahead of the database.
"""

import time
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import connection

TRUSTED_SECONDS = 1.0
# While no reply was quicker than this, each call asks the database.
MOST_LAG = timedelta(milliseconds=5)


class _Origin(NamedTuple):
    """Bounds on the database's time at which the monotonic clock stood at zero."""

    earliest: datetime
    latest: datetime
    checked: float


_origin: _Origin | None = None


def now() -> datetime:
    origin, ticks = _origin, time.monotonic()
    if (
        origin
        and ticks - origin.checked < TRUSTED_SECONDS
        and origin.latest - origin.earliest < MOST_LAG
    ):
        return origin.earliest + timedelta(seconds=ticks)
    with connection.cursor() as cursor, connection.wrap_database_errors:
        # Past Django's hooks, so that the queries of a page or a job do not depend on timing.
        told = cursor.cursor.execute("SELECT clock_timestamp()").fetchone()[0]
    return note_reading(told, asked=ticks)


def note_reading(told: datetime, *, asked: float) -> datetime:
    """Take in the time that came with a reply just now. Returns the present."""
    global _origin
    ticks = time.monotonic()
    earliest, latest = told - timedelta(seconds=ticks), told - timedelta(seconds=asked)
    # Bounds that do not overlap the old ones show that a clock has drifted, or was set.
    if (old := _origin) and old.earliest <= latest and earliest <= old.latest:
        earliest, latest = max(earliest, old.earliest), min(latest, old.latest)
    _origin = _Origin(earliest, latest, ticks)
    return earliest + timedelta(seconds=ticks)
