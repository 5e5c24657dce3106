from datetime import datetime

from django.db import connection

from aiops.core.read_cache import cached_read


@cached_read
def now() -> datetime:
    """The database's time, so that processes on different machines agree on what is due."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        return cursor.fetchone()[0]
