"""Oracle's MySQL, whose views and KILL differ from MariaDB's."""

import pytest

from aiops.connectors.health import try_connection
from incidents.catalog.models import Target
from remediation.actions.base import NotAppliedError
from tests.support.databases import (
    PASSWORD,
    account,
    analyst_runs,
    ended_by_each_choice,
    running_mysql,
    statements,
)
from tests.support.probing import prepared, probed
from tests.support.servers import wait_until

pytestmark = pytest.mark.xdist_group("mysql")

HOLD = "SELECT SLEEP(600) FROM shop.orders FOR SHARE"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_mysql(tmp_path_factory.mktemp("mysql")) as server:
        server.run(
            "CREATE DATABASE shop",
            "CREATE TABLE shop.orders (id INT PRIMARY KEY)",
            "INSERT INTO shop.orders VALUES (1)",
            *(
                f"CREATE USER {u} IDENTIFIED BY '{PASSWORD}'"
                for u in ("reader", "killer", "analyst")
            ),
            "GRANT PROCESS, REPLICATION CLIENT ON *.* TO reader",
            "GRANT PROCESS, CONNECTION_ADMIN ON *.* TO killer",
            "GRANT SELECT ON performance_schema.* TO reader, killer",
            "GRANT ALL ON shop.* TO analyst",
        )
        yield server


@pytest.fixture
def target(db, server):
    return Target.objects.create(
        name="db",
        kind="database",
        connection=account(server, "reader", tls="unverified"),
        write_connection=account(server, "killer", "write", tls="unverified"),
    )


def test_the_holder_of_a_row_lock_is_cancelled_and_its_next_statement_is_not(target, server):
    with (
        analyst_runs(server, HOLD, "SELECT SLEEP(600)", seconds=2) as holder,
        analyst_runs(server, "UPDATE shop.orders SET id = 2"),
    ):
        action, attempt = prepared("kill_query", target, blocking="anything", older_than="1s")
        assert not attempt.approved.detail["inferred"]
        action.apply(attempt)
        wait_until(lambda: server.run("SELECT id FROM shop.orders") == [{"id": 2}], "the update")
        wait_until(lambda: statements(server, 1) == [{"id": holder}], "the next statement")

        with pytest.raises(NotAppliedError, match="already ended"):
            action.apply(attempt)
        assert statements(server) == [{"id": holder}]


def test_a_replica_that_was_never_started_is_not_running(target, server):
    assert probed("database_replication", target="db").values["is_replica"] is False
    server.run(f"CHANGE REPLICATION SOURCE TO source_host='127.0.0.1', source_port={server.port}")
    values = probed("database_replication", target="db").values
    assert values == {"is_replica": True, "running": False, "lag_seconds": None, "error": ""}


def test_a_self_signed_certificate_does_not_pass_for_a_verified_one(db, server):
    assert "certificate verify" in try_connection(account(server, "reader", tls="verify")).message


def test_each_kind_of_idle_session_is_ended_apart_from_the_others(server, target):
    assert ended_by_each_choice(server, target) == {
        "blocking": ["holder"],
        "idle": ["pooled"],
        "idle_in_transaction": ["forgotten"],
    }
