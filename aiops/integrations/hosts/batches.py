"""Makes one call of the inspections that are asked of a machine at the same moment.

Starting Python there, and an SSH handshake, cost more than an inspection does.
"""

import json
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from aiops.connectors.errors import ConnectorError
from aiops.connectors.models import Connection
from aiops.core.types import JsonObject
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import inspection

_GATHER_SECONDS = 0.03
_MOST_IN_A_BATCH = 32
_CALL_SECONDS = 15


@dataclass
class _Batch:
    # Each as JSON, so that a question which is asked twice is answered once.
    calls: list[str] = field(default_factory=list)
    answers: Future[list[JsonObject]] = field(default_factory=Future)


_gathering: dict[str, _Batch] = {}
_lock = threading.Lock()


def inspect(connection: Connection, function: Callable[..., JsonObject], *args: Any) -> JsonObject:
    """`function` is one of `inspection`. Raises ConnectorError."""
    # Each caller's guard has to allow the connection, and to learn its secrets.
    connection.secrets()
    call = json.dumps([function.__name__, args])
    with _lock:
        batch = _gathering.get(connection.name)
        if leads := batch is None or len(batch.calls) == _MOST_IN_A_BATCH:
            batch = _gathering[connection.name] = _Batch()
        assert batch
        if call not in batch.calls:
            batch.calls.append(call)
    if leads:
        _send(connection, batch)
    answer = batch.answers.result()[batch.calls.index(call)]
    if "error" in answer:
        raise ConnectorError(answer["error"])
    return answer["result"]


def _send(connection: Connection, batch: _Batch) -> None:
    time.sleep(_GATHER_SECONDS)
    with _lock:
        if _gathering.get(connection.name) is batch:
            del _gathering[connection.name]
    calls = [json.loads(call) for call in batch.calls]
    try:
        batch.answers.set_result(on_host(connection, inspection.each, calls, seconds=_CALL_SECONDS))
    except Exception as error:  # noqa: BLE001 - each caller raises it
        batch.answers.set_exception(error)
