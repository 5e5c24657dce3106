from pydantic import Field

from aiops.connectors.sql import open_database
from aiops.core.types import Schema
from incidents.catalog.models import Target
from incidents.catalog.target_identity import database_kind


class DatabaseConfig(Schema):
    protected_users: list[str] = Field(
        [], description="Their statements and sessions are never ended."
    )


def _recognise(target: Target) -> tuple[str, str]:
    with open_database(target.connection) as database:
        return target.connection.kind, database.server_id()


DATABASE = database_kind(DatabaseConfig, ("postgresql", "mysql"), _recognise)
