"""PostgreSQL. What it shares with MySQL is in the integration `sql`."""

from functools import partial

from aiops.core.registry import Integration
from aiops.integrations.postgresql import client
from aiops.integrations.sql.state import READ_GAIN, WRITE_GAIN, read_database, read_sessions
from incidents.coverage.declarations import Account, Grant
from incidents.investigation.look.question import StateReader

_read = partial(read_database, end_session="SELECT pg_terminate_backend({})")

_READER = "CREATE USER aiops_read PASSWORD '...' IN ROLE pg_read_all_stats;"
_WRITER = "CREATE USER aiops_write PASSWORD '...' IN ROLE pg_read_all_stats, pg_signal_backend;"

integration = Integration(
    name="postgresql",
    title="PostgreSQL",
    connections=[client.KIND],
    readers=[StateReader("database", ("postgresql",), _read, identifies=True, direct=True)],
    account=Account(
        "postgresql", Grant(READ_GAIN, _READER), Grant(WRITE_GAIN, _WRITER), test=read_sessions
    ),
)
