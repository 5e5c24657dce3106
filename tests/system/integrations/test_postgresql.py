"""A real PostgreSQL server, with accounts that have only the documented privileges."""

import getpass
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest

from aiops.connectors.sql import open_database
from aiops.core.errors import RefusedError
from aiops.integrations.sql.state import read_settings
from aiops.local import programs
from incidents import stages
from incidents.catalog.models import Target
from incidents.catalog.target_identity import read_identity
from incidents.investigation.look.differences import difference, masked
from remediation.actions.base import Effect, NotAppliedError
from remediation.actions.calls import take_snapshot
from remediation.approvals import approve
from tests.support.fixes import awaiting_approval
from tests.support.jobs import run_jobs
from tests.support.probing import make_connection, prepared, probed
from tests.support.servers import free_port, running, wait_until

pytestmark = pytest.mark.xdist_group("postgresql")

HOLD = "SELECT pg_advisory_xact_lock(1), pg_sleep(600)"


def connect(port, user="postgres"):
    return psycopg.connect(
        host="127.0.0.1", port=port, user=user, dbname="postgres", autocommit=True
    )


@contextmanager
def serving(folder):
    port = free_port()
    argv = [programs.postgres_folder() / "postgres", "-D", folder, "-h", "127.0.0.1", "-p", port]
    with running([*argv, "-k", ""], folder.with_suffix(".log"), port, **unprivileged()):
        ready = [programs.postgres_folder() / "pg_isready", "-qh", "127.0.0.1", "-p", str(port)]
        wait_until(lambda: subprocess.run(ready).returncode == 0, "PostgreSQL")
        yield port


def unprivileged():
    return {"user": "nobody", "cwd": "/"} if getpass.getuser() == "root" else {}


def tool(name, *args):
    argv = [programs.postgres_folder() / name, "--no-sync", *map(str, args)]
    subprocess.run(argv, check=True, capture_output=True, **unprivileged())


@pytest.fixture(scope="module")
def folder():
    # Another account cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as name:
        shutil.chown(name, unprivileged().get("user", getpass.getuser()))
        yield Path(name)


@pytest.fixture(scope="module")
def port(folder):
    tool("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-D", folder / "primary")
    with serving(folder / "primary") as port:
        with connect(port) as admin:
            admin.execute("CREATE USER reader IN ROLE pg_read_all_stats")
            admin.execute("CREATE USER killer IN ROLE pg_read_all_stats, pg_signal_backend")
            admin.execute("CREATE USER analyst")
        yield port


def database(port, reader="reader", writer="killer"):
    def account(user, access):
        config = {"host": "127.0.0.1", "port": port, "username": user, "tls": "none"}
        return make_connection(access, "postgresql", config, {}, access)

    return Target.objects.create(
        name="db",
        kind="database",
        connection=account(reader, "read"),
        write_connection=account(writer, "write"),
    )


@contextmanager
def analyst(port):
    """Yields what starts a statement in one session, and returns once it has run for a second."""
    with connect(port, "analyst") as link, connect(port) as admin, ThreadPoolExecutor(1) as pool:
        pid = link.info.backend_pid
        aged = (
            "SELECT 1 FROM pg_stat_activity "
            "WHERE pid = %s AND state = 'active' AND query_start < now() - interval '1 s'"
        )

        def start(statement):
            future = pool.submit(link.execute, statement)
            wait_until(lambda: admin.execute(aged, [pid]).fetchone(), "the statement")
            return future

        try:
            yield start
        finally:
            admin.execute("SELECT pg_terminate_backend(%s)", [pid])


def test_the_statement_at_the_head_of_a_lock_queue_is_cancelled_and_no_other(db, port):
    target = database(port)
    with analyst(port) as first, analyst(port) as second, analyst(port) as third:
        bystander, holder = first("SELECT pg_sleep(600)"), second(HOLD)
        waiter = third("SELECT pg_advisory_xact_lock(1)")
        locks = probed("database_locks", target="db")
        assert (locks.values["waiting"], locks.values["blockers"]) == (1, 1)
        assert [part["session"] for part in locks.data["at_fault"]] == [locks.data["rows"][0][0]]
        action, attempt = prepared("kill_query", target, blocking="anything", older_than="1s")
        assert action.effect(attempt)[0] is Effect.UNKNOWN

        action.apply(attempt)

        assert isinstance(holder.exception(60), psycopg.errors.QueryCanceled)
        assert waiter.exception(60) is None
        assert not bystander.done()


def test_a_later_statement_with_the_same_text_is_spared(db, port):
    target = database(port)
    with analyst(port) as start:
        first = start(HOLD)
        action, attempt = prepared("kill_query", target, older_than="1s")
        action.apply(attempt)
        first.exception(60)
        second = start(HOLD)

        with pytest.raises(NotAppliedError, match="already ended"):
            action.apply(attempt)
        assert not second.done()


