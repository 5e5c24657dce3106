"""Runs the `aiops` command as a user would, on a data folder of its own."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx2
import psutil

from aiops.local.launch import python_path
from tests.support.servers import free_port, require_system_test, wait_until

PATIENCE = 400


class Installation:
    def __init__(self, folder, **variables):
        self.folder = folder
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not re.match("DATABASE_URL|REDIS_URL|DJANGO_|AIOPS_(?!CACHE|CONDA)", name)
        }
        self.variables = inherited | python_path() | {"AIOPS_DATA_DIR": str(folder)} | variables
        self.log = folder.with_suffix(".log")
        self.process = None

    def python(self, *argv, **variables):
        return subprocess.run(
            [sys.executable, *map(str, argv)],
            env=self.variables | variables,
            capture_output=True,
            text=True,
            timeout=3 * PATIENCE,
        )

    def aiops(self, *arguments, **variables):
        return self.python("-m", "aiops", *arguments, **variables)

    def last_line(self, *arguments):
        done = self.aiops(*arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.splitlines()[-1]

    def start(self, command="up"):
        """Return what it printed until it was ready."""
        require_system_test()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "aiops", command, "--port", str(self.port)],
                env=self.variables,
                stdout=log,
                stderr=log,
            )
        wait_until(
            lambda: "is ready" in self.log.read_text() or self.process.poll() is not None,
            "AIOps to start",
            PATIENCE,
        )
        assert self.process.poll() is None, self.log.read_text()
        return self.log.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)

    def processes(self):
        up = psutil.Process(self.process.pid)
        return [up, *up.children(recursive=True)]

    def supervisorctl(self, *arguments):
        configuration = self.folder / "run" / "supervisord.conf"
        return self.python("-m", "supervisor.supervisorctl", "-c", configuration, *arguments).stdout

    def request(self, method, path, token="", **options):
        """None while nothing answers."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with suppress(httpx2.TransportError):
            url = self.url + path
            return httpx2.request(
                method, url, headers=headers, timeout=60, trust_env=False, **options
            )


def kill(processes):
    """As a power cut would: none of them gets to react to the end of another."""
    for number in signal.SIGSTOP, signal.SIGKILL:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)


@contextmanager
def frozen(server):
    assert psutil.Process() in server.parents()
    processes = [server]
    try:
        server.suspend()
        processes += server.children(recursive=True)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False
