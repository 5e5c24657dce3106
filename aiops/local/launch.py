"""Becomes a program, after clearing away what a killed earlier run of it left behind.

Run as `python -m aiops.local.launch FILE`, where the file holds a `Program`.
"""

import ctypes
import json
import os
import signal
import sys
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import psutil

PYTHON_MODULE = [sys.executable, "-P", "-m"]
STOP_SECONDS = 10
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Program:
    name: str
    argv: list[str]
    folder: str
    stop_signal: int = signal.SIGTERM
    # The user and group that root hands the program to.
    account: tuple[int, int] | None = None
    restart: bool = True
    # How long it may take to stop before it is killed.
    stop_seconds: int = STOP_SECONDS

    def launcher(self, run_folder: Path) -> list[str]:
        """The command that starts it, which has to lead a process group of its own."""
        path = run_folder / f"{self.name}.program"
        path.write_text(json.dumps(asdict(self)))
        return [*PYTHON_MODULE, "aiops.local.launch", str(path)]


def python_path() -> dict[str, str]:
    """What lets a child in any folder import this copy of the code, installed or not."""
    paths = [str(Path(__file__).resolve().parents[2]), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def end_leftovers(record: Path, grace: float) -> None:
    """End the process group that `record` names, unless its ids have passed to a stranger."""
    try:
        leader, session, started, stop_signal = json.loads(record.read_text())
    except (OSError, ValueError):
        return
    with suppress(psutil.NoSuchProcess):
        if abs(psutil.Process(leader).create_time() - started) > 1:
            return
    for number, seconds in (stop_signal, grace), (signal.SIGKILL, 10):
        for process in _members(leader, session):
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        deadline = time.monotonic() + seconds
        while _members(leader, session) and time.monotonic() < deadline:
            time.sleep(0.05)
    record.unlink(missing_ok=True)


def _members(group: int, session: int) -> list[psutil.Process]:
    members = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if (os.getpgid(pid), os.getsid(pid)) == (group, session):
                process = psutil.Process(pid)
                if process.status() != psutil.STATUS_ZOMBIE:
                    members.append(process)
    return members


def _become(path: Path) -> None:
    program = Program(**json.loads(path.read_text()))
    record = path.with_suffix(".process")
    end_leftovers(record, grace=2)
    started = psutil.Process().create_time()
    # On a full disk the web server must still start, to say so.
    with suppress(OSError):
        record.write_text(json.dumps([os.getpid(), os.getsid(0), started, program.stop_signal]))

    # The folder is entered first: the account may have no right to the folders above it.
    os.chdir(program.folder)
    if program.account:
        user, group = program.account
        os.setgroups([])
        os.setgid(group)
        os.setuid(user)
    # A shell starts background jobs with SIGINT ignored, and a program would inherit that.
    signal.signal(program.stop_signal, signal.SIG_DFL)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, program.stop_signal)
    os.execv(program.argv[0], program.argv)


if __name__ == "__main__":
    _become(Path(sys.argv[1]))
