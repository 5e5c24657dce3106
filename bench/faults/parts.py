"""Processes that can be killed, paused and started again. Only our descendants are signalled."""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from aiops.local.launch import python_path

_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload(["bench.faults.preload"])


class Part:
    def __init__(self, name, folder):
        self.name, self.role = name, name.partition("-")[0]
        self.folder, self.log = folder, folder / f"{name}.log"
        self.stop_signal = signal.SIGTERM
        self._leader, self._paused = None, []

    def start(self):
        self._leader = psutil.Process(self._spawn())

    def is_running(self):
        return self._leader is not None and self.exit_status() is None

    def processes(self):
        if not self.is_running():
            return []
        with suppress(psutil.NoSuchProcess):
            return [self._leader, *self._leader.children(recursive=True)]
        return []

    def pause(self):
        # The first round keeps the leader from starting children that the second would miss.
        for _ in range(2):
            self._paused += _send(signal.SIGSTOP, self.processes())

    def resume(self):
        self._send_to_paused(signal.SIGCONT)

    def kill(self):
        """As a power cut would: none of its processes gets to react to the end of another."""
        self.pause()
        _wait_until_gone(self._send_to_paused(signal.SIGKILL))
        self.wait()

    def ask_to_stop(self):
        _send(self.stop_signal, self.processes()[:1])

    def wait(self):
        while self.is_running():
            time.sleep(0.02)

    def _send_to_paused(self, number):
        # They were verified when they were paused, and may have lost their parent since.
        paused, self._paused = self._paused, []
        for process in paused:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        return paused


class Server(Part):
    """A program such as PostgreSQL. It also ends when the thread that started it does."""

    def __init__(self, program, folder):
        super().__init__(program.name, folder)
        self._program, self.stop_signal = program, program.stop_signal

    def exit_status(self):
        return self._child.poll()

    def _spawn(self):
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._program.launcher(self.folder),
                env=os.environ | python_path(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        return self._child.pid


class Module(Part):
    """`python -m ARGV`, with `prepare` called first."""

    def __init__(self, name, folder, argv, prepare):
        super().__init__(name, folder)
        self._argv, self._prepare = argv, prepare

    def exit_status(self):
        return self._child.exitcode

    def _spawn(self):
        self._child = _forking.Process(target=_become, args=(self._argv, self.log, self._prepare))
        self._child.start()
        return self._child.pid


def _become(argv, log, prepare):
    os.setsid()
    with log.open("ab") as output:
        os.dup2(output.fileno(), sys.stdout.fileno())
        os.dup2(output.fileno(), sys.stderr.fileno())
    multiprocessing.set_start_method("fork", force=True)
    prepare()
    sys.argv = argv
    runpy.run_module(argv[0], run_name="__main__")


def _send(number, processes):
    """Returns those that got it. psutil also refuses a pid that has passed to another process."""
    reached = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process() in process.parents():
                process.send_signal(number)
                reached.append(process)
    return reached


def _wait_until_gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.02)
