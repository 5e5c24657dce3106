"""The machine that the worker runs on, as the worker's own user."""

import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aiops.connectors.machines import PYTHON_OPTIONS, Streams
from aiops.connectors.models import Connection


@contextmanager
def start_python(connection: Connection) -> Iterator[Streams]:
    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, *PYTHON_OPTIONS],
            stdin=theirs.fileno(),
            stdout=theirs.fileno(),
            stderr=theirs.fileno(),
            cwd="/",
            # The worker's own variables hold its keys.
            env={name: os.environ[name] for name in ("HOME", "LANG") if name in os.environ},
        )
    with process, ours:
        try:
            yield Streams(ours.sendall, ours.recv, ours.fileno())
        finally:
            process.kill()
