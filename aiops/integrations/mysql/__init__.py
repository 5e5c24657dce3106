"""MySQL and MariaDB. What they share with PostgreSQL is in the integration `sql`."""

from aiops.core.registry import Integration
from aiops.integrations.mysql import client

integration = Integration(
    name="mysql",
    title="MySQL",
    connections=[client.KIND],
)
