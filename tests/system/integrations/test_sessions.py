"""The Python that a read connection keeps, here and through a real sshd."""

import os
import signal

import psutil
import pytest

from aiops.connectors.errors import ConnectorError
from aiops.integrations.hosts import sessions
from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import files
from aiops.integrations.hosts.onhost.common import run_program
from tests.support.servers import wait_until

pytestmark = pytest.mark.django_db


@pytest.fixture
def python_of(machine):
    """The process that takes a connection's calls. Each call is its child."""
    grandparent = "print(open(f'/proc/{os.getppid()}/stat').read().rpartition(')')[2].split()[1])"
    argv = [machine.install("who", grandparent)]
    return lambda connection, **how: int(
        on_host(connection, run_program, argv, 20, **how)["output"]
    )


def test_readings_share_a_login_and_steps_and_tests_do_not(machine, python_of):
    kept = python_of(machine.reader)

    others = [python_of(machine.writer), python_of(machine.writer)]
    others.append(python_of(machine.reader, anew=True))

    assert python_of(machine.reader) == kept and len({kept, *others}) == 4
    wait_until(lambda: not any(map(psutil.pid_exists, others)), "the others to end")


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_one_that_has_died_or_hangs_is_replaced(machine, python_of, blow):
    first = python_of(machine.reader)
    os.kill(first, blow)
    try:
        assert python_of(machine.reader) != first
    finally:
        if blow == signal.SIGSTOP and psutil.pid_exists(first):
            os.kill(first, signal.SIGCONT)


def test_it_ends_when_its_time_is_up(machine, python_of, monkeypatch):
    monkeypatch.setattr(sessions, "LIFE_SECONDS", 0.5)
    first = python_of(machine.reader)

    wait_until(lambda: not psutil.pid_exists(first), "it to end")

    assert python_of(machine.reader) != first


def test_a_call_that_is_cut_off_leaves_nothing_for_the_next(machine, python_of):
    kept = python_of(machine.reader)
    slow = [machine.install("slow", "import time; time.sleep(2); print('late')")]

    with pytest.raises(ConnectorError, match="cut off"):
        on_host(machine.reader, run_program, slow, 20, seconds=1)

    assert python_of(machine.reader) == kept


def test_a_reading_of_files_that_fails_leaves_the_session_usable(machine, python_of, tmp_path):
    kept = python_of(machine.reader)

    with pytest.raises(ConnectorError, match="TypeError"):
        on_host(machine.reader, files.usage, None)

    assert on_host(machine.reader, files.usage, str(tmp_path))["free"] > 0
    assert python_of(machine.reader) == kept
