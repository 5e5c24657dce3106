from typing import Annotated

from pydantic import ByteSize, Field

from aiops.core.types import Schema
from aiops.integrations.redis.client import connect
from incidents.catalog.models import Target
from incidents.catalog.target_identity import database_kind


class RedisLimits(Schema):
    """How far `raise_redis_limit` may go. A limit with no ceiling is never raised."""

    maxmemory_ceiling: Annotated[ByteSize, Field(gt=0)] | None = None
    maxclients_ceiling: int | None = Field(None, gt=0)


def _recognise(target: Target) -> tuple[str, str]:
    with connect(target.connection) as server:
        # A proxy may give none, and then says nothing of which server it is.
        return "redis", str(server.info().get("run_id") or target.name)


DATABASE = database_kind(RedisLimits, ("redis",), _recognise)
