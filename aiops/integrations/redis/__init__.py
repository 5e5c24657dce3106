"""Redis and Valkey."""

from django.utils.translation import gettext_lazy

from aiops.core.registry import Integration
from aiops.integrations.redis import client
from aiops.integrations.redis.probes import RedisInfo
from aiops.integrations.redis.raise_limit import RaiseRedisLimit
from aiops.integrations.redis.state import READER
from aiops.integrations.redis.targets import DATABASE
from incidents.coverage.declarations import Account, Grant

integration = Integration(
    name="redis",
    title="Redis",
    connections=[client.KIND],
    probes=[RedisInfo],
    actions=[RaiseRedisLimit],
    target_kinds=[DATABASE],
    readers=[READER],
    log_times={r"\d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d\.\d{3}": "%d %b %Y %H:%M:%S.%f"},
    account=Account(
        "redis",
        Grant(
            gettext_lazy("see its memory, clients and replication"),
            "ACL SETUSER aiops_read on >... +ping +info",
        ),
        Grant(
            gettext_lazy("raise its limits, up to the ceilings that you set on its target"),
            "ACL SETUSER aiops_write on >... +ping +info +config|set",
        ),
    ),
)
