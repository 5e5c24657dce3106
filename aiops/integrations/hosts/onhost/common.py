from __future__ import annotations

import os
import signal
import stat
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

_CHUNK = 65536


class HostError(Exception):
    """The message is for the user."""


class UntouchedError(HostError):
    """The call stopped before it changed anything."""


class StartRefusedError(HostError):
    """The process manager says that the service did not start. It may have been stopped first."""


def run_program(
    argv: list[str], seconds: float, max_bytes: int = 1 << 20, *, keep_start: bool = False
) -> dict[str, Any]:
    """Run `argv` with no shell and no input. Gives its exit `code` and one end of its `output`."""
    # Most calls run no program, and each on a write connection has a new Python.
    import selectors
    import subprocess

    try:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise UntouchedError(f"Cannot start {argv[0]}: {error.strerror}") from None
    assert process.stdout
    kept = slice(max_bytes) if keep_start else slice(-max_bytes, None)
    output, deadline = b"", time.monotonic() + seconds
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while time.monotonic() < deadline:
            # Not "until the pipe closes": a daemon that the program started may keep it open.
            ended = process.poll() is not None
            chunk = os.read(process.stdout.fileno(), _CHUNK) if selector.select(0.05) else None
            if chunk:
                output = (output + chunk)[kept]
            elif ended:
                return {"code": process.returncode, "output": output.decode(errors="replace")}
            elif chunk is not None:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(0.05)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    raise HostError(f"{argv[0]} did not end within {seconds:g} s.")


def open_files() -> tuple[list[tuple[int, str, os.stat_result]], int]:
    """The process, descriptor and status of each regular file that is open on this Linux machine.

    And how many processes this user cannot look into.
    """
    found, hidden = [], 0
    for pid in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        try:
            descriptors = list(os.scandir(f"/proc/{pid}/fd"))
        except OSError as error:
            hidden += isinstance(error, PermissionError)
            continue
        for descriptor in descriptors:
            with suppress(OSError):
                if stat.S_ISREG((status := descriptor.stat()).st_mode):
                    found.append((int(pid), descriptor.path, status))
    return found, hidden


def text_of(path: Path) -> str:
    """Empty if it cannot be read: a process or a cgroup may be gone at any time."""
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def encoded_path(parts: Any) -> str:
    """A name may hold any bytes. As hex it passes unchanged through JSON and the database."""
    return os.fsencode("/".join(parts)).hex()