def test_a_second_step_does_not_move_on_to_a_statement_that_nobody_saw(db, port, approver):
    database(port)
    kill = {"action": "kill_query", "target": "db", "args": {"older_than": "1s"}}
    with analyst(port) as first, analyst(port) as second:
        seen, unseen = first("SELECT pg_sleep(600)"), second("SELECT pg_sleep(601)")
        _incident, request = awaiting_approval(kill, kill, checked=[], verify=[])
        approve(request.pk, actor=approver)
        run_jobs(stages.EXECUTE)

        assert seen.exception(60)
        assert request.plan.steps.last().state != "done"
        assert not unseen.done()


def test_a_write_account_that_may_not_cancel_is_known_to_have_changed_nothing(db, port):
    target = database(port, writer="reader")
    with analyst(port) as start:
        start(HOLD)
        action, attempt = prepared("kill_query", target, older_than="1s")
        with pytest.raises(NotAppliedError, match="pg_signal_backend"):
            action.apply(attempt)


def test_an_account_that_cannot_see_other_sessions_gives_no_clean_bill(db, port):
    database(port, reader="analyst")
    assert "pg_read_all_stats" in probed("database_activity", target="db").error


def test_the_strings_of_a_statement_are_not_kept_as_evidence(db, port):
    database(port)
    statement = """SELECT /* it's a report */ 'ada@example.com' AS "mail", 'O''Hara', 7"""

    with connect(port) as session, session.transaction():
        session.execute(statement)
        evidence = probed("database_activity", target="db")

    assert evidence.data["rows"][0][-1] == """SELECT /* it's a report */ '?' AS "mail", '?', 7"""


def test_a_standby_shows_its_lag_only_while_it_is_behind(db, port, folder):
    source = ["-h", "127.0.0.1", "-p", port, "-U", "postgres"]
    tool("pg_basebackup", *source, "-R", "-c", "fast", "-D", folder / "standby")

    def state():
        return probed("database_replication", target="db").values

    with serving(folder / "standby") as other, connect(other) as standby, connect(port) as primary:
        database(other)
        primary.execute("CREATE TABLE first ()")
        wait_until(lambda: standby.execute("SELECT to_regclass('first')").fetchone()[0], "replay")
        wait_until(lambda: state()["lag_seconds"] == 0 and state()["running"], "no lag")
        standby.execute("SELECT pg_wal_replay_pause()")
        primary.execute("CREATE TABLE second ()")
        wait_until(lambda: state()["lag_seconds"], "lag")
        assert (state()["running"], state()["error"]) == (False, "Replay is paused.")


def test_variables_meant_for_our_own_database_are_not_used(db, port, monkeypatch):
    reader = database(port).connection
    variables = {"HOSTADDR": "no address", "TARGETSESSIONATTRS": "read-write"}
    for name, value in (variables | {"SSLROOTCERT": "system", "SSLCERTMODE": "require"}).items():
        monkeypatch.setenv(f"PG{name}", value)

    with open_database(reader) as server:
        assert server.version().startswith("PostgreSQL")


def test_a_database_in_sql_ascii_is_read_as_text(db, port):
    with connect(port) as admin:
        admin.execute("CREATE DATABASE old ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0")
    reader = database(port).connection
    reader.config["database"] = "old"
    reader.save()

    with connect(port, "analyst") as link, link.transaction():
        link.execute("SELECT 'café'")
        with open_database(reader) as old:
            assert "SELECT 'café'" in [session.text for session in old.sessions()]


def test_a_server_is_recognised_under_another_address(db, port):
    target = database(port)
    known = read_identity(target)
    config = target.connection.config | {"host": "::ffff:127.0.0.1"}
    twin = Target.objects.create(
        name="twin", kind="database", connection=make_connection("twin", "postgresql", config)
    )
    assert [
        path for path in read_identity(twin) if path.startswith("postgresql/") and path in known
    ]


def idle_for_a_second(port, *links):
    aged = "SELECT count(*) FROM pg_stat_activity WHERE pid = ANY(%s)"
    aged += " AND state_change < now() - interval '1 s'"
    with connect(port) as admin:
        pids = [link.info.backend_pid for link in links]
        wait_until(lambda: admin.execute(aged, [pids]).fetchone() == (len(pids),), "idleness")


def is_open(link):
    try:
        link.execute("SELECT 1")
    except psycopg.OperationalError:
        link.close()
    return not link.closed


