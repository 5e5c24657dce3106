"""Reads, restarts and reloads a service under supervisor, systemd or Docker.

A status has `state`, `running`, `pid`, `detail`, and `run`, which differs for each start.
Its `ending` says how the last run ended: its `kind` is empty while the service runs or starts.
"""

from __future__ import annotations

import calendar
import json
import re
import socket
import time
import xmlrpc.client
from http.client import HTTPConnection, HTTPException
from typing import Any

from aiops.integrations.hosts.onhost.common import (
    HostError,
    StartRefusedError,
    UntouchedError,
    run_program,
)

RESTART_SECONDS = 100
TEST_SECONDS = 20
_READ_SECONDS = 10
_TEST_BYTES = 16_000
# A unit that ends sooner has not started, as with supervisor's default.
_START_SECONDS = 1
# One that was restarted and ends sooner is in a crash loop.
_LOOP_SECONDS = 30
_UNIT_PROPERTIES = (
    "LoadState,ActiveState,SubState,MainPID,InvocationID,Result,NRestarts,ExecMainCode,"
    "ExecMainStatus,ExecMainStartTimestampMonotonic,ExecMainExitTimestampMonotonic,"
    "InactiveExitTimestampMonotonic,InactiveEnterTimestampMonotonic"
)
# What systemctl says of a job that has ended, or never began. After a lost bus, it may still run.
_SYSTEMD_REFUSES = re.compile(
    r"(?m)[Jj]ob for \S+ failed|Access denied|authentication required|^sudo: "
    r"|Unit \S+ (not found|is masked|has a bad)|not applicable|may be requested by dependency"
)
_SUPERVISOR_ENDINGS = {
    "STOPPED": "stopped",
    "EXITED": "exited",
    "BACKOFF": "start fails",
    "FATAL": "start fails",
}
# CLD_KILLED and CLD_DUMPED.
_ENDED_BY_SIGNAL = ("2", "3")
# What a container exits with when it is asked to stop.
_ASKED_TO_STOP = (0, 143)


class _RefusedError(HostError):
    """The manager answered, and said no."""


def status(service: dict[str, Any]) -> dict[str, Any]:
    return _MANAGERS[service["manager"]](service).status()


def service_names(manager: dict[str, Any]) -> list[str]:
    """Of systemd, only the units that run or have failed."""
    return _MANAGERS[manager["manager"]]({**manager, "name": ""}).names()


def restart(service: dict[str, Any]) -> dict[str, Any]:
    """Gives the status afterwards."""
    manager = _MANAGERS[service["manager"]](service)
    try:
        before = manager.status()
    except HostError as error:
        raise UntouchedError(str(error)) from None
    try:
        manager.restart(before)
    except _RefusedError as error:
        raise StartRefusedError(str(error)) from None
    return manager.status()


def reload(service: dict[str, Any]) -> dict[str, Any]:
    """Gives the status afterwards."""
    manager = _MANAGERS[service["manager"]](service)
    try:
        if not (before := manager.status())["pid"]:
            raise HostError(f"{manager.name} is {before['state']}, so it cannot reload.")
    except HostError as error:
        raise UntouchedError(str(error)) from None
    try:
        manager.reload(service["reload_signal"])
    except _RefusedError as error:
        raise UntouchedError(str(error)) from None
    return manager.status()


def config_test(argv: list[str]) -> dict[str, Any]:
    """Gives whether the registered test `passes`, and the end of its `output`."""
    ran = run_program(argv, TEST_SECONDS, _TEST_BYTES)
    # These say nothing of the configuration.
    if ran["code"] < 0:
        raise HostError(f"{argv[0]} was ended by signal {-ran['code']}.")
    if ran["code"] and ran["output"].startswith("sudo: "):
        raise HostError(ran["output"].strip())
    return {"passes": ran["code"] == 0, "output": ran["output"]}


def _ending(kind: str, code: int | None, **more: Any) -> dict[str, Any]:
    """A negative `code` stands for a signal."""
    return {"kind": kind, "code": code, "at": None, "began": None, "oom": False, **more}


