"""Keeps servers in the foreground until Ctrl-C or SIGTERM."""

import signal
import sys
import time
from contextlib import suppress
from typing import NoReturn

from aiops.local.reserve import Reserve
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
    reserve, told = Reserve(supervisor.run_folder.resolve().parent), list[str]()
    while True:
        if news := reserve.tend() if "postgres" in supervisor.servers else []:
            supervisor.retry_now()
        news += supervisor.watch()
        # The output may go to the disk that is full.
        with suppress(OSError):
            for line in news if news != told else []:
                print(line, file=sys.stderr)
        told = news
        time.sleep(1)
