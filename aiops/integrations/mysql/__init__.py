"""MySQL and MariaDB. What they share with PostgreSQL is in the integration `sql`."""

from functools import partial

from aiops.core.registry import Integration
from aiops.integrations.mysql import client
from aiops.integrations.sql.state import read_database
from incidents.investigation.look.question import StateReader

_read = partial(read_database, end_session="KILL {}")

integration = Integration(
    name="mysql",
    title="MySQL",
    connections=[client.KIND],
    readers=[StateReader("database", ("mysql",), _read, identifies=True, direct=True)],
    log_times={
        # MariaDB pads the hour with a space, and its start script writes a short date.
        r"\d{4}-\d\d-\d\d  \d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
        r"^\d{6} [ \d]\d:\d\d:\d\d": "%y%m%d %H:%M:%S",
    },
)
