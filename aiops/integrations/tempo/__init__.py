"""Grafana Tempo."""

from aiops.core.registry import Integration
from aiops.integrations.tempo import client
from aiops.integrations.tracing.findings import examine
from aiops.integrations.tracing.survey import survey_traces

integration = Integration(
    name="tempo",
    title="Tempo",
    connections=[client.KIND],
    examiners={"tempo": examine},
    surveys={"tempo": survey_traces},
)
