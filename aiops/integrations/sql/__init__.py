"""What PostgreSQL and MySQL have in common: sessions, locks and replication."""

from aiops.core.registry import Integration
from aiops.integrations.sql import probes
from aiops.integrations.sql.end_session import EndSession
from aiops.integrations.sql.kill_query import KillQuery
from aiops.integrations.sql.targets import DATABASE

integration = Integration(
    name="sql",
    title="SQL",
    probes=[probes.DatabaseActivity, probes.DatabaseLocks, probes.DatabaseReplication],
    actions=[EndSession, KillQuery],
    target_kinds=[DATABASE],
)
