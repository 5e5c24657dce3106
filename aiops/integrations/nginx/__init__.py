"""nginx. It is read and changed as a service on a host."""

from aiops.core.registry import Integration

integration = Integration(
    name="nginx",
    title="nginx",
)
