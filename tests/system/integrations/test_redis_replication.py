"""A real primary and its replica, seen through their exporters by a real Prometheus."""

import time
from contextlib import ExitStack

import pytest

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from incidents.alerts.senders.labels import LabelMapping
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question
from incidents.investigation.look.telling import tell
from tests.support.exporters import exported_redis
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as stack:
        servers = []
        for name in ("primary", "replica"):
            (tmp_path / name).mkdir()
            servers.append(stack.enter_context(exported_redis(tmp_path / name)))
        primary, replica = servers
        primary.client.config_set("repl-diskless-sync-delay", 0)
        replica.client.replicaof("127.0.0.1", primary.port)
        wait_until(lambda: replica.client.info()["master_link_status"] == "up", "replication")
        jobs = {"redis": [it.target for it in servers]}
        yield primary, replica, stack.enter_context(running_prometheus(tmp_path, jobs, (), "1s"))


def test_a_replica_promoted_beside_its_primary_is_told_from_a_failover(pair):
    primary, replica, url = pair
    prometheus = Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))
    labels, resource_of = {"job": "redis", "instance": primary.target}, LabelMapping().resource

    def scraped(server, role, times):
        series = f'redis_instance_info{{instance="{server.target}",role="{role}"}}'
        wait_until(lambda: query(url, f"count_over_time({series}[5m]) >= {times}"), role, pause=0.3)

    def look():
        alarm = Alarm("RedisReplicationBroken", resource_of(labels), onset, labels)
        return run.look(Question(time.time(), [alarm], resource_of, prometheus))

    scraped(replica, "slave", 10)
    onset = time.time()
    replica.client.replicaof("NO", "ONE")
    scraped(replica, "master", 2)

    sight = look()
    found = explain(sight)
    summary = tell(sight, found).summary
    assert (found.cause.failure_mode, found.confirmed) == ("two primaries", False), summary
    assert f"{replica.target} (1 of 2 replicas) was a replica and has been promoted" in summary

    primary.client.replicaof("127.0.0.1", replica.port)
    scraped(primary, "slave", 2)

    assert "two primaries" not in {it.failure_mode for it in look().findings}
