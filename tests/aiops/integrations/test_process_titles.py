import subprocess
import sys

import pytest

from aiops.integrations.hosts.calls import on_host
from aiops.integrations.hosts.onhost import procfs

FORKS = """
import subprocess, sys
lines = [[it.replace("PORT", str(port)) for it in sys.argv[2:]] for port in range(int(sys.argv[1]))]
children = [subprocess.Popen(it, executable="/bin/cat", stdin=subprocess.PIPE) for it in lines]
print(flush=True)
sys.stdin.read()
"""
BACKEND = "postgres: reports orders 10.0.0.5(PORT) SELECT"


@pytest.mark.parametrize(
    ("children", "argv", "title"),
    [
        (12, [BACKEND], ["postgres: reports orders 10.0.0.5 SELECT", 12]),
        (12, ["postgres: a b ::1(PORT) idle (aborted)"], ["postgres: a b ::1 idle (aborted)", 12]),
        (3, [BACKEND], None),
        (12, ["worker: one", "-", "hunter2"], None),
        (12, ["worker --password hunter2"], None),
        (12, ["worker: run -p hunter2"], None),
        (12, ["gunicorn: worker [app:create('hunter2')]"], None),
    ],
)
def test_a_title_that_most_children_share_is_read_and_arguments_are_not(
    local_machine, children, argv, title
):
    command = [sys.executable, "-c", FORKS, str(children), *argv]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        server.stdout.readline()

        found = on_host(local_machine.reader, procfs.read_tree, server.pid)

    assert (found["title"], found["pid"]) == (title, server.pid)
