"""Real programs under a real supervisor, at the limits of real cgroups of version 1."""

import os
import re
import sys
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.alerts import fire, triage_settings
from tests.support.hosts import supervising
from tests.support.jobs import run_jobs
from tests.support.probing import make_target
from tests.support.servers import wait_until

MB = 2**20
JOINS = """
import os, sys, threading, time
from pathlib import Path
again = Path("started").exists()
Path("started").touch()
Path(sys.argv[1], "cgroup.procs").write_text(str(os.getpid()))
def ready(): Path("ready").touch()
"""
HOLDS_MEMORY = """
held = []
while int(Path(sys.argv[1], "memory.usage_in_bytes").read_text()) < 98 * 2**20:
    held.append(b"x" * 2**18)
"""
STARTS_THREADS = """
try:
    while True: threading.Thread(target=time.sleep, args=[600], daemon=True).start()
except RuntimeError: pass
"""


@contextmanager
def cgroup(controller, file, limit):
    """A child of the one that the tests run in, so that it loosens no limit."""
    memberships = Path("/proc/self/cgroup").read_text()
    own = re.search(rf"(?m)^\d+:(?:\w+,)*{controller}(?:,\w+)*:/(.*)", memberships)
    if not own or not os.access(parent := Path("/sys/fs/cgroup", controller, own[1]), os.W_OK):
        pytest.skip("needs the right to make cgroups of version 1")
    (group := parent / f"aiops-test-{os.getpid()}").mkdir()

    def removed():
        with suppress(OSError):
            group.rmdir()
        return not group.exists()

    try:
        (group / file).write_text(str(limit))
        if controller == "memory":
            (group / "memory.swappiness").write_text("0")
        yield group
    finally:
        wait_until(removed, "the cgroup to empty")


@pytest.fixture
def diagnose(local_machine, socket_folder, source):
    def run(limit, code, alert):
        group = stack.enter_context(cgroup(*limit))
        (socket_folder / "cart.py").write_text(f"{JOINS}{code}\nready()\ntime.sleep(600)\n")
        program = (
            f"[program:cart]\ncommand={sys.executable} -IS cart.py {group}\n"
            f"directory={socket_folder}\nautorestart=true\nstartsecs=0\n"
        )
        os.utime(socket_folder / "cart.py", (0, 0))
        socket = stack.enter_context(supervising(socket_folder, program))
        wait_until((socket_folder / "ready").exists, "the program to reach its limit")
        config = {"manager": "supervisor", "name": "cart", "socket": socket}
        make_target("cart", "process", local_machine.reader, config=config, service="cart")
        incident = fire(source, alertname=alert, service="cart").incident
        run_jobs()
        return incident.diagnoses.latest()

    triage_settings(group_wait=timedelta(0))
    with ExitStack() as stack:
        yield run


def test_a_program_at_its_memory_limit(diagnose):
    found = diagnose(("memory", "memory.limit_in_bytes", 100 * MB), HOLDS_MEMORY, "HighMemory")

    assert found.failure_mode == "memory limit reached", found.summary
    assert "of its memory limit of 100 MB" in found.summary


def test_a_program_that_was_killed_at_its_limit_and_started_again(diagnose):
    code = "if not again: b'x' * 2**26"

    found = diagnose(("memory", "memory.limit_in_bytes", 20 * MB), code, "HighErrorRate")

    assert found.failure_mode == "cgroup out of memory", found.summary
    assert "at its limit of 20 MB (OOM kills so far: 1)" in found.summary


def test_a_program_at_its_limit_of_tasks(diagnose):
    found = diagnose(("pids", "pids.max", 8), STARTS_THREADS, "HighErrorRate")

    assert found.failure_mode == "cannot start threads", found.summary
    assert "its limit of 8 threads and processes" in found.summary


def test_a_program_that_its_cpu_quota_holds_back(diagnose):
    code = "ready()\nwhile True: pass"

    found = diagnose(("cpu", "cpu.cfs_quota_us", 1000), code, "HighCpuThrottling")

    assert found.failure_mode == "CPU throttled", found.summary