def _finished(state: dict[str, Any]) -> float | None:
    """A container that never ran has the year 1, and so has been stopped for as long as can be."""
    at = state.get("FinishedAt")
    return max(calendar.timegm(time.strptime(at[:19], "%Y-%m-%dT%H:%M:%S")), 1) if at else None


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

    def names(self) -> list[str]:
        raise NotImplementedError

    def status(self) -> dict[str, Any]:
        raise NotImplementedError

    def restart(self, before: dict[str, Any]) -> None:
        raise NotImplementedError

    def reload(self, signal: str | None) -> None:
        raise NotImplementedError

    def see_it_stay_up(self) -> None:
        """systemd and Docker call a program started once it is forked, even if it cannot run."""
        first = self.status()
        time.sleep(_START_SECONDS)
        then = self.status()
        # A crash loop runs between its crashes, so only the same run counts. A job may be done.
        if (
            not (then["run"] and then["run"] == first["run"])
            and then["ending"]["kind"] != "stopped"
        ):
            raise _RefusedError("it ended as soon as it was started")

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
            # A proxy before the socket may have passed the request on.
            kind = HostError if response.status > 500 else _RefusedError
            raise kind(f"{self.service['manager']} answered {response.status}: {cause}")
        return content


class _Supervisor(_Manager):
    def names(self) -> list[str]:
        call = xmlrpc.client.dumps((), "supervisor.getAllProcessInfo").encode()
        found: Any = xmlrpc.client.loads(
            self.request("POST", "/RPC2", _READ_SECONDS, call).decode()
        )
        pairs = ((it["group"], it["name"]) for it in found[0][0])
        return [name if group == name else f"{group}:{name}" for group, name in pairs]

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
            "outputs": sorted({info["stdout_logfile"], info["stderr_logfile"]} - {""}),
            # One that never ran has been stopped for as long as can be.
            "ending": _ending(
                _SUPERVISOR_ENDINGS.get(info["statename"], ""),
                info["exitstatus"] if info["statename"] == "EXITED" else None,
                at=info["stop"] or info["start"] or 1,
                began=info["start"] or None,
            ),
        }

    def restart(self, before: dict[str, Any]) -> None:
        if before["state"] in ("running", "starting", "backoff"):
            self._call("stopProcess", RESTART_SECONDS, harmless="NOT_RUNNING")
        self._call("startProcess", RESTART_SECONDS, harmless="ALREADY_STARTED")

    def reload(self, signal: str | None) -> None:
        self._call("signalProcess", _READ_SECONDS, signal)

    def _call(self, method: str, seconds: float, *args: Any, harmless: str = "") -> Any:
        call = xmlrpc.client.dumps((self.name, *args), f"supervisor.{method}").encode()
        try:
            return xmlrpc.client.loads(self.request("POST", "/RPC2", seconds, call).decode())[0][0]
        except xmlrpc.client.Fault as fault:
            if fault.faultString.partition(":")[0] != harmless:
                raise _RefusedError(f"supervisor answered {fault.faultString}") from None


class _Docker(_Manager):
    def names(self) -> list[str]:
        found = json.loads(self.request("GET", "/containers/json", _READ_SECONDS))
        # A linked container has a longer name too.
        return [min(it["Names"], key=len).lstrip("/") for it in found if it["Names"]]

    def status(self) -> dict[str, Any]:
        found = json.loads(self.request("GET", f"/containers/{self.name}/json", _READ_SECONDS))
        state = found["State"]
        health = (state.get("Health") or {}).get("Status", "healthy")
        up = state["Status"] == "running"
        detail = f"exit code {state['ExitCode']}, {found['RestartCount']} restarts"
        asked = state["ExitCode"] in _ASKED_TO_STOP
        ended = {"running": "", "paused": "", "restarting": "start fails"}.get(
            state["Status"], "stopped" if asked else "exited"
        )
        return {
            "state": health if up and health != "healthy" else state["Status"],
            "running": up and health == "healthy",
            "pid": state["Pid"],
            "run": state["StartedAt"] if up else "",
            "started": state["StartedAt"],
            "detail": detail + (", killed for lack of memory" if state["OOMKilled"] else ""),
            "ending": _ending(
                ended, state["ExitCode"], oom=state["OOMKilled"], at=_finished(state)
            ),
        }

    def restart(self, before: dict[str, Any]) -> None:
        self.request("POST", f"/containers/{self.name}/restart", RESTART_SECONDS)
        self.see_it_stay_up()

    def reload(self, signal: str | None) -> None:
        self.request("POST", f"/containers/{self.name}/kill?signal={signal}", _READ_SECONDS)


