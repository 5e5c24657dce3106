"""A real `systemd --user` and its journal, which stand where the machine's own would.

They have a /run and a cgroup of their own, so they neither see nor touch the machine's services.
"""

import os
import subprocess
import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from tests.support.servers import running, system_program, wait_until

_START = """
mount -t tmpfs none /run
mount -t tmpfs none /var/log
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/systemd/journald.conf.d /run/user
printf '[Journal]\nReadKMsg=no\nAudit=no\nRateLimitBurst=0\n' > /run/systemd/journald.conf.d/a.conf
systemd-id128 new > /run/machine-id
mount --bind /run/machine-id /etc/machine-id
/lib/systemd/systemd-journald &
until [ -S /run/systemd/journal/stdout ]; do sleep 0.05; done
ln -s /run/user/systemd/private /run/systemd/private
XDG_RUNTIME_DIR=/run/user exec /lib/systemd/systemd --user
"""


@dataclass
class Systemd:
    pid: int
    folder: Path

    def command(self, program):
        nsenter = system_program("nsenter", package="util-linux")
        return [nsenter, f"--target={self.pid}", "--mount", "--cgroup", f"/usr/bin/{program}"]

    def ctl(self, *words):
        argv = [*self.command("systemctl"), *words]
        return subprocess.run(argv, capture_output=True, text=True).stdout.strip()

    def add(self, script, *settings):
        """The name of a new unit that runs the shell `script`."""
        name = f"cart-{uuid.uuid4().hex[:8]}.service"
        (self.folder / f"{name}.sh").write_text(script)
        lines = ["[Service]", f"ExecStart=/bin/sh {self.folder}/{name}.sh", *settings]
        (self.folder / name).write_text("\n".join(lines) + "\n")
        self.ctl("daemon-reload")
        return name

    def wait(self, unit, state):
        wait_until(lambda: self.ctl("show", "--value", "-pSubState", unit) == state, state)

    def serve(self, machine):
        for program in "systemctl", "journalctl":
            argv = self.command(program)
            machine.install(program, f"os.execv({argv[0]!r}, {argv!r} + sys.argv[1:])")


@contextmanager
def real_systemd(folder):
    system_program("systemctl", package="systemd")
    roots = [it.mountpoint for it in psutil.disk_partitions(all=True) if it.fstype == "cgroup2"]
    if os.geteuid() or not roots:
        pytest.skip("a systemd of the test's own takes root and cgroup v2")
    own = Path("/proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
    (group := Path(roots[0], own, f"test-{uuid.uuid4().hex[:8]}")).mkdir()
    (folder / "default.target").write_text("[Unit]\n")
    enter = f'echo $$ > {group}/cgroup.procs; exec unshare --mount --cgroup sh -ec "$0"'
    environment = {"PATH": "/usr/bin:/bin", "HOME": folder, "SYSTEMD_UNIT_PATH": f"{folder}:"}
    try:
        with running(["sh", "-ec", enter, _START], folder / "log", env=environment) as manager:
            socket = Path(f"/proc/{manager.pid}/root/run/user/systemd/private")
            wait_until(lambda: socket.exists() or manager.poll() is not None, "systemd")
            assert manager.poll() is None, (folder / "log").read_text()
            yield Systemd(manager.pid, folder)
    finally:
        (group / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (group / "cgroup.events").read_text(), "units to end")
        for path, _, _ in os.walk(group, topdown=False):
            with suppress(FileNotFoundError):
                Path(path).rmdir()
