"""Prometheus and Alertmanager as things that can fail, and what a Prometheus shows of the estate.

Reading through them is a connector.
"""

from aiops.core.registry import Integration
from aiops.integrations.prometheus.survey import survey_prometheus

integration = Integration(
    name="prometheus", title="Prometheus", surveys={"prometheus": survey_prometheus}
)
