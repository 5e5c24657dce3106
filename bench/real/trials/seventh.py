"""The seventh ten blind trials."""

import shutil
import threading
from contextlib import suppress

import psycopg

from bench.real.fault import fault
from bench.real.mechanisms import LOCKED, RELEASE, SLOW, STOPPED
from bench.real.scoring import Cause, Mechanism

SITE = r"storefront|shop\.example\.com"

RECOMMENDATIONS = """
local function now()
    local time = redis.call('TIME')
    return time[1] + time[2] / 1e6
end
local began, score = now(), 0
repeat
    for n = 1, 200000 do score = (score + n) % 97 end
until now() - began > 1.8
return score
"""

SIGNING = """\
    import hashlib
    import time

    signature, deadline = json.dumps(wanted).encode(), time.monotonic() + 1.5
    while time.monotonic() < deadline:
        signature = hashlib.sha256(signature).digest()
"""


@fault(
    "sessions",
    Mechanism(
        r"\blua\b|\bscripts?\b|\beval|slow.?log"
        r"|(slow|long|expensive|heavy|blocking|costly)[\w -]{0,20}commands?"
        r"|commands?.{0,40}(block|hog|monopoli|take|taking|slow)"
    ),
    harmless=(Cause("sessions", SLOW),),
)
def redis_blocked_by_script(estate):
    """A job keeps running a slow Lua script on Redis on cache1, and all other commands wait."""
    over = threading.Event()

    def recommend():
        with estate.redis() as redis:
            while not over.wait(1.5):
                redis.eval(RECOMMENDATIONS, 0)

    job = threading.Thread(target=recommend, daemon=True)
    job.start()
    yield
    over.set()
    job.join()


@fault(
    "nginx",
    Mechanism(
        r"tls.?v?1(\.[01])?\b(?!\.[23])|ssl.protocols|(tls|ssl|protocol).versions?"
        r"|(unsupported|old|obsolete|outdated|legacy|deprecated|no (common|shared))"
        r" (\w+ )?(tls|ssl|protocol)|no protocols available"
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_offers_only_old_tls(estate):
    """nginx on web1 offers only TLS 1.0 and 1.1, protocol versions that clients refuse."""
    line = "        server_name shop.example.com;\n"
    old = "        ssl_protocols TLSv1 TLSv1.1;\n"
    with estate.edited("web1/nginx.conf", line, line + old, lambda: estate.reload("nginx")):
        yield


@fault("stock", STOPPED, replica="api1", needs=["gateway"])
def replica_left_stopped(estate):
    """stock on api1 is not running: it was stopped for patching, and never started again."""
    with estate.stopped("stock-api1"):
        yield


@fault(
    "orders-db",
    Mechanism(rf"{LOCKED.patterns[0]}|share.?lock|create index|index (build|creation)"),
)
def postgres_index_built_under_lock(estate):
    """CREATE INDEX without CONCURRENTLY holds a lock on orders on db1, and inserts wait for it."""
    with estate.postgres() as db:

        def build():
            with suppress(psycopg.errors.QueryCanceled):
                db.execute("CREATE INDEX orders_search ON orders (search_key(details))")

        db.execute(
            "CREATE FUNCTION search_key(text) RETURNS text IMMUTABLE LANGUAGE plpgsql "
            "AS 'BEGIN PERFORM pg_sleep(86400); RETURN lower($1); END'"
        )
        db.execute("INSERT INTO orders (customer, product, details) VALUES (1, 1, '{}')")
        migration = threading.Thread(target=build, daemon=True)
        migration.start()
        yield
        while migration.is_alive():
            db.cancel()
            migration.join(1)
        db.execute("DROP FUNCTION search_key CASCADE")


@fault(
    "mysql",
    Mechanism(
        r"(password|credential).{0,40}(expir|lapsed|must be (changed|reset))"
        r"|expir.{0,30}(password|credential)|must (set|change|reset).{0,15}password"
        r"|\b(1820|1862)\b"
    ),
    alias="stock",
    prometheus=False,
)
def mariadb_password_expired(estate):
    """The password of the user stock on db2 has expired, so MariaDB refuses its statements."""
    with estate.mariadb() as db:
        db.query("ALTER USER stock PASSWORD EXPIRE")
    yield
    with estate.mariadb() as db:
        db.query("ALTER USER stock IDENTIFIED BY 'c0rrect-horse'")


@fault("gateway", Mechanism(r"drain"), alias="stock-api-http|stock")
def haproxy_left_draining(estate):
    """A deploy left both servers of stock draining in HAProxy on lb1, so none takes requests."""
    for host in "api1", "api2":
        estate.haproxy(f"set server stock/{host} state drain")
    yield
    for host in "api1", "api2":
        estate.haproxy(f"set server stock/{host} state ready")


@fault(
    "events",
    Mechanism(
        r"connection",
        r"limit|max.connections|\bcap(s|ped)?\b|quota|too many|maximum",
        never=r"not running",
    ),
    prometheus=False,
)
def rabbitmq_vhost_connection_limit(estate):
    """The virtual host of RabbitMQ on mq1 was left with a connection limit of 0."""
    estate.rabbitmqctl("set_vhost_limits", "-p", "/", '{"max-connections": 0}')
    estate.rabbitmqctl("close_all_connections", "maintenance")
    yield
    estate.rabbitmqctl("clear_vhost_limits", "-p", "/")


@fault(
    "stock",
    Mechanism(rf"\bcpu\b|processor|comput|busy.(loop|wait)|\bspin|hashing|{RELEASE}"),
    replica="api2",
    needs=["gateway"],
)
def canary_burns_cpu(estate):
    """A new release of stock, which only api2 has yet, burns CPU on every reservation."""
    line = "    publish(wanted)\n"
    with estate.released("stock", line, SIGNING + line, ["api2"]):
        yield


@fault(
    "payments",
    Mechanism(
        r"\b410\b|\bgone\b|retired|deprecat|sunset|discontinued|withdrawn"
        r"|(endpoint|api|path).{0,30}(removed|no longer)",
        never=r"not running|connection refused",
    ),
    prometheus=False,
)
def payments_api_retired(estate):
    """The payment service has retired the API that shop calls, and answers charges with 410."""
    with estate.edited("pay1/behaviour.json", '"charges": 201', '"charges": 410'):
        yield


@fault(
    "orders-db",
    Mechanism(
        r"disk|file.?system|space|volume|storage",
        r"\bfull\b|\bfill|\blow\b|(little|no|out of) (\w+ )?(disk|space)|running out|exhaust"
        r"|\bgr[eo]w|\b(9[5-9]|100|[0-4])(\.\d+)? ?%",
        never=r"inode",
    ),
    needs=["disks"],
)
def postgres_audit_table_fills_disk(estate):
    """A runaway audit table has grown until PostgreSQL's data disk on db1 is almost full."""
    disk = estate.disk("db1/data")
    with estate.postgres() as db:
        db.execute("CREATE TABLE audit (entry text) TABLESPACE orders")
        while (use := shutil.disk_usage(disk)).free > use.total * 0.04:
            db.execute("INSERT INTO audit SELECT repeat('x', 1000) FROM generate_series(1, 200)")
    yield
    with estate.postgres() as db:
        db.execute("DROP TABLE audit")
