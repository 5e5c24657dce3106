"""The whole product on one machine: database, broker, web server, workers and scheduler."""

import fcntl
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiops import environment
from aiops.core import disk
from aiops.core.errors import RefusedError
from aiops.local import postgres, programs
from aiops.local.launch import PYTHON_MODULE, STOP_SECONDS, Program, end_leftovers, python_path
from aiops.local.ports import LOOPBACK, fetch, listen_address
from aiops.local.reserve import Reserve
from aiops.local.supervisor import Supervisor, short_path

# Named here because `aiops.jobs.queue` cannot be imported without Django's 70 MB.
QUEUES = ["triage", "investigation", "remediation", "notification"]
# A remediation worker finishes its step before it stops. The longest is a script of 240 s, with
# its status command and their margins.
DRAIN_SECONDS = 330


@dataclass(frozen=True)
class Stack:
    # Where this machine reaches it, which need not be where people do.
    url: str
    public_url: str
    variables: dict[str, str]
    supervisor: Supervisor

    def run(self, *argv: str, **options: Any) -> subprocess.CompletedProcess[str]:
        """Run a Python module, such as `aiops`, against these servers."""
        variables = {**os.environ, **python_path(), **self.variables}
        return subprocess.run([*PYTHON_MODULE, *argv], env=variables, text=True, **options)


@contextmanager
def running_stack(
    folder: Path, host: str, port: int, given: Mapping[str, str] = os.environ
) -> Iterator[Stack]:
    """Start everything on the data in `folder`, and yield once it answers.

    `given` may name outside servers and the public address, as the environment does.
    """
    with ExitStack() as held:
        with suppress(OSError):
            # On a full disk, nothing could start without it.
            Reserve(folder).give_up_if_needed()
        held.enter_context(sole_use(folder))
        environment.withdraw(folder)
        short = held.enter_context(short_path(folder))
        # What a killed run left behind may still hold the port.
        for name in "supervisord", "web":
            end_leftovers(folder / "run" / f"{name}.process", grace=3 * STOP_SECONDS)
        address = listen_address(host, port)
        local = LOOPBACK if ip_address(address).is_unspecified else address

        servers, found_at = _servers(short, given)
        own_url = _url(socket.gethostname() if local != address else host, port)
        public_url = found_at["AIOPS_PUBLIC_URL"] = given.get("AIOPS_PUBLIC_URL") or own_url
        variables = found_at | {
            "AIOPS_DATA_DIR": str(folder),
            "AIOPS_ALLOWED_HOSTS": _allowed_hosts(given, public_url, address, local),
            "DJANGO_SETTINGS_MODULE": "aiops.settings",
            # Django's checks would load the whole console into every worker.
            "CELERY_SKIP_CHECKS": "1",
        }
        parts = _parts(short, address, port)
        supervisor = held.enter_context(Supervisor(short, parts, variables, servers))

        supervisor.start(*(server.name for server in servers))
        if not given.get("DATABASE_URL"):
            supervisor.wait_for("postgres", lambda: postgres.create_database(short / "postgres"))
        stack = Stack(_url(local, port), public_url, variables, supervisor)
        if stack.run("aiops", "migrate").returncode:
            named = "that DATABASE_URL names " if given.get("DATABASE_URL") else ""
            raise RefusedError(f"The database {named}could not be prepared; the cause is above.")
        held.enter_context(environment.publishing(folder, found_at))
        supervisor.start(*(part.name for part in parts))
        supervisor.wait_for("web", lambda: _is_up(folder, local, port))
        yield stack


def _is_up(folder: Path, host: str, port: int) -> bool:
    """On a full disk it runs without being ready, and says why."""
    route = "/healthz" if disk.room_in(folder).is_full else "/readyz"
    return fetch(port, route, host=host)[0] == 200


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (folder / "up.lock").open("a+")
    except OSError as error:
        raise RefusedError(
            f"Cannot keep data in {folder}: {error.strerror}. "
            "Set AIOPS_DATA_DIR to a folder that you can write."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            raise RefusedError(
                f"AIOps is already running on the data in {folder}, as process {lock.read()}. "
                "Use that one, stop it, or set AIOPS_DATA_DIR to another folder."
            ) from None
        lock.truncate(0)
        lock.write(str(os.getpid()))
        lock.flush()
        yield


def _servers(folder: Path, given: Mapping[str, str]) -> tuple[list[Program], dict[str, str]]:
    """The embedded servers that are needed, and the addresses of all."""
    servers = []
    if database := given.get("DATABASE_URL"):
        _require_scheme("DATABASE_URL", database, "postgresql", "postgres")
    else:
        servers.append(postgres.server(folder / "postgres"))
        database = postgres.url(folder / "postgres")
    if broker := given.get("REDIS_URL"):
        _require_scheme("REDIS_URL", broker, "redis", "rediss", "redis+socket")
        _warn_if_unreachable(broker)
    else:
        # A message is only a wake-up call, so there is nothing to keep on disk.
        options = ["--port", "0", "--unixsocket", "valkey.sock", "--save", ""]
        servers.append(Program("valkey", [str(programs.valkey()), *options], str(folder / "run")))
        broker = f"redis+socket://{folder}/run/valkey.sock"
    return servers, {"DATABASE_URL": database, "REDIS_URL": broker}


def _require_scheme(variable: str, url: str, *schemes: str) -> None:
    if url.partition("://")[0] not in schemes:
        raise RefusedError(
            f"{variable} must start with {schemes[0]}://. Unset it to use the embedded server."
        )


def _warn_if_unreachable(broker: str) -> None:
    """Only a warning: alerts are taken and people are paged without a broker."""
    import redis

    try:
        url = broker.replace("redis+socket://", "unix://", 1)
        with redis.Redis.from_url(url, socket_connect_timeout=2, socket_timeout=2) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        print(
            f"Warning: the broker that REDIS_URL names does not answer ({error}). Until it does, "
            "alerts are taken and people are paged, but nothing is investigated or fixed.",
            file=sys.stderr,
        )


def web_command(address: str, port: int) -> list[str]:
    web = ["granian", "--interface=asginl", f"--host={address}", f"--port={port}", "--no-ws"]
    # One process, unless granian's own GRANIAN_WORKERS asks for more.
    web += ["--task-impl=asyncio", "--backpressure=4096", "--respawn-failed-workers"]
    return [*web, "--workers-kill-timeout=3", "aiops.asgi:application"]


def _parts(folder: Path, address: str, port: int) -> list[Program]:
    commands = {
        "web": web_command(address, port),
        "scheduler": ["aiops", "scheduler", "--with-chat"],
        **{queue: ["aiops", "worker", queue] for queue in QUEUES},
    }
    return [
        Program(
            name,
            PYTHON_MODULE + argv,
            str(folder / "run"),
            stop_seconds=DRAIN_SECONDS if name == "remediation" else STOP_SECONDS,
        )
        for name, argv in commands.items()
    ]


def _allowed_hosts(given: Mapping[str, str], public_url: str, address: str, local: str) -> str:
    listed = given.get("AIOPS_ALLOWED_HOSTS")
    if not listed and address != local and not given.get("AIOPS_PUBLIC_URL"):
        # Listening everywhere, with no word on which name people will use.
        return "*"
    names = [urlsplit(public_url).hostname or local, local, LOOPBACK, "localhost", "::1"]
    return ",".join(filter(None, [listed, *map(_bracketed, names)]))


def _url(host: str, port: int) -> str:
    return f"http://{_bracketed(host)}:{port}"


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host
