"""Runs programs under supervisord, which restarts them and rotates their logs."""

import configparser
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from http.client import HTTPException
from pathlib import Path
from typing import Any
from xmlrpc.client import Fault, ServerProxy

from supervisor.xmlrpc import SupervisorTransport

from aiops.core.errors import RefusedError
from aiops.local.launch import PYTHON_MODULE, STOP_SECONDS, Program, end_leftovers, python_path

START_SECONDS = 180
# How often a program may fail while it is waited for, before that is taken as final.
MOST_FAILED_STARTS = 3


@contextmanager
def short_path(folder: Path) -> Iterator[Path]:
    """A way to `folder` that fits a socket's address (about 100 bytes) and needs no quoting."""
    if re.fullmatch(r"[\w./-]{1,70}", str(folder), re.ASCII):
        yield folder
        return
    with tempfile.TemporaryDirectory(prefix="aiops-", dir="/tmp") as holder:
        link = Path(holder, "data")
        link.symlink_to(folder)
        yield link


class Supervisor:
    """Programs start when asked to. `servers` stop last; all others stop together."""

    def __init__(
        self,
        folder: Path,
        programs: Sequence[Program],
        variables: Mapping[str, str],
        servers: Sequence[Program] = (),
    ) -> None:
        self.run_folder = folder / "run"
        self.log_folder = folder / "logs"
        self.socket = self.run_folder / "supervisor.sock"
        self._programs = {program.name: program for program in [*servers, *programs]}
        self.servers = [server.name for server in servers]
        self._variables = {**os.environ, **python_path(), **variables}
        self._started: list[str] = []
        self._pids: dict[str, int] = {}

    def __enter__(self) -> "Supervisor":
        for folder in self.run_folder, self.log_folder:
            folder.mkdir(mode=0o700, exist_ok=True)
        self._open()
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError, HTTPException, Fault):
            self.stop(*(name for name in self._started if name not in self.servers))
        self._daemon.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._daemon.wait(3 * STOP_SECONDS)
        self._clear()
        self._daemon.wait()

    def start(self, *names: str) -> None:
        self._started += [name for name in names if name not in self._started]
        for name in names:
            if self.state(name) in {"STOPPED", "EXITED", "FATAL"}:
                self._call("startProcess", name, False)

    def state(self, name: str) -> str:
        return self._call("getProcessInfo", name)["statename"]

    def wait_for(self, name: str, ready: Callable[[], object]) -> None:
        """Raise, with the end of its log, if program `name` does not get ready."""
        deadline = time.monotonic() + START_SECONDS
        failures = set()
        while not ready():
            about = self._call("getProcessInfo", name)
            if about["statename"] in {"BACKOFF", "EXITED", "FATAL"}:
                failures.add(about["start"])
            most = MOST_FAILED_STARTS if self._programs[name].restart else 1
            if len(failures) >= most or time.monotonic() > deadline:
                raise RefusedError(f"{name} does not start. {self._log_end(name)}")
            time.sleep(0.05)

    def watch(self) -> list[str]:
        """Bring supervisord back if it was killed, and tell what has restarted since last time."""
        if self._daemon.poll() is not None:
            try:
                self._open()
                self.start(*self._started)
            except (OSError, HTTPException, Fault, RefusedError) as error:
                # As on a full disk. The next call tries again.
                self._daemon.kill()
                self._daemon.wait()
                return [f"The supervisor ended, and cannot be started yet: {error}"]
            self._pids.clear()
            return ["The supervisor ended; everything was started again."]
        try:
            pids = {about["name"]: about["pid"] for about in self._call("getAllProcessInfo")}
        except (OSError, HTTPException, Fault):
            return []
        ended = [name for name, pid in self._pids.items() if pid and pids[name] != pid]
        self._pids = pids
        return [f"{name} ended and is started again; see {self.log(name)}" for name in ended]

    def retry_now(self) -> None:
        """supervisord waits a second longer after each failed start."""
        with suppress(OSError, HTTPException, Fault):
            for name in self._started:
                if self.state(name) == "BACKOFF":
                    self._call("stopProcess", name, False)
                    self._call("startProcess", name, False)

    def log(self, name: str) -> Path:
        return self.log_folder.resolve() / f"{name}.log"

    def _log_end(self, name: str) -> str:
        lines = self.log(name).read_text(errors="replace").splitlines()[-15:]
        return "\n".join([f"{self.log(name)} ends with:", *lines])

    def _open(self) -> None:
        self._clear()
        self._write_configuration()
        argv = [*PYTHON_MODULE, "aiops.local.supervisord", "-c", "supervisord.conf"]
        daemon = Program("supervisord", argv, str(self.run_folder))
        with self.log("supervisord").open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches only us, and we choose the order.
            self._daemon = subprocess.Popen(
                daemon.launcher(self.run_folder),
                env=self._variables,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        while True:
            with suppress(OSError, HTTPException):
                self._call("getState")
                return
            if self._daemon.poll() is not None:
                raise RefusedError(f"supervisord does not start. {self._log_end('supervisord')}")
            time.sleep(0.05)

    def _clear(self) -> None:
        # supervisord goes first, or it would start the others again.
        for name in "supervisord", *reversed(self._programs):
            end_leftovers(self.run_folder / f"{name}.process", grace=STOP_SECONDS)

    def stop(self, *names: str) -> None:
        # On its own supervisord stops one program after the other, a second or more for each.
        for name in names:
            with suppress(Fault):
                self._call("stopProcess", name, False)
        while any(self.state(name) == "STOPPING" for name in names):
            time.sleep(0.05)

    def _call(self, method: str, *arguments: object) -> Any:
        transport = SupervisorTransport(serverurl=f"unix://{self.socket}")
        with ServerProxy("http://localhost", transport) as proxy:
            return getattr(proxy.supervisor, method)(*arguments)

    def _write_configuration(self) -> None:
        sections: dict[str, dict[str, object]] = {
            "supervisord": {
                "nodaemon": True,
                "silent": True,
                "logfile": self.log_folder / "supervisord.log",
                "logfile_maxbytes": "10MB",
                "logfile_backups": 1,
                "childlogdir": self.log_folder,
                "user": os.getuid(),
            },
            "unix_http_server": {"file": self.socket},
            "supervisorctl": {"serverurl": f"unix://{self.socket}"},
            "rpcinterface:supervisor": {
                "supervisor.rpcinterface_factory": "supervisor.rpcinterface:make_main_rpcinterface"
            },
        }
        if os.getuid():
            del sections["supervisord"]["user"]
        for name, program in self._programs.items():
            sections[f"program:{name}"] = {
                "command": shlex.join(program.launcher(self.run_folder)).replace("%", "%%"),
                "autostart": False,
                "autorestart": program.restart,
                "startretries": 1_000_000 if program.restart else 0,
                "stopsignal": signal.Signals(program.stop_signal).name.removeprefix("SIG"),
                "stopwaitsecs": program.stop_seconds,
                "killasgroup": True,
                "redirect_stderr": True,
                "stdout_logfile": self.log_folder / f"{name}.log",
                "stdout_logfile_maxbytes": "10MB",
                "stdout_logfile_backups": 3,
            }
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_dict(sections)
        with (self.run_folder / "supervisord.conf").open("w") as file:
            parser.write(file)
