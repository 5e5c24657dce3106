"""PostgreSQL. What it shares with MySQL is in the integration `sql`."""

from aiops.core.registry import Integration
from aiops.integrations.postgresql import client

integration = Integration(
    name="postgresql",
    title="PostgreSQL",
    connections=[client.KIND],
)
