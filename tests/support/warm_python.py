"""Runs what a `local` connection sends in a fork of a Python that has started already.

An incident that goes through the whole loop reads its machine some twenty times, and a start of
Python costs 60 ms or more. System tests, and those of the connection itself, start it afresh.
"""

import inspect
import json
import pkgutil
import socket
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace

import pytest

from aiops.integrations.hosts import local, onhost

SERVER = """
import builtins, functools, json, os, signal, socket, sys

builtins.compile = functools.cache(compile)
for name, source in json.load(sys.stdin).items():
    compile(source, name, "exec")
    for line in source.splitlines():
        if line.startswith(("import ", "from ")) and "aiops" not in line:
            __import__(line.split()[1])

signal.signal(signal.SIGCHLD, signal.SIG_IGN)
calls = socket.socket(fileno=int(sys.argv[1]))
while descriptors := socket.recv_fds(calls, 1, 1)[1]:
    if os.fork() == 0:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for stream in 0, 1, 2:
            os.dup2(descriptors[0], stream)
        exec(open(0, "rb").read(), {"__name__": "__main__"})
        sys.stdout.flush()
        os._exit(0)
    os.close(descriptors[0])
"""


@pytest.fixture(scope="session")
def warm_python_server():
    names = [it.name for it in pkgutil.iter_modules(onhost.__path__, f"{onhost.__name__}.")]
    sources = {name: inspect.getsource(import_module(name)) for name in names}
    calls, theirs = socket.socketpair()
    argv = [sys.executable, "-I", "-S", "-c", SERVER, str(theirs.fileno())]
    options = {"stdin": subprocess.PIPE, "pass_fds": [theirs.fileno()], "cwd": "/", "env": {}}
    with subprocess.Popen(argv, **options) as server, calls:
        theirs.close()
        server.stdin.write(json.dumps(sources).encode())
        server.stdin.close()
        yield calls
        calls.shutdown(socket.SHUT_WR)


@pytest.fixture
def warm_python(request, monkeypatch):
    if request.node.nodeid.startswith("tests/system/"):
        return
    calls = request.getfixturevalue("warm_python_server")

    def run(argv, input, **options):
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(calls, [b"."], [theirs.fileno()])
        with ours, ours.makefile("rb") as output:
            ours.sendall(input)
            ours.shutdown(socket.SHUT_WR)
            return SimpleNamespace(stdout=output.read())

    monkeypatch.setattr(local, "subprocess", SimpleNamespace(**vars(subprocess) | {"run": run}))
