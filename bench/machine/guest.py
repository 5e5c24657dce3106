"""An emulated machine with no way out, and a shell on its second serial port."""

import json
import shlex
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from aiops.local.ports import free_ports
from bench.machine import image
from bench.real.site import ENDS_WITH_US, installed

DISKS_MB = 64, 16, 16, 96
PATIENCE_SECONDS = 180
# `work NAME [NUMBER...]` runs inside/work.py as $unit, with the properties in $with.
_PRELUDE = """
work() {
  rm -f /run/ready
  systemd-run -q -u $unit $with python3 -IS /opt/work.py "$@" || return
  until [ -e /run/ready ] || systemctl -q is-failed $unit; do sleep 0.5; done
}
rest() { systemctl kill -s KILL $unit; systemctl stop $unit; systemctl reset-failed; }
in_step() { python3 -IS /opt/work.py discipline; }
table() { dmsetup reload data --table "0 131072 $*" && dmsetup resume --nolockfs data; }
in_step
"""


class Guest:
    def __init__(self, line: socket.socket, exporter: str) -> None:
        self.exporter, self._line = exporter, line.makefile("rw", errors="replace")

    def wait_for_boot(self) -> None:
        self._read_until("booted")
        self._send(_PRELUDE)

    def run(self, script: str) -> str:
        """Raises RuntimeError at the first command that fails."""
        return self._send(f"(set -e\n{script}\n) </dev/null")

    def reboot(self) -> None:
        self.run("(sleep 1; /opt/bin/reboot -f) &")
        self.wait_for_boot()

    def inspect(self, connection: object, function: Callable[..., Any], *args: Any) -> Any:
        """Stands in for the product's way to a host, without its time limit."""
        call = f"from {function.__module__} import {function.__name__} as f; import json"
        code = shlex.quote(f"{call}; print(json.dumps(f(*{args!r})))")
        return json.loads(self.run(f"python3 -S -c {code}"))

    def _send(self, script: str) -> str:
        self._line.write(f"{script}\nprintf '\\nended %s\\n' $?\n")
        self._line.flush()
        *output, end = self._read_until("ended ")
        if end.split()[1] != "0":
            raise RuntimeError(f"In the guest, {script} failed: {''.join(output)}")
        return "".join(output)

    def _read_until(self, start: str) -> list[str]:
        lines = []
        for line in self._line:
            lines.append(line)
            if line.startswith(start):
                return lines
        raise RuntimeError("The guest has ended.")


@contextmanager
def booted(packages: Path, folder: Path) -> Iterator[Guest]:
    kernel, initramfs = image.build(packages, folder)
    (ours, theirs), [port] = socket.socketpair(), free_ports(1)
    argv = [
        *(*ENDS_WITH_US, installed("qemu-system-x86_64"), "-nodefaults", "-display", "none"),
        *("-accel", "tcg", "-smp", "1", "-m", "1024", "-kernel", kernel, "-initrd", initramfs),
        *("-append", "console=ttyS0 loglevel=4 mitigations=off cryptomgr.notests aiops.guest"),
        *("-serial", f"file:{folder}/console", "-serial", "chardev:shell"),
        *("-chardev", f"socket,id=shell,fd={theirs.fileno()}"),
        *("-virtfs", "local,path=/usr,mount_tag=usr,security_model=none,readonly=on"),
        *("-nic", f"user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:9100"),
    ]
    for n, size in enumerate(DISKS_MB):
        with (folder / f"disk{n}").open("wb") as disk:
            disk.truncate(size * 2**20)
        argv += ["-drive", f"file={folder}/disk{n},format=raw,if=virtio,cache=unsafe"]
    with ours, subprocess.Popen(argv, pass_fds=[theirs.fileno()]) as emulator:
        theirs.close()
        ours.settimeout(PATIENCE_SECONDS)
        try:
            guest = Guest(ours, f"127.0.0.1:{port}")
            guest.wait_for_boot()
            yield guest
        finally:
            emulator.terminate()
