"""Sentences and commands have the names that were read."""

import pytest

from tests.support.looks import CALLS, looked, process, repeated, server


@pytest.mark.parametrize(
    "said",
    [
        "(1226, \"User 'stock' has exceeded the 'max_user_connections' resource\")",
        "(1203, \"User stock already has more than 'max_user_connections' active connections\")",
    ],
)
def test_a_refused_user_is_named_in_the_command(said):
    shop = process("shop", "app1", *repeated(f"pymysql.err.OperationalError: {said}"))

    _, account = looked(shop, server("db", "db1", "mysql", 3306), calls=CALLS)

    assert "`ALTER USER 'stock' WITH MAX_USER_CONNECTIONS 0`" in account.advice


def test_a_dump_is_asked_of_the_process_that_was_read():
    shop = process("shop", "app1", *repeated("ERROR Found one Java-level deadlock"))
    shop.read().words["pid"] = "4242"

    assert "`jstack 4242` on app1" in looked(shop)[1].advice


def test_a_full_postgresql_says_whom_its_processes_serve():
    limits = {"connections": 40, "max_connections": 40, "reserved_connections": 3}
    db = server("db", "db1", "postgresql", 5432, **limits)
    db.read().words |= {"process_title": "postgres: reports orders SELECT", "titled": "35"}

    _, account = looked(db, calls=CALLS)

    assert "35 of its processes are “postgres: reports orders SELECT”" in account.summary
