"""HAProxy, through the runtime API that a host's connection reaches."""

from aiops.core.registry import Integration
from aiops.integrations.haproxy.actions import DrainServer, RestoreServer
from aiops.integrations.haproxy.probes import HaproxyStats
from aiops.integrations.haproxy.state import READER
from aiops.integrations.haproxy.targets import HAPROXY, suggests

integration = Integration(
    name="haproxy",
    title="HAProxy",
    probes=[HaproxyStats],
    actions=[DrainServer, RestoreServer],
    target_kinds=[HAPROXY],
    readers=[READER],
    suggests=suggests,
    log_times={r"\d\d/[A-Z][a-z]{2}/\d{4}:\d\d:\d\d:\d\d\.\d{3}": "%d/%b/%Y:%H:%M:%S.%f"},
)
