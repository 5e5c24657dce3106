from typing import Annotated

from django.utils.translation import gettext_lazy
from pydantic import ByteSize, Field

from aiops.core.types import Schema
from incidents.catalog.target_kinds import TargetKind


class RedisLimits(Schema):
    """How far `raise_redis_limit` may go. A limit with no ceiling is never raised."""

    maxmemory_ceiling: Annotated[ByteSize, Field(gt=0)] | None = None
    maxclients_ceiling: int | None = Field(None, gt=0)


DATABASE = TargetKind("database", gettext_lazy("Database"), RedisLimits, ("redis",))
