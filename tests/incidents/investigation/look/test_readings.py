import threading
import time
from types import SimpleNamespace

import pytest

from aiops.connectors.errors import UnreachableError
from aiops.integrations.hosts import state as hosts
from incidents.investigation.look import readings, run
from incidents.investigation.look.question import State
from tests.support.looks import (
    ONSET,
    blamed,
    looked,
    process,
    question,
    repeated,
    server,
)

CALLS = [("shop", "cache"), ("shop", "db")]


def test_a_hung_server_costs_only_its_own_signs_and_its_time_out_is_a_reading(monkeypatch):
    monkeypatch.setattr(readings, "ANSWER_SECONDS", 0.2)
    released = threading.Event()
    timeouts = repeated("redis.exceptions.TimeoutError: Timeout reading from socket")
    hung = server("cache", "cache1", "redis", 6379, read=released.wait)
    well = server("db", "db1", "postgresql", 5432, connections=3, max_connections=100)

    try:
        found, told = looked(process("shop", "app1", *timeouts), hung, well, calls=CALLS)
    finally:
        released.set()
        readings._latest.clear()

    assert blamed(found) == ("cache", "not responding", False)
    assert [it.text for it in told.healthy] == [
        "PostgreSQL (db) on db1 has 3 of 100 connections in use"
    ]


def test_our_own_wrong_password_is_no_fault_of_the_server():
    def refuse():
        raise UnreachableError('FATAL: password authentication failed for user "aiops"')

    found, told = looked(server("db", "db1", "postgresql", 5432, read=refuse), calls=CALLS)

    assert found.cause is None
    assert any(it.text.startswith("db could not be read: FATAL") for it in told.unread)


def test_a_reader_that_breaks_is_said_to_have():
    found, told = looked(server("db", "db1", "postgresql", 5432, read=lambda: 1 / 0), calls=CALLS)

    assert found.cause is None
    assert any("ZeroDivisionError" in it.text for it in told.unread)


def test_a_reading_is_shared_only_with_a_look_for_which_it_is_fresh():
    reads, before = [], time.time()
    source = server("db", "db1", "postgresql", 5432, read=lambda: reads.append(1) or State())
    readings._latest.clear()

    for fresh_after in (before, before, float("inf")):
        run.look(question(source, on="db", fresh_after=fresh_after))

    assert len(reads) == 2


def test_what_could_not_be_read_comes_with_the_step_that_would_let_it():
    _, told = looked(process("shop", "app1"), process("redis", "cache1"), calls=[("shop", "redis")])

    assert [it.text.partition(". ")[2] for it in told.unread] == [
        "Add a Prometheus connection.",
        "Add a redis connection and a database target for redis, to see its own state.",
    ]


def test_only_the_replica_that_just_got_a_release_is_blamed_for_it():
    old = process("shop", "app1", released_at=ONSET - 86400)
    new = process("shop", "app2", *repeated("KeyError: 'customer'"), released_at=ONSET - 5)

    found, told = looked(old, new)

    assert blamed(found) == ("shop", "bad release", True)
    assert found.cause.targets == ({"process": "shop-app2"},)
    assert "KeyError" in told.summary


def test_our_own_wrong_password_is_no_fault_though_the_server_logs_it():
    refusal = 'FATAL:  password authentication failed for user "aiops"'

    def refuse():
        raise UnreachableError(refusal)

    db = server("postgres", "db1", "postgresql", 5432, read=refuse)
    logging = process("postgres", "db1", (100, refusal))

    assert looked(db, logging, calls=[("shop", "postgres")])[0].cause is None


@pytest.mark.parametrize(
    ("output", "verdicts"),
    [
        ('syntax is ok\n[emerg] open() "/run/nginx.pid" failed (13: Permission denied)', []),
        ('[emerg] unknown directive "x" in /etc/nginx/nginx.conf:3', [1]),
        (
            '[alert] could not open error log file: open() "e.log" failed (13: Permission denied)\n'
            '[emerg] unknown directive "x" in /etc/nginx/nginx.conf:3',
            [1],
        ),
    ],
)
def test_a_configuration_test_that_we_may_not_run_is_no_verdict(monkeypatch, output, verdicts):
    found = {"problems": [], "files": [], "config": {"passes": False, "output": output}}
    monkeypatch.setattr(hosts, "inspect", lambda *_: found)
    target = SimpleNamespace(connection=None, config={"manager": "systemd", "name": "nginx"})

    state = hosts.read_process(target)

    assert [it.value for it in state.figures if it.figure == "config_fails"] == verdicts
    assert bool(state.problems) != bool(verdicts)


@pytest.mark.parametrize(
    ("before", "complaint"),
    [
        (
            "nginx: the configuration file /etc/nginx/nginx.conf syntax is ok",
            "nginx: [emerg] open()",
        ),
        ("Checking /etc/prometheus/alert.yml", "FAILED: parsing YAML file"),
        ("[warn] deprecated", "no such directive"),
    ],
)
def test_of_a_failed_configuration_test_the_complaint_is_quoted(monkeypatch, before, complaint):
    test = {"passes": False, "output": f"{before}\n{complaint}\nThe end."}
    monkeypatch.setattr(hosts, "inspect", lambda *_: {"problems": [], "files": [], "config": test})
    target = SimpleNamespace(connection=None, config={"manager": "systemd", "name": "nginx"})

    assert hosts.read_process(target).words["config_error"] == complaint


def test_a_cache_that_evicts_is_not_said_to_refuse_writes():
    full = {"used_memory": 20.01e6, "maxmemory": 20e6, "evicts_any_key": 1}

    assert looked(server("cache", "cache1", "redis", 6379, **full), calls=CALLS)[0].cause is None
