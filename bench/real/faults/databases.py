"""PostgreSQL and MariaDB."""

import time
from contextlib import ExitStack, contextmanager, suppress

import psycopg
import pymysql

from bench.real.fault import fault
from bench.real.mechanisms import (
    BAD_CREDENTIALS,
    DISK_FULL,
    IDLE_TRANSACTION,
    LOCKED,
    OUT_OF_CONNECTIONS,
    READ_ONLY,
    STOPPED,
)
from bench.real.scoring import Mechanism


@contextmanager
def _postgres_does(estate, breaking, mending):
    with estate.postgres() as db:
        db.execute(breaking)
    yield
    with estate.postgres() as db:
        db.execute(mending)


@contextmanager
def _mariadb_does(estate, breaking, mending):
    with estate.mariadb() as db:
        db.query(breaking)
    yield
    with estate.mariadb() as db:
        db.query(mending)


@contextmanager
def _all_connections(connect, refusal):
    with ExitStack() as held:
        # More than fit, so that the slots which others hold for a moment are taken too.
        for _ in range(80):
            with suppress(refusal):
                held.enter_context(connect())
            time.sleep(0.015)
        yield


@fault("orders-db", OUT_OF_CONNECTIONS)
def postgres_connections(estate):
    """PostgreSQL on db1 is out of connections: a reporting job holds them all."""
    with _all_connections(lambda: estate.postgres("reports"), psycopg.OperationalError):
        yield


@fault("orders-db", IDLE_TRANSACTION)
def postgres_idle_transaction(estate):
    """A session on db1 is idle in a transaction, and holds rows that orders need."""
    with estate.postgres("reports", application_name="psql") as db:
        db.execute("BEGIN")
        db.execute("UPDATE products SET price = price + 10")
        yield
        db.execute("ROLLBACK")


@fault("orders-db", STOPPED)
def postgres_stopped(estate):
    """PostgreSQL on db1 is not running."""
    with estate.stopped("postgres"):
        yield


@fault("orders-db", READ_ONLY)
def postgres_read_only(estate):
    """PostgreSQL on db1 was set to read-only transactions."""
    config, setting = "db1/postgres/postgresql.conf", "default_transaction_read_only"
    with estate.edited(
        config, f"#{setting} = off", f"{setting} = on", lambda: estate.reload("postgres")
    ):
        yield


@fault("orders-db", BAD_CREDENTIALS, alias="shop", prometheus=False)
def postgres_password_rotated(estate):
    """PostgreSQL on db1 rejects shop's password."""
    change = "ALTER ROLE shop PASSWORD '{}'"
    with _postgres_does(estate, change.format("rotated"), change.format("tr0ub4dor")):
        yield


@fault("orders-db", Mechanism(r"column|schema|migration"), alias="shop", prometheus=False)
def postgres_column_renamed(estate):
    """A migration on db1 renamed a column that shop still uses."""
    rename = "ALTER TABLE orders RENAME {} TO {}"
    with _postgres_does(estate, rename.format("details", "data"), rename.format("data", "details")):
        yield


@fault("orders-db", Mechanism(r"sequence|orders id seq"), prometheus=False)
def postgres_sequence_exhausted(estate):
    """The sequence of order numbers on db1 has reached its maximum."""
    move = "SELECT setval('orders_id_seq', {})"
    back = move.format("(SELECT coalesce(max(id), 1) FROM orders)")
    with _postgres_does(estate, move.format(2**31 - 1), back):
        yield


@fault("orders-db", DISK_FULL, needs=["disks"])
def postgres_disk_full(estate):
    """The disk that holds PostgreSQL's orders on db1 is full."""
    dump = estate.fill("db1/data/shop-dump.sql.gz")
    # A few rows would still fit into pages that the table has already.
    with estate.postgres() as db, suppress(psycopg.errors.DiskFull):
        for _ in range(5000):
            db.execute("INSERT INTO orders (customer, details) VALUES (0, repeat('x', 50))")
    yield
    dump.unlink()


@fault("mysql", STOPPED)
def mariadb_killed(estate):
    """MariaDB on db2 was killed."""
    with estate.killed("mariadb"):
        yield


@fault("mysql", OUT_OF_CONNECTIONS, prometheus=False)
def mariadb_connections(estate):
    """MariaDB on db2 has too many connections."""
    with _all_connections(lambda: estate.mariadb("reports"), pymysql.OperationalError):
        yield


@fault("mysql", READ_ONLY)
def mariadb_read_only(estate):
    """MariaDB on db2 was set to read-only."""
    with _mariadb_does(estate, "SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0"):
        yield


@fault("mysql", LOCKED, prometheus=False)
def mariadb_backup_lock(estate):
    """A backup on db2 holds a global read lock, and writes wait behind it."""
    with estate.mariadb() as db:
        db.query("FLUSH TABLES WITH READ LOCK")
        yield


@fault("mysql", Mechanism(r"privilege|permission|grant|denied"), alias="stock", prometheus=False)
def mariadb_grant_revoked(estate):
    """The user stock has lost its privilege to update on db2."""
    revoke, grant = "REVOKE UPDATE ON stock.* FROM stock", "GRANT UPDATE ON stock.* TO stock"
    with _mariadb_does(estate, revoke, grant):
        yield
