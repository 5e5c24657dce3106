"""Grafana Loki."""

from aiops.core.registry import Integration
from aiops.integrations.loki import client
from aiops.integrations.loki.probes import LokiLogs

integration = Integration(
    name="loki",
    title="Loki",
    connections=[client.KIND],
    probes=[LokiLogs],
)
