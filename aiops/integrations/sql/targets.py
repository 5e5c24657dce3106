from django.utils.translation import gettext_lazy
from pydantic import Field

from aiops.core.types import Schema
from incidents.catalog.target_kinds import TargetKind


class DatabaseConfig(Schema):
    protected_users: list[str] = Field([], description="Their statements are never killed.")


DATABASE = TargetKind("database", gettext_lazy("Database"), DatabaseConfig, ("postgresql", "mysql"))
