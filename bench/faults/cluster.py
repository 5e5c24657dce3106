"""An installation of separate processes, on a PostgreSQL and a Valkey of its own."""

import json
import os
import re
import time
from contextlib import ExitStack, contextmanager

import psycopg
import redis

from aiops.local import postgres, programs
from aiops.local.launch import Program, python_path
from aiops.local.ports import LOOPBACK, fetch, free_ports
from aiops.local.stack import QUEUES, web_command
from aiops.local.supervisor import START_SECONDS, short_path
from bench.estate import Act
from bench.faults.parts import Module, Server
from bench.faults.watched import PEOPLE
from bench.monitor import SOURCE

SETS = ["a", "b"]


class Cluster:
    def __init__(self, folder, alterations):
        self.folder, self._alterations = folder, alterations
        self._broker_port, *self.web_ports = free_ports(1 + len(SETS))
        self._database = postgres.url(folder / "postgres")
        # Snapshots, so that a restart also brings old messages back.
        options = ["--bind", LOOPBACK, "--port", str(self._broker_port), "--save", "3 1"]
        parts = [
            Server(postgres.server(folder / "postgres", alterations.database_settings()), folder),
            Server(Program("broker", [str(programs.valkey()), *options], str(folder)), folder),
        ]
        for letter, port in zip(SETS, self.web_ports, strict=True):
            parts.append(self._module(f"web-{letter}", *web_command(LOOPBACK, port)))
            parts.append(self._module(f"scheduler-{letter}", "aiops", "scheduler"))
            parts += [self._module(f"{q}-{letter}", "aiops", "worker", q) for q in QUEUES]
        self.parts = {part.name: part for part in parts}

    def variables(self):
        return python_path() | {
            "DATABASE_URL": self._database,
            "REDIS_URL": f"redis://{LOOPBACK}:{self._broker_port}",
            "AIOPS_DATA_DIR": str(self.folder),
            "AIOPS_EMBEDDING_MODEL": "none",
            "DJANGO_SETTINGS_MODULE": "aiops.settings",
            "CELERY_SKIP_CHECKS": "1",
        }

    def start(self, configuration):
        """Returns the source's token."""
        database, *others = self.parts.values()
        database.start()
        self._wait_for(database, lambda: postgres.create_database(self.folder / "postgres"))
        (self.folder / "site.yaml").write_text(json.dumps(configuration))
        self.require("aiops", "migrate")
        for person in PEOPLE:
            self.require("aiops", "admin", person)
        self.require("aiops", "apply", str(self.folder / "site.yaml"))
        token = self.require("aiops", "source", "add", SOURCE, "--kind=alertmanager").split()[-1]
        # The set-up is not on trial, even where commits are not durable.
        with psycopg.connect(self._database) as connection:
            connection.execute("CHECKPOINT")
        for part in others:
            part.start()
        for letter, port in zip(SETS, self.web_ports, strict=True):
            self._wait_for(
                self.parts[f"web-{letter}"], lambda p=port: fetch(p, "/readyz")[0] == 200
            )
        return token

    def run(self, *argv):
        """The exit status and output of a Python module."""
        command = self._module("command", *argv)
        command.log.unlink(missing_ok=True)
        try:
            command.start()
            command.wait()
            return command.exit_status(), command.log.read_text()
        finally:
            command.kill()

    def require(self, *argv):
        status, output = self.run(*argv)
        if status:
            raise SystemExit(f"{' '.join(argv)} failed:\n{output}")
        return output

    def query(self, statement):
        """Waits for a database that is still recovering."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                with psycopg.connect(self._database) as connection:
                    return connection.execute(statement).fetchall()
            except psycopg.OperationalError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def steps(self, condition):
        """The state of each."""
        select = "SELECT target_name, args->>'operation', state FROM remediation_step"
        rows = self.query(f"{select} WHERE {condition}")
        return {Act(service, operation): state for service, operation, state in rows}

    def wipe_broker(self):
        try:
            with redis.Redis(LOOPBACK, self._broker_port, socket_timeout=5) as broker:
                broker.flushall()
        except redis.RedisError:
            # It is still starting, so it loses its snapshot instead.
            self.parts["broker"].kill()
            (self.folder / "dump.rdb").unlink(missing_ok=True)
            self.parts["broker"].start()

    def _module(self, name, *argv):
        return Module(name, self.folder, list(argv), self._alterations.apply)

    def _wait_for(self, part, ready):
        deadline = time.monotonic() + START_SECONDS
        while not ready():
            if not part.is_running() or time.monotonic() > deadline:
                raise SystemExit(f"{part.name} does not start:\n{part.log.read_text()[-3000:]}")
            time.sleep(0.1)


@contextmanager
def cluster_in(folder, alterations):
    """Takes over this process's environment, so that no part can find another installation."""
    with ExitStack() as held:
        cluster = Cluster(held.enter_context(short_path(folder)), alterations)
        for name in [name for name in os.environ if re.match("AIOPS_(?!CACHE|CONDA)", name)]:
            del os.environ[name]
        os.environ.update(cluster.variables())
        held.callback(_shut_down, cluster.parts["postgres"])
        for part in cluster.parts.values():
            held.callback(part.resume if part.name == "postgres" else part.kill)
        yield cluster


def _shut_down(database):
    """A killed PostgreSQL would leave its shared memory behind."""
    database.ask_to_stop()
    deadline = time.monotonic() + 30
    while database.is_running() and time.monotonic() < deadline:
        time.sleep(0.05)
    database.kill()
