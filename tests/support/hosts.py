"""Connections and targets on this machine, reached directly or through a real sshd."""

import getpass
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from aiops.connectors.models import Connection
from tests.support.probing import make_connection, make_target
from tests.support.servers import free_port, running, system_program, wait_until


@dataclass
class Machine:
    reader: Connection
    writer: Connection
    # The only folder in which its programs are looked for.
    programs: Path

    def target(self, kind, **config):
        return make_target("cart", kind, self.reader, self.writer, config)

    def install(self, name, source):
        """A Python program of the test's own."""
        path = self.programs / name
        path.write_text(f"#!{sys.executable} -IS\nimport json, os, sys\n{source}")
        path.chmod(0o755)
        return str(path)


def new_ssh_key(path):
    keygen = system_program("ssh-keygen", package="openssh-client")
    subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return path.read_text(), path.with_suffix(".pub").read_text()


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    """The config and the secrets of a connection to it, as the user who runs the tests."""
    program = system_program("sshd", package="openssh-server")
    folder, port = tmp_path_factory.mktemp("sshd"), free_port()
    _, host_key = new_ssh_key(folder / "host")
    private_key, _ = new_ssh_key(folder / "user")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (folder / "config").write_text(
        f'ListenAddress 127.0.0.1:{port}\nHostKey "{folder}/host"\nPidFile none\n'
        f'AuthorizedKeysFile "{folder}/user.pub"\nStrictModes no\nPasswordAuthentication no\n'
    )
    with running([program, "-De", "-f", folder / "config"], folder / "log", port):
        address = {"host": "127.0.0.1", "port": port, "host_key": host_key}
        login = {"username": getpass.getuser(), "python": sys.executable}
        yield address | login, {"private_key": private_key}


def _machine(kind, folder, config, secrets=None):
    (programs := folder / "bin").mkdir()
    config = config | {"search_path": str(programs)}
    reader = make_connection("machine", kind, config, secrets)
    return Machine(reader, make_connection("machine-w", kind, config, secrets, "write"), programs)


@pytest.fixture
def local_machine(db, tmp_path):
    return _machine("local", tmp_path, {})


@pytest.fixture
def ssh_machine(db, tmp_path, sshd):
    return _machine("ssh", tmp_path, *sshd)


@pytest.fixture(params=["local", "ssh"])
def machine(request, db):
    return request.getfixturevalue(f"{request.param}_machine")


@pytest.fixture
def socket_folder():
    """pytest's own folders can be too long for a socket's path."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def supervising(folder, programs):
    """The socket of a real supervisord; `programs` is that part of its configuration."""
    socket = folder / "socket"
    (folder / "config").write_text(
        f"[supervisord]\nnodaemon=true\nlogfile={folder}/log\npidfile={folder}/pid\n"
        f"childlogdir={folder}\n[unix_http_server]\nfile={socket}\n"
        "[rpcinterface:supervisor]\n"
        f"supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n{programs}"
    )
    argv = [sys.executable, "-m", "supervisor.supervisord", "-c", folder / "config"]
    with running(argv, folder / "output"):
        wait_until((folder / "pid").exists, "supervisord to start")
        yield str(socket)


@pytest.fixture
def supervisor_socket(socket_folder):
    """With two stopped programs: "cart", and "broken", which cannot start."""
    programs = (
        "[program:cart]\ncommand=sleep 600\nautostart=false\nautorestart=false\nstartsecs=0\n"
        f"[program:broken]\ncommand={socket_folder}/missing\nautostart=false\n"
    )
    with supervising(socket_folder, programs) as socket:
        yield socket
