"""Jaeger."""

from aiops.core.registry import Integration
from aiops.integrations.jaeger import client
from aiops.integrations.tracing.findings import examine
from aiops.integrations.tracing.survey import survey_traces

integration = Integration(
    name="jaeger",
    title="Jaeger",
    connections=[client.KIND],
    examiners={"jaeger": examine},
    surveys={"jaeger": survey_traces},
)
