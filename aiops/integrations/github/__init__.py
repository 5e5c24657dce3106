"""Tickets in GitHub."""

from aiops.core.registry import Integration
from aiops.integrations.github import client

integration = Integration(name="github", title="GitHub", connections=[client.KIND])
