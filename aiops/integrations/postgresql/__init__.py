"""PostgreSQL. What it shares with MySQL is in the integration `sql`."""

from functools import partial

from aiops.core.registry import Integration
from aiops.integrations.postgresql import client
from aiops.integrations.sql.state import read_database
from incidents.investigation.look.question import StateReader

_read = partial(read_database, end_session="SELECT pg_terminate_backend({})")

integration = Integration(
    name="postgresql",
    title="PostgreSQL",
    connections=[client.KIND],
    readers=[StateReader("database", ("postgresql",), _read, identifies=True, direct=True)],
)
