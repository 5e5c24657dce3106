"""MySQL and MariaDB. What they share with PostgreSQL is in the integration `sql`."""

from aiops.core.registry import Integration
from aiops.integrations.mysql import client
from aiops.integrations.sql.state import account_for, reader_for

_READER = """\
CREATE USER aiops_read IDENTIFIED BY '...';
-- MariaDB
GRANT PROCESS, SLAVE MONITOR ON *.* TO aiops_read;
-- MySQL
GRANT PROCESS, REPLICATION CLIENT ON *.* TO aiops_read;
GRANT SELECT ON performance_schema.* TO aiops_read;"""
_WRITER = """\
CREATE USER aiops_write IDENTIFIED BY '...';
-- MariaDB
GRANT PROCESS, CONNECTION ADMIN ON *.* TO aiops_write;
-- MySQL
GRANT PROCESS, CONNECTION_ADMIN ON *.* TO aiops_write;
GRANT SELECT ON performance_schema.* TO aiops_write;"""

integration = Integration(
    name="mysql",
    title="MySQL",
    connections=[client.KIND],
    readers=[reader_for("mysql", end_session="KILL {}")],
    log_times={
        # MariaDB pads the hour with a space, and its start script writes a short date.
        r"\d{4}-\d\d-\d\d  \d:\d\d:\d\d": "%Y-%m-%d %H:%M:%S",
        r"^\d{6} [ \d]\d:\d\d:\d\d": "%y%m%d %H:%M:%S",
    },
    account=account_for("mysql", _READER, _WRITER),
)
