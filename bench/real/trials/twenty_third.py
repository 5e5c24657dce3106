"""The twenty-third ten blind trials."""

import time
from contextlib import ExitStack, suppress

import psycopg
import pymysql

from bench.real.fault import fault
from bench.real.faults.caches import _set
from bench.real.faults.databases import _all_connections, _mariadb_does, _postgres_does
from bench.real.faults.proxies import NGINX, SITE
from bench.real.mechanisms import DISK_FULL, EXPORTER_DEAD, FROZEN, OUT_OF_CONNECTIONS, RELEASE
from bench.real.scoring import Cause, Mechanism

LEAK = (
    r"leak|unclosed|(never|not|n't|without|no longer) (\w+ )?(clos|releas)"
    r"|(left|leaves|keeps?) (\w+ ){0,3}open"
)

CONNECTING = """\
        own = redis.from_url(app.config["REDIS_URL"], socket_timeout=2)
        own.expire(key, 3600)
        app.extensions.setdefault("clients", []).append(own)
"""

# A batch that fails is closed again, which leaves the worker enough to accept and be scraped.
OPENING = """\
    app.extensions.setdefault("labels", []).extend([open("stock.json") for _ in range(40)])
"""


# Shown by redis_connected_clients, which climbs to redis_config_maxclients in step with shop's
# process_open_fds, from the moment that its app_info changes.
@fault(
    "shop",
    Mechanism(
        r"connection|client|socket",
        rf"{LEAK}|({RELEASE}).{{0,100}}(pil(e|es|ing) up|accumulat|climb|grow|exhaust|use[ds] up)",
        r"redis|sessions|cache1",
        never=r"leaks (memory|threads)|memory leak|connections to (postgres|orders)",
    ),
    alias="sessions|redis|cache1",
    needs=["sessions"],
    harmless=(Cause("sessions", OUT_OF_CONNECTIONS), Cause("shop", Mechanism(RELEASE))),
)
def release_leaks_redis_connections(estate):
    """The new release of shop leaks connections to Redis on cache1, until none is left."""
    with (
        estate.redis() as redis,
        _set(redis, "maxclients", 64),
        estate.released("shop", "        carts.expire(key, 3600)\n", CONNECTING),
    ):
        yield


# The series show writes that stop, but not the pause.
@fault(
    "sessions",
    Mechanism(
        r"client.pause|\bpaus\w+ (\w+ ){0,3}(writes?|clients?|commands?)"
        r"|(writes?|clients?|commands?)\b.{0,40}\b(paus|suspended|postponed)",
        never=r"sigstop|by (a )?signal|not running|maxmemory|\blua\b",
    ),
    prometheus=False,
)
def redis_left_paused_by_switchover(estate):
    """An abandoned switchover left writes paused on Redis on cache1 (CLIENT PAUSE WRITE)."""
    with estate.redis(client_name="switchover") as redis:
        redis.client_pause(3_600_000, all=False)
        yield
        redis.client_unpause()


# Shown by pg_stat_activity_count{state="active"}, which climbs to pg_settings_max_connections as
# the age of the oldest transaction grows.
@fault(
    "orders-db",
    Mechanism(
        *OUT_OF_CONNECTIONS.patterns,
        r"(long|slow|stuck|hung|active|running|unfinished)\W(\w+\W){0,2}"
        r"(quer|statement|session|backend|transaction|connection)|report|\bcron|pg.sleep",
        never=r"not running|idle in (a )?transaction|shop leaks|deadlock",
    ),
    harmless=(Cause("orders-db", OUT_OF_CONNECTIONS),),
)
def postgres_reports_pile_up(estate):
    """Long queries of an overlapping report job pile up on db1, and take all its connections."""
    with estate.postgres() as admin, ExitStack() as runs:
        # More than fit, so that the slots which others hold for a moment are taken too.
        for _ in range(60):
            with suppress(psycopg.OperationalError):
                run = estate.postgres("reports", application_name="cron")
                runs.callback(run.close)
                run.pgconn.send_query(b"SELECT pg_sleep(3600) /* sales by hour */")
            time.sleep(0.3)
        yield
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reports'"
        )


# The series show rollbacks, but not what is refused.
@fault(
    "orders-db",
    Mechanism(
        r"permission|privilege|grant|revok|\busage\b|42501",
        r"sequence|orders.id.seq",
        never=r"maximum value|exhausted|duplicate key|wrong password|row.level",
    ),
    prometheus=False,
)
def postgres_sequence_not_granted(estate):
    """A rewrite of the grants on db1 left shop no privilege on the sequence of orders."""
    sequence = "ALL ON SEQUENCE orders_id_seq"
    with _postgres_does(estate, f"REVOKE {sequence} FROM shop", f"GRANT {sequence} TO shop"):
        yield


