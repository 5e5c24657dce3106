"""OpenSearch and Elasticsearch, as stores of logs."""

from aiops.core.registry import Integration
from aiops.integrations.opensearch import client
from aiops.integrations.opensearch.probes import OpenSearchLogs

integration = Integration(
    name="opensearch",
    title="OpenSearch, Elasticsearch",
    connections=client.KINDS,
    probes=[OpenSearchLogs],
)
