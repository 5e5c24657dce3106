"""Tickets in GitLab."""

from aiops.core.registry import Integration
from aiops.integrations.gitlab import client

integration = Integration(name="gitlab", title="GitLab", connections=[client.KIND])
