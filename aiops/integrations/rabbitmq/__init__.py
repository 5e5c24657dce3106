"""RabbitMQ. It is read through its metrics and its log."""

from aiops.core.registry import Integration

integration = Integration(name="rabbitmq", title="RabbitMQ")
