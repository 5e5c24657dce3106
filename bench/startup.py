"""Times a first and a second `aiops up`, and weighs it while it is idle: python bench/startup.py"""

import os
import subprocess
import sys
import tempfile
import time

import psutil

from aiops.local.ports import free_ports

IDLE_SECONDS = 20


def start_and_weigh(label: str, folder: str) -> None:
    outside = {"DATABASE_URL", "REDIS_URL"}
    variables = {name: value for name, value in os.environ.items() if name not in outside}
    argv = [sys.executable, "-m", "aiops", "up", "--port", str(free_ports(1)[0])]
    started = time.monotonic()
    with subprocess.Popen(
        argv, env=variables | {"AIOPS_DATA_DIR": folder}, stdout=subprocess.PIPE, text=True
    ) as up:
        if not any("is ready" in line for line in up.stdout or []):
            sys.exit("aiops up did not start.")
        print(f"{label}: ready in {time.monotonic() - started:.1f} s")
        try:
            time.sleep(IDLE_SECONDS)
            root = psutil.Process(up.pid)
            weigh([root, *root.children(recursive=True)])
        finally:
            started = time.monotonic()
            up.terminate()
    print(f"  stopped in {time.monotonic() - started:.1f} s")


def weigh(processes: list[psutil.Process]) -> None:
    """By proportional set size, which divides a shared page among the processes that have it."""
    sizes = [process.memory_full_info().pss / 1e6 for process in processes if process.is_running()]
    cpu = sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())
    print(f"  {len(sizes)} processes: {sum(sizes):.0f} MB, the largest {max(sizes):.0f} MB")
    print(f"  {cpu:.1f} s of CPU since the start")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data:
        start_and_weigh("First start", data)
        start_and_weigh("Second start", data)
