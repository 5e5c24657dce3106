"""Speaks to HAProxy's runtime API. It runs on the host: see `aiops.integrations.hosts.onhost`."""

from __future__ import annotations

import csv
import socket
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, UntouchedError

_SECONDS = 5
_MAX_BYTES = 16 << 20
# Bits of srv_admin_state: what was set through this API.
_FORCED_MAINT, _FORCED_DRAIN = 0x01, 0x08
_SERVER = "2"


def stats(address: str) -> list[dict[str, str]]:
    """The rows of `show stat`, by HAProxy's own column names."""
    text = _ask(address, "show stat")
    if not text.startswith("# pxname"):
        raise HostError(f"{address} is no stats socket of HAProxy. It answers: {text[:200]!r}")
    return list(csv.DictReader(text[2:].splitlines()))


def servers(address: str) -> list[dict[str, Any]]:
    """Each has `state`, as an admin set it, and `status`, which its health checks decide too."""
    rows = [row for row in stats(address) if row["type"] == _SERVER]
    # `show stat` calls a failing server DOWN whether it is drained or not.
    lines = _ask(address, "show servers state").splitlines()[1:]
    table = csv.DictReader((line.replace("# ", "", 1) for line in lines), delimiter=" ")
    states = {(row["be_name"], row["srv_name"]): row for row in table}
    try:
        return [_server(row, states[row["pxname"], row["svname"]]) for row in rows]
    except KeyError as error:
        raise HostError(f"HAProxy shows no state for the server {error}.") from None


def others_serving(found: list[dict[str, Any]], server: dict[str, Any]) -> list[str]:
    """A backup does not count: it is often a page that only apologises."""
    return [
        other["name"]
        for other in found
        if other["backend"] == server["backend"]
        and other["name"] != server["name"]
        and other["serving"]
        and not other["backup"]
    ]


def set_state(address: str, backend: str, name: str, expected: str, state: str) -> None:
    try:
        found = servers(address)
    except HostError as error:
        raise UntouchedError(str(error)) from None
    server = next((s for s in found if (s["backend"], s["name"]) == (backend, name)), None)
    if server is None or server["state"] != expected:
        now = server["state"] if server else "gone"
        raise UntouchedError(f"Someone else has changed {backend}/{name}: it is {now}.")
    if state != "ready" and not others_serving(found, server):
        raise UntouchedError(f"No other server of {backend} is healthy.")
    if refusal := _ask(address, f"set server {backend}/{name} state {state}"):
        raise UntouchedError(f"HAProxy refused: {refusal[:200]} (The socket needs level admin.)")


def _server(row: dict[str, str], state: dict[str, str]) -> dict[str, Any]:
    bits, host = int(state["srv_admin_state"]), state["srv_addr"]
    return {
        "backend": row["pxname"],
        "name": row["svname"],
        "address": f"{f'[{host}]' if ':' in host else host}:{state['srv_port']}",
        "state": "maint" if bits & _FORCED_MAINT else "drain" if bits & _FORCED_DRAIN else "ready",
        "status": row["status"],
        # "UP 1/3" has begun to fail its checks.
        "serving": row["status"] in ("UP", "no check") and not bits and row["weight"] != "0",
        "backup": row["bck"] == "1",
        "sessions": int(row["scur"] or 0),
        "check": row["check_status"],
    }


def _ask(address: str, command: str) -> str:
    reply = bytearray()
    try:
        with _connect(address) as link:
            link.sendall(f"{command}\n".encode())
            while chunk := link.recv(65536):
                reply += chunk
                if len(reply) > _MAX_BYTES:
                    raise HostError(f"The answer of {address} is over {_MAX_BYTES >> 20} MB.")
    except (OSError, OverflowError) as error:
        raise HostError(f"No answer from {address}: {error}") from None
    return reply.decode(errors="replace").strip()


def _connect(address: str) -> socket.socket:
    if not address.startswith("/"):
        host, _, port = address.rpartition(":")
        return socket.create_connection((host.strip("[]"), int(port)), _SECONDS)
    link = socket.socket(socket.AF_UNIX)
    link.settimeout(_SECONDS)
    link.connect(address)
    return link
