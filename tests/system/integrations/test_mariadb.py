"""A real MariaDB primary and its replica."""

import time
from contextlib import contextmanager
from datetime import timedelta

import pytest

from aiops.connectors.health import try_connection
from aiops.connectors.sql import open_database
from aiops.core.errors import RefusedError
from aiops.integrations.sql.state import read_settings
from incidents.alerts.models import Delivery
from incidents.catalog.models import Target
from incidents.catalog.target_identity import read_identity
from incidents.investigation.look.differences import difference, masked
from incidents.models import Incident
from remediation import approvals
from remediation.actions.base import Effect, NotAppliedError
from remediation.models import Gate
from runbooks.versions import install_library
from tests.support.alerts import make_source, triage_settings
from tests.support.databases import (
    PASSWORD,
    account,
    analyst_runs,
    ended_by_each_choice,
    running_mariadb,
    statements,
)
from tests.support.fixes import events, execution_of, fresh, skip_the_watch
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection, prepared, probed
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until
from tests.support.webserver import web_server

pytestmark = pytest.mark.xdist_group("mariadb")

REPORT = "SELECT SLEEP(600) FROM shop.orders"
GRANTS = {
    "reader": "PROCESS, SLAVE MONITOR ON *.*",
    "killer": "PROCESS, CONNECTION ADMIN ON *.*",
    "analyst": "SELECT ON shop.*",
}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with (
        running_mariadb(tmp_path_factory.mktemp("primary"), 1) as primary,
        running_mariadb(tmp_path_factory.mktemp("replica"), 2) as replica,
    ):
        replica.run(
            f"CHANGE MASTER TO master_host='127.0.0.1', master_port={primary.port}, "
            "master_user='root'",
            "START SLAVE",
        )
        primary.run(
            "CREATE DATABASE shop",
            "CREATE TABLE shop.orders (id INT PRIMARY KEY, total INT)",
            "INSERT INTO shop.orders VALUES (1, 0)",
            *(
                f"GRANT {grant} TO {user}@localhost IDENTIFIED BY '{PASSWORD}'"
                for user, grant in GRANTS.items()
            ),
        )
        catch_up(primary, replica)
        yield primary, replica


def catch_up(primary, replica):
    [log] = primary.run("SHOW MASTER STATUS")
    replica.run(f"SELECT MASTER_POS_WAIT('{log['File']}', {log['Position']}, 60)")


@pytest.fixture
def target(db, servers):
    yield Target.objects.create(
        name="orders-replica",
        kind="database",
        service="orders-db",
        connection=account(servers[1], "reader"),
        write_connection=account(servers[1], "killer", "write"),
    )
    catch_up(*servers)


@contextmanager
def lag_exporter(replica):
    def export(_):
        lag = replica.run("SHOW SLAVE STATUS")[0]["Seconds_Behind_Master"]
        return 200, f"mysql_slave_status_seconds_behind_master {lag}\n"

    with web_server(export) as server:
        yield server.address


def test_a_replica_that_lags_behind_a_long_query_is_mended_in_six_transitions(
    target, servers, live_server, approver, timeline, tmp_path
):
    primary, replica = servers
    install_library()
    triage_settings(group_wait=timedelta(0))
    source = make_source("prometheus", "prometheus")
    lag = "mysql_slave_status_seconds_behind_master"
    webhook = {
        "path_prefix": source.webhook_path,
        "authorization": {"credentials": source.token},
        "static_configs": [{"targets": [f"127.0.0.1:{live_server.thread.port}"]}],
    }
    with (
        lag_exporter(replica) as exporter,
        running_prometheus(
            tmp_path,
            {"mysql": [(exporter, {"service": "orders-db"})]},
            [{"alert": "StaleReads", "expr": f"{lag} > 5"}],
            alerting={"alertmanagers": [webhook]},
        ) as url,
    ):
        source.prometheus = make_connection("metrics", "prometheus", {"url": url}, {})
        source.save()
        wait_until(lambda: query(url, f"{lag} == 0"), "a healthy sample")
        with (
            analyst_runs(replica, "SELECT SLEEP(599)") as bystander,
            analyst_runs(replica, f"{REPORT} LOCK IN SHARE MODE"),
        ):
            primary.run("UPDATE shop.orders SET total = 42")
            wait_until(Delivery.objects.exists, "Prometheus to send the alert")
            run_jobs()

            incident = Incident.objects.get()
            assert incident.diagnoses.latest().tier == 1
            request = approvals.pending_request(incident.pk)
            assert request.plan.steps.get().items == [f"{REPORT} LOCK IN SHARE MODE"]
            assert replica.run("SELECT total FROM shop.orders") == [{"total": 0}]

            skip_the_watch()
            approvals.approve(request.pk, actor=approver)
            run_jobs()
            catch_up(primary, replica)
            assert [row["id"] for row in statements(replica)] == [bystander]
        assert replica.run("SELECT total FROM shop.orders") == [{"total": 42}]
        wait_until(lambda: query(url, f"{lag} == 0"), "Prometheus to see the recovery")
        wait_until(lambda: not query(url, "ALERTS"), "its rule to see it too")
        timeline.run_for(minutes=1)

    assert fresh(incident).status == "resolved"
    verdicts = {gate.gate: gate.verdict for gate in execution_of(incident).gates.all()}
    assert (verdicts[Gate.HEALTH], verdicts[Gate.METRIC]) == ("passed", "passed")
    assert events(incident) == [
        "preprocess_start",
        "preprocess_done",
        "rca_confirmed",
        "autonomy_approval",
        "execution_done",
        "verify_passed",
    ]