class _Systemd(_Manager):
    def names(self) -> list[str]:
        argv = ["systemctl", "list-units", "--type=service", "--state=running,failed", "--plain"]
        lines = self._run([*argv, "--no-legend", "--full"], _READ_SECONDS).splitlines()
        return [line.split()[0] for line in lines if line.strip()]

    def status(self) -> dict[str, Any]:
        argv = ["systemctl", "show", f"--property={_UNIT_PROPERTIES}", "--", self.name]
        lines = self._run(argv, _READ_SECONDS).splitlines()
        unit = dict(line.split("=", 1) for line in lines if "=" in line)
        if unit.get("LoadState") != "loaded":
            raise HostError(f"The unit {self.name} is {unit.get('LoadState', 'unknown')}.")
        active, result = unit["ActiveState"] in ("active", "reloading"), unit.get("Result")
        # Before version 232, a run has no id.
        run = unit.get("InvocationID") or unit.get("ExecMainStartTimestampMonotonic", "")
        code = int(unit.get("ExecMainStatus", 0))
        how = f"exit status {code}" if result == "exit-code" and code else f"result {result}"
        return {
            "state": unit["SubState"] if active else unit["ActiveState"],
            "running": active,
            "pid": int(unit.get("MainPID", 0)),
            "run": run if active else "",
            "started": unit["InactiveExitTimestampMonotonic"],
            "detail": f"{how}, {unit.get('NRestarts', 0)} restarts",
            "ending": _ending(
                _unit_ending(unit),
                -code if unit.get("ExecMainCode") in _ENDED_BY_SIGNAL else code,
                at=_unit_time(unit, "InactiveEnter"),
                began=_unit_time(unit, "ExecMainStart"),
                oom=result == "oom-kill",
            ),
        }

    def restart(self, before: dict[str, Any]) -> None:
        self._change("restart")
        self.see_it_stay_up()

    def reload(self, signal: str | None) -> None:
        self._change(*(["kill", "--kill-who=main", f"--signal={signal}"] if signal else ["reload"]))

    def _change(self, *command: str) -> None:
        sudo = ["sudo", "-n"] if self.service["sudo"] else []
        argv = [*sudo, "systemctl", "--no-ask-password", *command, "--", self.name]
        self._run(argv, RESTART_SECONDS)

    def _run(self, argv: list[str], seconds: float) -> str:
        ran = run_program(argv, seconds)
        if ran["code"]:
            kind = _RefusedError if _SYSTEMD_REFUSES.search(ran["output"]) else HostError
            raise kind(f"systemctl failed: {ran['output'][-300:].strip()}")
        return ran["output"]


def _unit_time(unit: dict[str, str], event: str) -> float | None:
    since_boot = int(unit.get(f"{event}TimestampMonotonic", 0)) / 1e6
    return time.time() - time.monotonic() + since_boot if since_boot else None


def _unit_ending(unit: dict[str, str]) -> str:
    """systemd reports the last run's result even when it has given up on a crash loop."""
    if unit["ActiveState"] != "failed" and unit.get("SubState") != "auto-restart":
        return "stopped" if unit["ActiveState"] == "inactive" else ""
    # The main process never ran if a step before it failed.
    if unit.get("Result") == "start-limit-hit" or unit.get("ExecMainCode") == "0":
        return "start fails"
    began, ended = _unit_time(unit, "ExecMainStart"), _unit_time(unit, "ExecMainExit")
    if not (began and ended):
        return "exited"
    looping = unit.get("NRestarts", "0") != "0" and ended - began < _LOOP_SECONDS
    at_once = unit.get("Result") == "exit-code" and ended - began < _START_SECONDS
    return "start fails" if looping or at_once else "exited"


_MANAGERS = {"supervisor": _Supervisor, "systemd": _Systemd, "docker": _Docker}
