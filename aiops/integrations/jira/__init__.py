"""Tickets in Jira."""

from aiops.core.registry import Integration
from aiops.integrations.jira import client

integration = Integration(name="jira", title="Jira", connections=[client.KIND])