def test_a_query_that_holds_up_a_schema_change_is_found_and_said_to_be_inferred(target, servers):
    primary, replica = servers
    with analyst_runs(replica, REPORT) as session:
        primary.run("ALTER TABLE shop.orders ADD note TEXT")
        wait_until(lambda: probed("database_locks", target=target.name).values["waiting"], "a wait")
        action, attempt = prepared("kill_query", target, blocking="replication", older_than="1s")

        assert attempt.approved.bound["session"] == session
        assert "does not name" in " ".join(action.preview(target, attempt.approved).warnings)
        action.apply(attempt)
        catch_up(primary, replica)
        assert action.effect(attempt)[0] is Effect.APPLIED


def test_the_next_statement_of_the_same_session_is_spared_though_its_text_is_the_same(
    target, servers
):
    replica = servers[1]
    with analyst_runs(replica, REPORT, REPORT) as session:
        action, attempt = prepared("kill_query", target, older_than="1s")
        replica.run(f"KILL QUERY {session}")
        ended = time.monotonic()
        wait_until(lambda: time.monotonic() > ended + 1 and statements(replica, 1), "the second")

        assert action.drift(attempt.approved, action.snapshot(target))
        with pytest.raises(NotAppliedError, match="already ended"):
            action.apply(attempt)
        assert statements(replica)


def test_a_protected_user_and_a_statement_that_blocks_nothing_are_left_alone(target, servers):
    with analyst_runs(servers[1], REPORT):
        assert probed("database_activity", target=target.name).values["longest_statement"] == REPORT
        with pytest.raises(RefusedError, match="No statement"):
            prepared("kill_query", target, older_than="1s", blocking="anything")
        target.config = {"protected_users": ["analyst"]}
        with pytest.raises(RefusedError, match="protected user"):
            prepared("kill_query", target, older_than="1s")


def test_a_stopped_replica_has_no_lag_to_pass_a_check_with(target, servers):
    servers[1].run("STOP SLAVE")
    values = probed("database_replication", target=target.name).values
    servers[1].run("START SLAVE")
    assert (values["running"], values["lag_seconds"]) == (False, None)


def test_an_account_that_sees_only_its_own_sessions_is_told_what_it_lacks(db, servers):
    health = try_connection(account(servers[1], "analyst"))
    assert not health.ok
    assert "PROCESS" in health.message


def test_a_server_without_tls_is_refused_unless_the_connection_allows_that(db, servers):
    health = try_connection(account(servers[1], "reader", tls="verify"))
    assert not health.ok
    assert "SSL" in health.message


def test_a_server_says_which_one_it_is(target, servers):
    [said] = [path for path in read_identity(target) if path.startswith("mysql/")]
    assert f"%20{target.connection.config['port']}%20" in said


def test_each_kind_of_idle_session_is_ended_apart_from_the_others(servers, target):
    assert ended_by_each_choice(servers[1], target) == {
        "blocking": ["holder"],
        "idle": ["pooled"],
        "idle_in_transaction": ["forgotten"],
    }


def test_replication_is_not_among_the_sessions_that_can_be_ended(db, servers):
    for server in servers:
        commands = {row["Command"] for row in server.run("SHOW PROCESSLIST")}
        assert commands & {"Binlog Dump", "Slave_IO"}
        with open_database(reader := account(server, "reader")) as database:
            assert database.clients() == []
        reader.delete()


def test_a_changed_variable_is_seen_and_what_replication_moves_is_not(target, servers):
    before = masked(read_settings(target)[0])
    servers[0].run("UPDATE shop.orders SET total = total + 1", "UPDATE shop.orders SET total = 0")
    catch_up(*servers)
    servers[1].run("SET GLOBAL max_error_count = 7")

    after = masked(read_settings(target)[0])

    assert difference(before, after) == "it has “max_error_count = 7” for “max_error_count = 64”"
