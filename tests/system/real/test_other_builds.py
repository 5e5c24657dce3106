"""Oracle's MySQL and Valkey behind their exporters. The estate has MariaDB and Redis."""

import os
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
import redis

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from aiops.local import programs
from incidents.alerts.senders.labels import LabelMapping
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question
from incidents.investigation.look.telling import tell
from tests.support.databases import running_mysql
from tests.support.prometheus import running_prometheus
from tests.support.servers import free_port, running, system_program, wait_until

ORACLES_NAMES = """
mysql_global_status_max_execution_time_exceeded
and mysql_info_schema_innodb_metrics_lock_lock_deadlocks_total
and mysql_info_schema_innodb_metrics_transaction_trx_rseg_history_len
"""


@contextmanager
def watched(folder, kind, *options, **environment):
    """Yields a function that looks at the server, once a PromQL condition holds."""
    program, port = f"prometheus-{kind}-exporter", free_port()
    argv = [system_program(program, package=program), f"--web.listen-address=127.0.0.1:{port}"]
    labels = {"job": "store", "instance": f"127.0.0.1:{port}"}
    with (
        running([*argv, *options], folder / "exporter.log", port, env=os.environ | environment),
        running_prometheus(folder / "prometheus", {"store": [labels["instance"]]}, (), "2s") as url,
    ):
        source = Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))

        def look(alert, once):
            wait_until(lambda: source.query(once), once, pause=0.3)
            resource_of, now = LabelMapping().resource, time.time()
            alarms = [Alarm(alert, resource_of(labels), now, labels)]
            sight = run.look(Question(now, alarms, resource_of, source))
            found = explain(sight)
            return found.cause and found.cause.failure_mode, tell(sight, found)

        yield look


@pytest.mark.xdist_group("mysql")
def test_oracles_mysql_is_read_through_its_exporter(tmp_path):
    with running_mysql(tmp_path) as server, ExitStack() as held:
        server.run("SET GLOBAL max_connections = 20")
        address = f"root@tcp(127.0.0.1:{server.port})/"
        innodb = "--collect.info_schema.innodb_metrics"
        look = held.enter_context(watched(tmp_path, "mysqld", innodb, DATA_SOURCE_NAME=address))
        assert look("MysqlTooManyConnections", ORACLES_NAMES)[0] is None
        for _ in range(16):
            held.enter_context(closing(server.connect()))

        mode, told = look("MysqlTooManyConnections", "mysql_global_status_threads_connected > 16")

        assert mode == "connections nearly exhausted", told
        assert "of its 20 connections" in told.summary


def test_valkey_is_read_through_the_exporter_of_redis(tmp_path):
    port = free_port()
    argv = [programs.valkey(), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    with (
        running([*argv, "--maxmemory", "4mb"], tmp_path / "valkey.log", port),
        watched(tmp_path, "redis", f"--redis.addr=redis://127.0.0.1:{port}") as look,
        redis.Redis("127.0.0.1", port) as client,
    ):
        assert look("RedisOutOfMemory", "redis_up == 1")[0] is None
        # One write can take it well over the limit, where freeing a buffer does not undo that.
        with suppress(redis.OutOfMemoryError):
            client.setrange("filler", 5_000_000, "x")

        mode, told = look("RedisOutOfMemory", "redis_memory_used_bytes > redis_memory_max_bytes")

        assert mode == "memory limit reached", told
        assert "at its 4 MB memory limit" in told.summary
        assert "CONFIG SET maxmemory 6291456`" in told.advice
