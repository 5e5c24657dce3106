"""What misbehaves inside the guest: `work.py NAME [NUMBER...]`. It runs nowhere else."""

import ctypes
import fcntl
import mmap
import os
import random
import resource
import socket
import sys
import threading
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

MB = 2**20
# An address behind eth1, in the guest's own second network namespace.
PEER = "10.7.0.2"
held: list[object] = []


def ready() -> None:
    Path("/run/ready").touch()


def idle() -> None:
    pass


def spin() -> None:
    ready()
    while True:
        pass


def hold(megabytes: int) -> None:
    held.extend(b"x" * MB for _ in range(megabytes))


def leave(megabytes: int) -> None:
    while int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0]) > (
        megabytes * 1024
    ):
        hold(4)


def fill_cgroup(megabytes: int) -> None:
    group = Path("/sys/fs/cgroup" + Path("/proc/self/cgroup").read_text().strip()[3:])
    while int((group / "memory.current").read_text()) < megabytes * MB:
        hold(1)


def burst_once(megabytes: int) -> None:
    if not (mark := Path("/run/burst")).exists():
        mark.touch()
        hold(megabytes)


def outgrow(megabytes: int) -> None:
    ready()
    hold(megabytes)


def lose_worker(megabytes: int) -> None:
    if not os.fork():
        hold(megabytes)
    os.wait()


def thrash(megabytes: int) -> None:
    ready()
    memory = bytearray(megabytes * MB)
    while True:
        memory[random.randrange(len(memory))] = 1


def threads() -> None:
    with suppress(RuntimeError):
        while True:
            threading.Thread(target=time.sleep, args=[600], daemon=True).start()


def write(pause_ms: int) -> None:
    file, block = os.open("/srv/file", os.O_WRONLY | os.O_CREAT | os.O_DIRECT), mmap.mmap(-1, 4096)
    ready()
    while True:
        os.pwrite(file, block, 0)
        time.sleep(pause_ms / 1000)


def lock() -> None:
    first, second = (os.open("/run/lock.file", os.O_WRONLY | os.O_CREAT) for _ in range(2))
    fcntl.flock(first, fcntl.LOCK_EX)
    ready()
    fcntl.flock(second, fcntl.LOCK_EX)


def open_files(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (2 * number, 2 * number))
    held.extend(os.open("/dev/null", os.O_RDONLY) for _ in range(number))


def flows() -> None:
    sender = socket.socket(type=socket.SOCK_DGRAM)
    ready()
    for n in count():
        with suppress(OSError):
            sender.sendto(b"x", (PEER, 1024 + n % 60000))
        time.sleep(0.01)


def tunnel() -> None:
    sender = socket.socket(type=socket.SOCK_DGRAM)
    ready()
    for n in count():
        with suppress(OSError):
            sender.sendto(b"x", (f"10.8.{n % 2}.1", 9))
        time.sleep(0.05)


def never_accept() -> None:
    server = socket.create_server(("127.0.0.1", 8000), backlog=4)
    ready()
    while True:
        with socket.socket() as client:
            client.setblocking(False)
            client.connect_ex(server.getsockname())
            time.sleep(0.1)


def talk() -> None:
    server = socket.create_server(("127.0.0.1", 8001))
    sender = socket.create_connection(server.getsockname())
    sender.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    receiver = server.accept()[0]
    ready()
    while True:
        sender.send(b"x" * 1000)
        with suppress(BlockingIOError):
            receiver.recv(MB, socket.MSG_DONTWAIT)
        time.sleep(0.02)


def discipline(offset_ms: int = 0, times: int = 1) -> None:
    """Tells the kernel what a time daemon would: that it is in step, and by how much it is off."""
    offset, max_error, status, phase_locked = 0x1, 0x4, 0x10, 0x1
    for n in range(times):
        time.sleep(bool(n))
        # struct timex, as words: modes, offset, freq, maxerror, esterror, status.
        timex = (ctypes.c_long * 26)(offset | max_error | status, offset_ms * 1000 + n * 5000)
        timex[5] = phase_locked
        ctypes.CDLL(None).adjtimex(timex)
        ready()
    sys.exit()


def lose_time_server() -> None:
    """The kernel would reach this bound on its error after nine hours with no answer."""
    ctypes.CDLL(None).adjtimex((ctypes.c_long * 26)(0x4, 0, 0, 16_000_000))


if __name__ == "__main__":
    if "aiops.guest" not in Path("/proc/cmdline").read_text():
        sys.exit("This breaks the machine that it runs on, and so runs only in the guest.")
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
    ready()
    time.sleep(3600)
