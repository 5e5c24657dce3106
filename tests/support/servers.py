"""Starts real programs on loopback for a test, and ends them afterwards."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from aiops.local.ports import free_ports


def require_system_test():
    """`./run test --quick` leaves out tests/system, and starts no server or browser."""
    test = os.environ.get("PYTEST_CURRENT_TEST", "")
    # A benchmark is no test.
    allowed = not test or test.startswith(("tests/system/", "tests/release/record"))
    assert allowed, f"{test} starts a server or a browser, so it belongs under tests/system."


def free_port():
    return free_ports(1)[0]


def system_program(*names, package):
    """The path of a program that the tests cannot install themselves."""
    search = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])
    for name in names:
        if path := shutil.which(name, path=search):
            return path
    pytest.skip(f"{names[0]} is not installed (Debian package {package})")


def wait_until(condition, what, seconds=60, pause=0.05):
    """Poll until `condition` gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(argv, log, port=None, **options):
    """Run `argv` in a process group of its own; with `port`, wait until it listens there."""
    require_system_test()
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, argv)), stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        if port:
            wait_until(lambda: listening(port) or process.poll() is not None, f"{argv[0]} to start")
            assert process.poll() is None, log.read_text()[-3000:]
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(20)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