# Shown by process_open_fds of api2, which climbs to process_max_fds once its app_info changes.
@fault(
    "stock",
    Mechanism(
        r"descriptor|\bfds?\b|open files|file handle|emfile|nofile",
        rf"{LEAK}|climb|grow|accumulat|ris(es|ing)|\brose\b|{RELEASE}",
        never=r"leaks (memory|threads|channels)|memory leak|limit (was|has been) (lowered|cut)",
    ),
    replica="api2",
    needs=["gateway"],
    harmless=(
        Cause("stock", Mechanism(RELEASE), "api2"),
        Cause("stock", Mechanism(r"descriptor|open files"), "api2"),
    ),
)
def canary_leaks_open_files(estate):
    """A new release of stock, which only api2 has yet, leaks file descriptors up to its limit."""
    line = "def item(sku):\n"
    with estate.released("stock", line, line + OPENING, ["api2"]):
        yield


# The server's own limit is far off, and no series has the account's.
@fault(
    "mysql",
    Mechanism(
        r"max.user.connections|\b(1226|1203)\b|per.(user|account)"
        r"|(user|account)\b.{0,50}(connection (limit|quota|cap)|(limit|quota|cap) of (\w+ )?conn"
        r"|its \d+ connections)|connection (limit|quota|cap).{0,30}(user|account)",
        never=r"per.hour|max.questions|password|not running",
    ),
    prometheus=False,
)
def mariadb_account_out_of_connections(estate):
    """A job that shares the account stock on db2 holds all of its max_user_connections, 5."""
    limit = "ALTER USER stock WITH MAX_USER_CONNECTIONS {}"
    account = {"user": "stock", "password": "c0rrect-horse", "database": "stock"}

    def connect():
        return pymysql.connect(host=estate.ip("db2"), port=3306, ssl_disabled=True, **account)

    with (
        _mariadb_does(estate, limit.format(5), limit.format(0)),
        _all_connections(connect, pymysql.MySQLError),
    ):
        yield


# Shown by node_filesystem_avail_bytes of app2, which falls to 0 as its checkouts begin to fail.
@fault("shop", DISK_FULL, replica="app2", needs=["disks"])
def core_dumps_fill_the_disk(estate):
    """The data disk of app2 is full of core dumps, so shop cannot write receipts there."""
    folder = estate.folder("app2/data/crash")
    dumps = []
    for pid, share in (20417, 0.89), (20562, 0.94), (20731, 1.0):
        dumps.append(estate.fill(f"app2/data/crash/core.thumbnailer.{pid}", share))
        dumps[-1].touch()
        time.sleep(2)
    yield
    for dump in dumps:
        dump.unlink()
    folder.rmdir()


# The series show a failing probe and an idle shop, but not the handshakes.
@fault(
    "nginx",
    Mechanism(
        r"\b(tls|ssl|https)\b",
        r"upstream|backend|proxy.pass|\bshop\b(?!\.)",
        r"plain|clear.?text|wrong version|scheme|proxy.pass|mismatch|handshak"
        r"|(speaks?|serves?|only|instead of|rather than) http\b",
        never=r"expired|untrusted|client certificate|wrong port|lost its ssl",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_speaks_tls_to_shop(estate):
    """proxy_pass of nginx on web1 now says https, and its upstream shop speaks plain HTTP."""
    change = "proxy_pass http://shop", "proxy_pass https://shop"
    with estate.edited(NGINX, *change, lambda: estate.reload("nginx")):
        yield


# Shown by scrapes of api1 that last their whole timeout, and by HAProxy's check status, L7TOUT.
@fault("stock", FROZEN, replica="api1", needs=["gateway"])
def stock_replica_suspended(estate):
    """stock on api1 is frozen by a signal: it takes connections and answers none."""
    with estate.frozen("stock-api1"):
        yield


# Shown by up of web1, which falls to 0 while the probe through nginx and shop's traffic go on.
@fault("nginx", EXPORTER_DEAD, alias="exporter|prometheus|monitoring")
def nginx_exporter_killed(estate):
    """The exporter on web1 is dead; nginx itself is well."""
    with estate.killed("nginx-exporter-web1"):
        yield
