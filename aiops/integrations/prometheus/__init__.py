"""Prometheus and Alertmanager as things that can fail. Reading through them is a connector."""

from aiops.core.registry import Integration

integration = Integration(name="prometheus", title="Prometheus")
