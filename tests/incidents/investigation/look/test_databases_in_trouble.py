import pytest

from incidents.investigation.look.signs import Harm
from tests.support.looks import CALLS, blamed, explained, finding, looked, process, repeated, server


def test_killed_backends_are_not_taken_for_a_server_that_is_down():
    killed = repeated("LOG:  server process (PID 20826) was terminated by signal 9: Killed")
    refused = repeated("psycopg.OperationalError: FATAL:  the database system is in recovery mode")
    db = process("db", "db1", *killed, port=5432), server("db", "db1", "postgresql", 5432)

    found, account = looked(process("shop", "app1", *refused), *db, calls=CALLS)

    assert blamed(found)[:2] == ("db", "backends crash")
    assert "(signal 9)" in account.summary
    assert "process crashed" not in [it.failure_mode for it in (*found.others, *found.effects)]


def test_a_risk_is_not_confirmed_in_a_thing_that_is_also_broken():
    risk = finding("db", "exporter cannot connect", Harm.RISK, about="exporter")
    broken = finding("db", "turns clients away", Harm.BREAKS, confirms="never")

    alone, both = (
        explained(*it, alert="ExporterError", on="db") for it in ([risk], [risk, broken])
    )

    assert (alone.cause, alone.confirmed, both.confirmed) == (risk, True, False)


@pytest.mark.parametrize(("running", "piles_up"), [(38, True), (2, False)])
@pytest.mark.parametrize(
    ("kind", "figure"), [("mysql", "running_threads"), ("postgresql", "active")]
)
def test_a_full_database_says_if_queries_hold_its_connections(kind, figure, running, piles_up):
    full = {"connections": 40, "max_connections": 40, "reserved_connections": 3, figure: running}

    _, account = looked(server("db", "db1", kind, 1, **full), calls=CALLS)

    assert "out of connections" in account.summary
    assert ("long queries pile up, with 38 running" in account.summary) == piles_up


@pytest.mark.parametrize(
    ("why", "failure_mode"),
    [
        ("access to vhost '/' refused: connection limit (30) is reached", "connections exhausted"),
        ("vhost staging not found", "virtual host missing"),
        ("access to vhost '/' refused for user 'shop'", "authentication fails"),
    ],
)
def test_a_brokers_refusals_of_access_are_told_apart(why, failure_mode):
    said = f"pika.exceptions.ProbableAccessDeniedError: (530) NOT_ALLOWED - {why} (host='mq1')"

    found, _ = looked(
        process("shop", "app1", *repeated(said)), server("mq", "mq1", "rabbitmq", 5672)
    )

    assert found.cause.failure_mode == failure_mode


def test_a_backend_that_dies_of_a_full_disk_is_no_cause_of_its_own():
    lines = [
        *repeated('PANIC:  could not write to file "pg_wal/xlogtemp.9": No space left on device'),
        *repeated("LOG:  checkpointer process (PID 20) was terminated by signal 6: Aborted"),
    ]
    refused = repeated("psycopg.OperationalError: FATAL:  the database system is in recovery mode")
    db = process("db", "db1", *sorted(lines), port=5432), server("db", "db1", "postgresql", 5432)

    found, _ = looked(process("shop", "app1", *refused), *db, calls=CALLS)

    assert blamed(found)[:2] == ("db", "disk full")
