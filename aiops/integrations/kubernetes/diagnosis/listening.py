"""On which ports a pod listens. A manifest's list is only information, so logs are asked too."""

import re

from aiops.core.types import JsonObject
from aiops.integrations.kubernetes.diagnosis.snapshot import (
    Snapshot,
    containers_of,
)

_LISTENS = re.compile(
    r"(?i)(?:listen\w*|started|starting|serving|running)\b.{0,40}?"
    r"(?:\bport(?:\(s\))?\W{0,3}|\bon |:)"
    r"(\d{2,5})\b(?![.:]\d)"
)


def declared_ports(pod: JsonObject) -> dict[int, JsonObject]:
    """Of a pod or a template, by number."""
    return {
        port["containerPort"]: port for it in containers_of(pod) for port in it.get("ports", [])
    }


def probed_ports(pod: JsonObject) -> set[object]:
    """By number and by name. While the pod is ready, they answer."""
    return {
        handler["port"]
        for container in containers_of(pod)
        for kind in ("livenessProbe", "readinessProbe")
        for handler in container.get(kind, {}).values()
        if isinstance(handler, dict) and "port" in handler
    }


def logged_ports(pod: JsonObject, snapshot: Snapshot) -> set[int]:
    return {
        int(found[1])
        for key in snapshot.log_keys(pod)
        for _, line in snapshot.logs[key]
        if (found := _LISTENS.search(line[:600]))
    }
