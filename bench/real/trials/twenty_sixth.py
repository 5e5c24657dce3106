"""The twenty-sixth ten blind trials."""

import os
import resource
import signal
import subprocess
import time
from contextlib import suppress

import redis

from bench.real.fault import fault
from bench.real.faults.caches import _wait_for_replica
from bench.real.faults.databases import _postgres_does
from bench.real.faults.monitoring import CONFIG
from bench.real.faults.proxies import HAPROXY, NGINX, SITE
from bench.real.mechanisms import FROZEN, RELEASE, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for
from bench.real.trials.thirteenth import _repeating
from bench.real.trials.twenty_fourth import LOOP

UNROUTABLE = r"unroutable|no.route|(cannot|can't|not) be routed|(no|any) queue"
MEMORY_FULL = r"max.?memory|\boom\b|out of memory|memory.{0,30}(limit|full)|fill\w*.{0,40}memory"

AUDIT = """
CREATE FUNCTION record_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO order_history (id, at) VALUES (NEW.id, now());
    RETURN NEW;
END $$;
CREATE TABLE order_history (id int, at timestamptz);
CREATE TRIGGER orders_changed AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION record_change();
DROP TABLE order_history;
"""

CATCH_ALL = """\
    server {{
        listen {public} ssl default_server;
        ssl_reject_handshake on;
    }}
"""


