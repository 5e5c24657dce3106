"""HTTP endpoints, and the names, ports and certificates that lead to them."""

from aiops.connectors.http import KIND
from aiops.core.registry import Integration
from aiops.integrations.http import probes
from aiops.integrations.http.call_webhook import CallWebhook
from aiops.integrations.http.state import READER
from aiops.integrations.http.targets import ENDPOINT

integration = Integration(
    name="http",
    title="HTTP",
    connections=[KIND],
    probes=[probes.Http, probes.Tcp, probes.Dns, probes.TlsCertificate],
    actions=[CallWebhook],
    target_kinds=[ENDPOINT],
    readers=[READER],
)
