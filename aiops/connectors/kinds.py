"""The kinds of connection. Each is a module, imported on first use because clients are heavy."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from django.utils.translation import gettext as _

from aiops.connectors.errors import ConnectorError
from aiops.core.types import Schema

if TYPE_CHECKING:
    from aiops.connectors.models import Connection

# Each names a module of this package that has a `KIND`.
KIND_NAMES = [
    "alertmanager",
    "embeddings",
    "feishu",
    "http",
    "kubernetes",
    "llm",
    "local",
    "loki",
    "mcp",
    "mysql",
    "postgresql",
    "prometheus",
    "slack",
    "ssh",
]


@dataclass(frozen=True)
class ConnectionKind:
    config: type[Schema]
    secrets: type[Schema]
    # Tries the connection and says what answered, or raises ConnectorError.
    test: Callable[["Connection"], str]


def connection_kind(name: str) -> ConnectionKind:
    if name not in KIND_NAMES:
        raise ConnectorError(
            _("%(name)r is not a kind of connection: %(kind_names)s")
            % {"name": name, "kind_names": ", ".join(KIND_NAMES)}
        )
    return import_module(f"aiops.connectors.{name}").KIND