def _signal_all(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def _children(estate, program):
    argv = ["pgrep", "--parent", str(estate.pid(program))]
    return [int(pid) for pid in subprocess.check_output(argv).split()]


# The series show rollbacks, but not what fails.
@fault(
    "orders-db",
    Mechanism(
        r"trigger|record.change|order.history",
        r"not exist|missing|dropped|undefined|no longer exists|\bgone\b|non.?existent|removed",
        never=r"not running|permission",
    ),
    prometheus=False,
    harmless=(
        Cause("orders-db", Mechanism(r"table|relation", r"not exist|missing", never="column")),
    ),
)
def postgres_trigger_outlives_its_table(estate):
    """A trigger on orders on db1 still writes to order_history, a table that was dropped."""
    with _postgres_does(estate, AUDIT, "DROP FUNCTION record_change CASCADE"):
        yield


# Shown by rabbitmq_global_messages_unroutable_returned_total, which rises once stock's app_info
# has changed, while the queue and its consumer stay.
@fault(
    "stock",
    Mechanism(
        rf"{UNROUTABLE}|routing.key|(wrong|misspel\w+|non.?existent|another) queue",
        rf"{RELEASE}|routing.key|misspel|typo",
        never=r"not running|queue.{0,30}deleted",
    ),
    needs=["events", "mailer"],
    harmless=(
        Cause("stock", Mechanism(RELEASE)),
        Cause("stock", Mechanism(UNROUTABLE, never="deleted")),
        Cause("events", Mechanism(UNROUTABLE, never="deleted")),
    ),
)
def release_misspells_routing_key(estate):
    """The new release of stock misspells its routing key, so its messages are unroutable."""
    with estate.released("stock", '"", "reservations"', '"", "reservation"'):
        yield


# The series show a failed probe, but not why the handshake ends.
@fault(
    "nginx",
    Mechanism(
        r"reject.handshake|\bsni\b|unrecogni[sz]ed.name|server.name"
        r"|(default.server|catch.all).{0,60}(reject|refus)",
        never=r"not running|expired|untrusted",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_rejects_clients_without_sni(estate):
    """A new default server of nginx on web1 rejects TLS handshakes with no SNI, as clients' are."""
    line = "    upstream shop {\n"
    added = CATCH_ALL.format(public=estate.at("web1", 8443))
    with estate.edited(NGINX, line, added + line, lambda: estate.reload("nginx")):
        yield


# Shown by prometheus_target_scrapes_exceeded_body_size_limit_total.
@fault(
    "prometheus",
    Mechanism(
        r"body.size|(size|bytes?).{0,20}limit|limit.{0,30}(size|bytes)|too (large|big)",
        never=r"sample.limit|label.limit|not running",
    ),
    needs=["orders-db"],
)
def prometheus_body_size_limit(estate):
    """Prometheus drops the scrapes of db1 for exceeding a new body_size_limit; db1 is well."""
    line = "- job_name: orders-db\n"
    change = line, line + "  body_size_limit: 10KB\n"
    with estate.edited(CONFIG, *change, lambda: estate.reload("prometheus")):
        yield


# The series show that stock fails, but not what is wrong with its table.
@fault(
    "mysql",
    Mechanism(
        r"tablespace|\.ibd|data file|\b1814\b",
        r"discard|missing|\bgone\b|not (been )?imported|\bno\b|without|lost|removed",
        never=r"not running|\bfull\b|permission",
    ),
    prometheus=False,
)
def mariadb_tablespace_discarded(estate):
    """A restore on db2 discarded the tablespace of items, and never imported the backup's."""
    with estate.mariadb() as db, db.cursor() as cursor:
        cursor.execute("SELECT sku, on_hand, reserved FROM items")
        rows = cursor.fetchall()
        cursor.execute("SHOW CREATE TABLE items")
        _, definition = cursor.fetchone()
        cursor.execute("ALTER TABLE items DISCARD TABLESPACE")
    yield
    with estate.mariadb() as db, db.cursor() as cursor:
        cursor.execute("DROP TABLE items")
        cursor.execute(definition)
        cursor.executemany("INSERT INTO items (sku, on_hand, reserved) VALUES (%s, %s, %s)", rows)


# Shown by redis_commands_total of xadd, which appears as redis_memory_used_bytes climbs to its
# limit, while the number of keys stays as it was.
@fault(
    "sessions",
    Mechanism(
        MEMORY_FULL,
        r"stream|xadd|(big|large|huge|giant|single|one|oversized) (\w+ )?key",
        never=r"not running|lowered",
    ),
    harmless=(Cause("sessions", Mechanism(MEMORY_FULL, never="lowered")),),
)
def redis_stream_never_trimmed(estate):
    """A stream that nobody trims has filled Redis on cache1 to its memory limit; writes fail."""
    refusals = []
    with estate.redis(client_name="click-tracker") as client:

        def append(_over):
            try:
                for _ in range(8):
                    client.xadd("clickstream", {"batch": os.urandom(10_000).hex()})
            except redis.OutOfMemoryError:
                refusals.append(time.monotonic())

        with _repeating(append, 0.05):
            wait_for(lambda: refusals, "Redis to fill")
            yield
        client.delete("clickstream")
    _wait_for_replica(estate)


# The series show servers that fail, but not what HAProxy says to them.
@fault(
    "gateway",
    Mechanism(r"http.?2|\bh2c?\b", never=r"not running|certificate"),
    alias="stock-api",
    prometheus=False,
)
def haproxy_speaks_http2_to_stock(estate):
    """HAProxy on lb1 now speaks HTTP/2 (proto h2) to stock, which speaks only HTTP/1.1."""
    change = "default-server check", "default-server proto h2 check"
    with estate.edited(HAPROXY, *change, lambda: estate.reload("haproxy")):
        yield


# The series show that one replica fails, on a disk with room.
@fault(
    "shop",
    Mechanism(
        r"file.size|fsize|efbig|file (is )?too large|errno 27|ulimit -f|size of (a |its )?files?",
        never=r"not running|disk is full|no space|inode|descriptor",
    ),
    replica="app1",
    prometheus=False,
)
def replica_has_file_size_limit(estate):
    """shop on app1 has a file size limit (ulimit -f) of 1 kB, too small for its receipts."""
    workers = _children(estate, "shop-app1")
    before = resource.prlimit(workers[0], resource.RLIMIT_FSIZE)
    processes = [estate.pid("shop-app1"), *workers]
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (1024, before[1]))
    yield
    for pid in processes:
        resource.prlimit(pid, resource.RLIMIT_FSIZE, before)


# Shown by scrape_duration_seconds of db1, which sits at its timeout where a refusal would be
# instant, while shop's requests hang.
@fault("orders-db", FROZEN)
def postgres_suspended(estate):
    """PostgreSQL on db1 is frozen by a signal: it takes connections and answers none."""
    with estate.frozen("postgres"):
        # Each backend leads a process group of its own, which the first signal misses.
        backends = _children(estate, "postgres")
        _signal_all(backends, signal.SIGSTOP)
        try:
            yield
        finally:
            _signal_all(backends, signal.SIGCONT)


# Shown by process_start_time_seconds of api2, which is new each time that up returns.
@fault(
    "stock",
    Mechanism(LOOP),
    replica="api2",
    needs=["gateway"],
    harmless=(Cause("stock", STOPPED, "api2"), Cause("stock", Mechanism("restart"), "api2")),
)
def replica_in_restart_loop(estate):
    """stock on api2 is in a restart loop: it is killed every few seconds, and started again."""
    deaths = []

    def kill(over):
        with estate.killed("stock-api2"):
            deaths.append(time.monotonic())
            over.wait(6)

    with _repeating(kill, 3):
        # A single death would not yet be a loop.
        wait_for(lambda: len(deaths) >= 2, "two deaths")
        yield