def test_only_the_approved_idle_transactions_are_ended(db, port):
    target = database(port)
    target.config = {"protected_users": ["postgres"]}
    with ExitStack() as stack:
        users = ["analyst"] * 4 + ["postgres", "reader"]
        links = [stack.enter_context(connect(port, user)) for user in users]
        forgotten, moved_on, later, pooled, protected, ours = links
        for link in (forgotten, moved_on, protected, ours):
            link.execute("BEGIN")
        idle_for_a_second(port, *links)
        action, attempt = prepared("end_session", target, older_than="1s")
        first, _second = action.preview(target, attempt.approved).items
        assert first.startswith(f"Session {forgotten.info.backend_pid} of analyst")
        moved_on.execute("COMMIT; BEGIN")
        later.execute("BEGIN")
        idle_for_a_second(port, moved_on, later)
        assert action.drift(attempt.approved, take_snapshot(action, target)) == []
        assert action.effect(attempt)[0] is Effect.UNKNOWN

        assert action.apply(attempt).summary.startswith("Ended 1 of the 2")

        wait_until(lambda: action.effect(attempt)[0] is Effect.APPLIED, "the session to go")
        assert action.drift(attempt.approved, take_snapshot(action, target))
        with pytest.raises(RefusedError, match="protected users"):
            prepared("end_session", target, older_than="1s", user="postgres")
        with pytest.raises(NotAppliedError, match="None was ended"):
            action.apply(attempt)
        assert [link for link in links if not is_open(link)] == [forgotten]
        assert is_open(pooled)


@pytest.mark.parametrize(
    "holding", ["BEGIN; SELECT pg_advisory_xact_lock(7)", "SELECT pg_advisory_lock(7)"]
)
def test_the_session_that_blocks_is_ended_and_its_waiter_goes_on(db, port, approver, holding):
    database(port)
    with (
        connect(port, "analyst") as holder,
        connect(port, "analyst") as other,
        analyst(port) as start,
    ):
        other.execute("BEGIN")
        holder.execute(holding)
        waiter = start("SELECT pg_advisory_xact_lock(7)")
        end = {
            "action": "end_session",
            "target": "db",
            "args": {"which": "blocking", "older_than": "1s"},
        }
        _incident, request = awaiting_approval(end, checked=[], verify=[])
        approve(request.pk, actor=approver)
        run_jobs(stages.EXECUTE)

        assert waiter.exception(60) is None
        assert (is_open(holder), is_open(other)) == (False, True)


def test_a_server_that_is_out_of_connections_is_freed_through_its_reserved_ones(db, folder):
    tool("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "-D", folder / "small")
    with (folder / "small/postgresql.conf").open("a") as settings:
        settings.write("max_connections=10\nreserved_connections=3\n")
    with serving(folder / "small") as port, ExitStack() as stack:
        with connect(port) as admin:
            roles = "pg_read_all_stats, pg_use_reserved_connections"
            admin.execute(f"CREATE USER reader IN ROLE {roles}")
            admin.execute(f"CREATE USER killer IN ROLE {roles}, pg_signal_backend")
            admin.execute("CREATE USER analyst")
        leaked = []
        with pytest.raises(psycopg.OperationalError, match="connection slots"):
            while True:
                leaked.append(stack.enter_context(connect(port, "analyst")))
        idle_for_a_second(port, *leaked)
        target = database(port)
        action, attempt = prepared("end_session", target, which="idle", older_than="1s", at_most=3)
        assert action.preview(target, attempt.approved).blast_radius == 1

        action.apply(attempt)

        wait_until(lambda: action.effect(attempt)[0] is Effect.APPLIED, "the sessions to go")
        assert [is_open(link) for link in leaked] == [False] * 3 + [True] * (len(leaked) - 3)


def test_a_session_that_the_account_may_not_end_is_known_to_be_untouched(db, port):
    target = database(port)
    with connect(port) as superuser:
        superuser.execute("BEGIN")
        idle_for_a_second(port, superuser)
        action, attempt = prepared("end_session", target, older_than="1s")
        with pytest.raises(NotAppliedError, match="SUPERUSER"):
            action.apply(attempt)
        assert is_open(superuser)


def test_a_change_of_schema_or_of_a_role_is_seen_while_the_table_is_locked(db, port):
    target = database(port)
    with connect(port) as admin:
        admin.execute("CREATE TABLE parcels (id int); CREATE INDEX parcels_id ON parcels (id)")
        before = [masked(it) for it in read_settings(target)]
        admin.execute("DROP INDEX parcels_id; ALTER ROLE analyst SET lock_timeout = '1ms'")
        with admin.transaction():
            admin.execute("LOCK parcels")
            after = [masked(it) for it in read_settings(target)]
        admin.execute("DROP TABLE parcels; ALTER ROLE analyst RESET ALL")

    assert list(map(difference, before, after)) == [
        "“lock_timeout = 1ms for analyst” is new",
        "“parcels_id (index on parcels)” is gone",
    ]
