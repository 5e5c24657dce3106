"""Keeps servers in the foreground until Ctrl-C or SIGTERM."""

import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

from aiops.local.supervisor import Supervisor

_STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def exit_on_signal(status: int) -> None:
    """From now on a signal runs every pending clean-up, and exits with `status`."""

    def stop(*_: object) -> NoReturn:
        # A second signal must not cut the clean-up short.
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        with suppress(OSError, RuntimeError):
            print("Stopping ...", file=sys.stderr)
        sys.exit(status)

    for number in _STOP_SIGNALS:
        # Under nohup a closed terminal is no reason to stop.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def keep_watch(supervisor: Supervisor) -> NoReturn:
    while True:
        for news in supervisor.watch():
            print(news, file=sys.stderr)
        time.sleep(1)
