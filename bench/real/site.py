"""A folder, a network on loopback and a supervisord: what the parts are installed into."""

import os
import random
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import xmlrpc.client
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from supervisor.xmlrpc import Faults, SupervisorTransport

from aiops.local.ports import fetch
from bench.real.hosts import HOSTS

IS_ROOT = os.geteuid() == 0
# Servers refuse to run as root, or would be let off its permissions.
UNPRIVILEGED = "nobody" if IS_ROOT else None
# A child that starts with this ends when the benchmark does, even if that is killed.
ENDS_WITH_US = ["setpriv", "--pdeathsig", "TERM"]


class NotStartedError(RuntimeError):
    pass


def wait_for(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}.")
        time.sleep(0.25)
    return found


def installed(program):
    """The path of a program, also where Debian keeps it off a user's PATH."""
    postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = ["/usr/lib/rabbitmq/bin", *map(str, postgres), "/usr/sbin", "/usr/bin", "/sbin"]
    if path := shutil.which(program, path=os.pathsep.join([*folders, os.environ["PATH"]])):
        return path
    raise FileNotFoundError(f"{program} is not installed; .ci/run lists the Debian packages.")


class Site:
    def __init__(self):
        self.cleanup = ExitStack()
        # Each program's host, and each listening port's "address:port" by "host:port".
        self.programs, self.addresses = {}, {}
        self._sections, self._checks = [], {}

    def lay_out(self):
        # Short enough for socket paths, and open to the account that the servers run as.
        self.root = Path(tempfile.mkdtemp(prefix="estate-", dir="/tmp"))
        self.cleanup.callback(shutil.rmtree, self.root, ignore_errors=True)
        self.root.chmod(0o755)
        self.socket = self.root / "supervisor.sock"
        self.network = self._claim_network()

    def _claim_network(self):
        """A /24 of our own lets each program keep its usual port beside other estates."""
        while True:
            network = f"127.{random.randint(16, 250)}.{random.randint(0, 250)}"
            with suppress(OSError):
                self.cleanup.enter_context(socket.create_server((f"{network}.1", 29999)))
                return network

    def ip(self, host):
        return f"{self.network}.{HOSTS[host]}"

    def at(self, host, port):
        return self.addresses.setdefault(f"{host}:{port}", f"{self.ip(host)}:{port}")

    def folder(self, path, owner=None):
        folder = self.root / path
        folder.mkdir(parents=True, exist_ok=True)
        if owner:
            shutil.chown(folder, owner)
        return folder

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def log(self, program):
        return self.root / self.programs[program] / "log" / f"{program}.log"

    def program(self, name, host, argv, *, port=None, path=None, user=None, env=None, stop="TERM"):
        """Declares a program; `start` waits until it listens on `port`, and answers at `path`."""
        self.programs[name] = host
        self._checks[name] = port, path
        self.folder(f"{host}/log")
        command = shlex.join([installed(str(argv[0])), *map(str, argv[1:])])
        variables = ",".join(f'{key}="{value}"' for key, value in (env or {}).items())
        self._sections.append(
            f"[program:{name}]\ncommand={command.replace('%', '%%')}\n"
            f"directory={self.root / host}\nenvironment={variables}\n"
            f"stdout_logfile={self.log(name)}\nredirect_stderr=true\n"
            "autostart=false\nautorestart=false\nstartsecs=1\nstartretries=1\n"
            f"stopsignal={stop}\nstopwaitsecs=8\nkillasgroup=true\n"
            + (f"user={user}\n" if user else "")
        )

    def run(self, *argv, user=None):
        argv = [installed(argv[0]), *map(str, argv[1:])]
        done = subprocess.run(argv, user=user, cwd=self.root, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{shlex.join(argv)} failed: {done.stderr or done.stdout}")

    def start_supervisor(self):
        config = self.write(
            "supervisord.conf",
            f"[supervisord]\nnodaemon=true\nsilent=true\nchildlogdir={self.root}\n"
            f"[unix_http_server]\nfile={self.socket}\n"
            f"[supervisorctl]\nserverurl=unix://{self.socket}\n"
            "[rpcinterface:supervisor]\n"
            "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
            + "".join(self._sections),
        )
        server = subprocess.Popen(
            [*ENDS_WITH_US, sys.executable, "-m", "supervisor.supervisord", "-c", config],
            cwd=self.root,
            # No proxy, database or credential of this shell's reaches the programs.
            env={"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
        self.cleanup.callback(server.wait)
        self.cleanup.callback(server.terminate)
        wait_for(self.socket.exists, "supervisord")
        # By itself it would stop them one after another.
        self.cleanup.callback(self.stop, *self.programs)

    @property
    def supervisor(self):
        transport = SupervisorTransport(None, None, f"unix://{self.socket}")
        return xmlrpc.client.ServerProxy("http://localhost", transport=transport).supervisor

    def state(self, program):
        return self.supervisor.getProcessInfo(program)["statename"]

    def pid(self, program):
        return self.supervisor.getProcessInfo(program)["pid"]

    def start(self, *programs, wait=True):
        for program in programs:
            self._ask("startProcess", program, unless=Faults.ALREADY_STARTED)
        for program in programs if wait else ():
            wait_for(lambda program=program: self._serves(program), f"{program} to start")

    def stop(self, *programs):
        for program in programs:
            self._ask("stopProcess", program, unless=Faults.NOT_RUNNING)
        wait_for(lambda: not any(map(self.pid, programs)), f"{programs} to stop")

    def restart(self, *programs, wait=True):
        self.stop(*programs)
        self.start(*programs, wait=wait)

    def signal(self, program, number):
        """Signals a program and its children."""
        if not (pid := self.pid(program)):
            raise ProcessLookupError(f"{program} does not run.")
        os.killpg(pid, number)

    def reload(self, program):
        self.supervisor.signalProcess(program, "USR2" if program == "haproxy" else "HUP")

    def _ask(self, method, program, unless):
        try:
            getattr(self.supervisor, method)(program, False)
        except xmlrpc.client.Fault as refusal:
            if refusal.faultCode != unless:
                raise

    def _serves(self, program):
        if self.state(program) in ("FATAL", "EXITED"):
            raise NotStartedError(
                f"{program} did not start:\n{self.log(program).read_text()[-2000:]}"
            )
        (port, path), ip = self._checks[program], self.ip(self.programs[program])
        if not port:
            return self.state(program) == "RUNNING"
        if path:
            return fetch(port, path, host=ip)[0] == 200
        with socket.socket() as client:
            client.settimeout(1)
            return client.connect_ex((ip, port)) == 0

    @contextmanager
    def stopped(self, *programs):
        self.stop(*programs)
        yield
        self.start(*programs)

    @contextmanager
    def killed(self, program):
        self.signal(program, signal.SIGKILL)
        yield
        self.restart(program)

    @contextmanager
    def frozen(self, program):
        self.signal(program, signal.SIGSTOP)
        yield
        self.signal(program, signal.SIGCONT)

    @contextmanager
    def edited(self, path, old, new, then=lambda: None):
        """Replaces text in a file, and later puts it back; calls `then` after each."""
        before = (self.root / path).read_text()
        if old not in before:
            raise ValueError(f"{path} does not contain {old!r}.")
        self.write(path, before.replace(old, new))
        then()
        yield
        self.write(path, before)
        then()
