"""PostgreSQL. What it shares with MySQL is in the integration `sql`."""

from aiops.core.registry import Integration
from aiops.integrations.postgresql import client
from aiops.integrations.sql.state import account_for, reader_for

_READER = "CREATE USER aiops_read PASSWORD '...' IN ROLE pg_read_all_stats;"
_WRITER = "CREATE USER aiops_write PASSWORD '...' IN ROLE pg_read_all_stats, pg_signal_backend;"

integration = Integration(
    name="postgresql",
    title="PostgreSQL",
    connections=[client.KIND],
    readers=[reader_for("postgresql", end_session="SELECT pg_terminate_backend({})")],
    account=account_for("postgresql", _READER, _WRITER),
)
