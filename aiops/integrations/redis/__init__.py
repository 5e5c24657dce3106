"""Redis and Valkey."""

from aiops.core.registry import Integration
from aiops.integrations.redis import client
from aiops.integrations.redis.probes import RedisInfo
from aiops.integrations.redis.raise_limit import RaiseRedisLimit
from aiops.integrations.redis.state import READER
from aiops.integrations.redis.targets import DATABASE

integration = Integration(
    name="redis",
    title="Redis",
    connections=[client.KIND],
    probes=[RedisInfo],
    actions=[RaiseRedisLimit],
    target_kinds=[DATABASE],
    readers=[READER],
    log_times={r"\d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d\.\d{3}": "%d %b %Y %H:%M:%S.%f"},
)
