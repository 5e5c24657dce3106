"""Reads and restarts a service under supervisor, systemd or Docker.

A status has `state`, `running`, `pid`, `detail`, and `run`, which differs for each start.
"""

from __future__ import annotations

import json
import socket
import xmlrpc.client
from http.client import HTTPConnection, HTTPException
from typing import Any

from aiops.integrations.hosts.onhost.common import HostError, UntouchedError, run_program

RESTART_SECONDS = 100
_READ_SECONDS = 10


def status(service: dict[str, Any]) -> dict[str, Any]:
    return _MANAGERS[service["manager"]](service).status()


def restart(service: dict[str, Any]) -> dict[str, Any]:
    """Gives the status afterwards."""
    manager = _MANAGERS[service["manager"]](service)
    try:
        before = manager.status()
    except HostError as error:
        raise UntouchedError(str(error)) from None
    manager.restart(before)
    return manager.status()


class _UnixHttp(HTTPConnection):
    def __init__(self, path: str, seconds: float) -> None:
        super().__init__("localhost")
        self.path, self.seconds = path, seconds

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.seconds)
        self.sock.connect(self.path)


class _Manager:
    def __init__(self, service: dict[str, Any]) -> None:
        self.service, self.name = service, service["name"]

    def status(self) -> dict[str, Any]:
        raise NotImplementedError

    def restart(self, before: dict[str, Any]) -> None:
        raise NotImplementedError

    def request(self, method: str, path: str, seconds: float, body: bytes = b"") -> bytes:
        """Sent once: the standard XML-RPC transport would repeat it on a dropped connection."""
        server = _UnixHttp(self.service["socket"], seconds)
        try:
            server.request(method, path, body)
            response = server.getresponse()
            content = response.read()
        except (OSError, HTTPException) as error:
            raise HostError(f"No answer from {self.service['socket']}: {error}") from None
        if response.status >= 300:
            cause = content[:300].decode(errors="replace").strip()
            raise HostError(f"{self.service['manager']} answered {response.status}: {cause}")
        return content


class _Supervisor(_Manager):
    def status(self) -> dict[str, Any]:
        info = self._call("getProcessInfo", _READ_SECONDS)
        return {
            "state": info["statename"].lower(),
            "running": info["statename"] == "RUNNING",
            "pid": info["pid"],
            # The time has only whole seconds, so the process id tells two quick starts apart.
            "run": f"{info['start']}/{info['pid']}" if info["pid"] else "",
            "started": info["start"],
            "detail": info["spawnerr"] or info["description"],
        }

    def restart(self, before: dict[str, Any]) -> None:
        if before["state"] in ("running", "starting", "backoff"):
            self._call("stopProcess", RESTART_SECONDS, harmless="NOT_RUNNING")
        self._call("startProcess", RESTART_SECONDS, harmless="ALREADY_STARTED")

    def _call(self, method: str, seconds: float, harmless: str = "") -> Any:
        call = xmlrpc.client.dumps((self.name,), f"supervisor.{method}").encode()
        try:
            return xmlrpc.client.loads(self.request("POST", "/RPC2", seconds, call).decode())[0][0]
        except xmlrpc.client.Fault as fault:
            if fault.faultString.partition(":")[0] != harmless:
                raise HostError(f"supervisor answered {fault.faultString}") from None


class _Docker(_Manager):
    def status(self) -> dict[str, Any]:
        found = json.loads(self.request("GET", f"/containers/{self.name}/json", _READ_SECONDS))
        state = found["State"]
        health = (state.get("Health") or {}).get("Status", "healthy")
        up = state["Status"] == "running"
        detail = f"exit code {state['ExitCode']}, {found['RestartCount']} restarts"
        return {
            "state": health if up and health != "healthy" else state["Status"],
            "running": up and health == "healthy",
            "pid": state["Pid"],
            "run": state["StartedAt"] if up else "",
            "started": state["StartedAt"],
            "detail": detail + (", killed for lack of memory" if state["OOMKilled"] else ""),
        }

    def restart(self, before: dict[str, Any]) -> None:
        self.request("POST", f"/containers/{self.name}/restart", RESTART_SECONDS)


class _Systemd(_Manager):
    def status(self) -> dict[str, Any]:
        wanted = (
            "LoadState,ActiveState,SubState,MainPID,InvocationID,Result,NRestarts,"
            "InactiveExitTimestampMonotonic"
        )
        argv = ["systemctl", "show", f"--property={wanted}", "--", self.name]
        lines = self._run(argv, _READ_SECONDS).splitlines()
        unit = dict(line.split("=", 1) for line in lines if "=" in line)
        if unit.get("LoadState") != "loaded":
            raise HostError(f"The unit {self.name} is {unit.get('LoadState', 'unknown')}.")
        active = unit["ActiveState"] == "active"
        return {
            "state": unit["SubState"] if active else unit["ActiveState"],
            "running": active,
            "pid": int(unit.get("MainPID", 0)),
            "run": unit.get("InvocationID", "") if active else "",
            "started": unit["InactiveExitTimestampMonotonic"],
            "detail": f"result {unit.get('Result')}, {unit.get('NRestarts', 0)} restarts",
        }

    def restart(self, before: dict[str, Any]) -> None:
        sudo = ["sudo", "-n"] if self.service["sudo"] else []
        argv = [*sudo, "systemctl", "--no-ask-password", "restart", "--", self.name]
        self._run(argv, RESTART_SECONDS)

    def _run(self, argv: list[str], seconds: float) -> str:
        ran = run_program(argv, seconds)
        if ran["code"]:
            raise HostError(f"systemctl failed: {ran['output'][-300:].strip()}")
        return ran["output"]


_MANAGERS = {"supervisor": _Supervisor, "systemd": _Systemd, "docker": _Docker}
