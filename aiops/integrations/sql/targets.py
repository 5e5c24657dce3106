from django.utils.translation import gettext_lazy
from pydantic import Field

from aiops.connectors.sql import open_database
from aiops.core.types import Schema
from incidents.catalog.models import Target
from incidents.catalog.target_identity import whole_server
from incidents.catalog.target_kinds import TargetKind


class DatabaseConfig(Schema):
    protected_users: list[str] = Field(
        [], description="Their statements and sessions are never ended."
    )


def _recognise(target: Target) -> tuple[str, str]:
    with open_database(target.connection) as database:
        return target.connection.kind, database.server_id()


DATABASE = TargetKind(
    "database",
    gettext_lazy("Database"),
    DatabaseConfig,
    ("postgresql", "mysql"),
    identity=whole_server,
    recognise=_recognise,
)
