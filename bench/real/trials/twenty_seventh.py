"""The twenty-seventh ten blind trials."""

import shutil
import socket
import time
from contextlib import ExitStack

from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _wait_for_replica
from bench.real.faults.databases import _mariadb_does
from bench.real.faults.proxies import HAPROXY, SITE
from bench.real.faults.queues import NO_CONSUMER
from bench.real.mechanisms import BAD_CREDENTIALS, DISK_FULL, FROZEN, RELEASE, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

NO_MODULE = r"module.?not.?found|no module|import.?error|(missing|absent) (\w+ )?(module|depend)"

UNFINISHED_UPLOAD = (
    b"POST /reservations HTTP/1.1\r\nHost: stock\r\nUser-Agent: warehouse-sync\r\n"
    b'Content-Type: application/json\r\nContent-Length: 48000\r\n\r\n{"customer": 7, '
)


# The series show that it is down, but not why it will not start.
@fault(
    "orders-db",
    Mechanism(
        r"permission|chmod|\b0?7[0-7][0-7]\b|\bmode\b|world.(read|writ|access)",
        r"director|folder|pgdata",
    ),
    prometheus=False,
    harmless=(Cause("orders-db", STOPPED),),
)
def postgres_data_directory_opened_up(estate):
    """PostgreSQL on db1 refuses to start: its data directory has invalid permissions (0777)."""
    data = estate.root / "db1/postgres"
    before = data.stat().st_mode
    estate.stop("postgres")
    data.chmod(0o777)
    estate.start("postgres", wait=False)
    wait_for(lambda: estate.state("postgres") in ("FATAL", "EXITED"), "PostgreSQL to give up")
    yield
    data.chmod(before)
    estate.start("postgres")


# Shown by mysql_global_status_access_denied_errors and aborted_connects, which rise as stock fails.
@fault(
    "mysql",
    Mechanism(
        rf"{BAD_CREDENTIALS.patterns[0]}|subnet|host (part|pattern|mask)|not allowed to connect",
        never=r"not running|too many|expired|\blocked|password (was|has been) (rotated|changed)",
    ),
    alias="stock",
)
def mariadb_account_tied_to_another_subnet(estate):
    """MariaDB on db2 denies stock access: its account was limited to a subnet that it is not in."""
    anywhere, subnet = "'stock'@'%'", "'stock'@'10.20.%'"
    rename = "RENAME USER {} TO {}"
    with _mariadb_does(estate, rename.format(anywhere, subnet), rename.format(subnet, anywhere)):
        yield


# Shown by redis_up of cache2, while cache1 is up and has lost its replica.
@fault("sessions", STOPPED, replica="cache2", public=True, harmless=REPLICA_CUT_OFF)
def redis_replica_killed(estate):
    """The Redis replica on cache2 was killed and is not running; its primary serves on."""
    with estate.killed("redis-cache2"):
        yield
    _wait_for_replica(estate)


# The series show a broker that has lost its clients, but not that it was drained.
@fault(
    "events",
    Mechanism(
        r"maintenance|drain|listeners?.{0,30}(suspend|paus)|(suspend|paus).{0,30}listeners?",
        never=r"alarm|crashed|killed",
    ),
    needs=["mailer"],
    prometheus=False,
    harmless=(
        Cause("events", Mechanism(r"refus|not listen|unreachable", never="not running|crashed")),
        Cause("events", NO_CONSUMER),
    ),
)
def rabbitmq_left_drained_after_upgrade(estate):
    """RabbitMQ on mq1 was drained for an upgrade and left in maintenance mode, closed to all."""
    estate.rabbitmqctl("eval", "rabbit_maintenance:drain().")
    yield
    estate.rabbitmqctl("eval", "rabbit_maintenance:revive().")


# The series show a failed probe and an idle frontend, but not where it listens.
@fault(
    "gateway",
    Mechanism(
        r"\b8880\b|(wrong|another|different|other|changed|new) (\w+ )?port"
        r"|(\bport|\bbind)\b.{0,40}(changed|moved|typo|instead)",
        never=r"not running|(health.?check|backend|server)s?'?s? port",
    ),
    alias="stock-api",
    prometheus=False,
)
def haproxy_binds_a_mistyped_port(estate):
    """A change has HAProxy on lb1 listen on port 8880 in place of 8080, where clients come."""
    bind = f"bind {estate.ip('lb1')}"
    with estate.edited(HAPROXY, f"{bind}:8080", f"{bind}:8880", lambda: estate.reload("haproxy")):
        yield


# Shown by probe_duration_seconds and by the scrape of web1, which last until their timeouts where
# a refusal would be instant, while shop is up and idle.
@fault("nginx", FROZEN, alias=SITE)
def nginx_hangs(estate):
    """nginx on web1 is frozen by a signal: it takes connections and answers none."""
    with estate.frozen("nginx"):
        yield


# Shown by app_info of app2, which changes as its checkouts begin to fail.
@fault("shop", Mechanism(rf"{RELEASE}|{NO_MODULE}", never=r"not running"), replica="app2")
def canary_imports_what_is_not_installed(estate):
    """The new release of shop on app2 imports a library that is not installed; checkouts fail."""
    line = '    customer = order["customer"]\n'
    # Imported late, so that the replica starts and passes its health check.
    added = '    import vat_rates\n\n    order["vat"] = vat_rates.of(customer)\n'
    with estate.released("shop", line, line + added, hosts=["app2"]):
        yield


# The series show a replica that does not answer, but not what holds it.
@fault(
    "stock",
    Mechanism(
        r"thread|worker|slow.?loris|upload|request bod|connections",
        r"exhaust|starv|saturat|\b(held|holds?|holding|busy)\b|tied up|occup|used up|slow.?loris"
        r"|stalled|unfinished|incomplete",
        never=r"not running|sigstop|deadlock",
    ),
    replica="api1",
    needs=["gateway"],
    prometheus=False,
    harmless=(Cause("stock", Mechanism(FROZEN.patterns[0], never="sigstop|signal"), "api1"),),
)
def stalled_uploads_hold_a_replicas_threads(estate):
    """All threads of stock on api1 are held by a sync job's uploads, which stalled halfway."""
    with ExitStack() as held:
        for _ in range(24):
            client = held.enter_context(socket.create_connection((estate.ip("api1"), 8000), 5))
            client.sendall(UNFINISHED_UPLOAD)
        yield


# Shown by node_filesystem_avail_bytes of app2, which falls in steps to nothing.
@fault("shop", DISK_FULL, replica="app2", needs=["disks"])
def backups_are_never_pruned(estate):
    """The data disk of app2 is full of backups that nobody prunes; receipts cannot be written."""
    for number, share in enumerate((0.87, 0.9, 0.93, 1.0), start=1):
        estate.folder("app2/data/backups")
        time.sleep(2)
        # `fill` dates its file last week, but this job is still running.
        estate.fill(f"app2/data/backups/receipts-{number:04}.tar", share).touch()
    yield
    shutil.rmtree(estate.root / "app2/data/backups")


# The series show that one replica fails to read items, but not whom it asks.
@fault(
    "stock",
    Mechanism(
        r"memcache|cache (address|setting|server|host|endpoint)",
        r"redis|6379|cache2|misconfig|stock\.json"
        r"|(wrong|another|different|changed) (\w+ )?(address|host|port|server|setting|endpoint)",
        never=r"not running|memcached (on memo1 )?is (down|stopped)",
    ),
    replica="api2",
    needs=["memcached", "sessions", "gateway"],
    prometheus=False,
)
def replica_takes_redis_for_memcached(estate):
    """The memcached setting of stock on api2 names Redis on cache2, so its item lookups fail."""
    change = estate.at("memo1", 11211), estate.at("cache2", 6379)
    with estate.edited("api2/stock.json", *change, lambda: estate.roll("stock", "api2")):
        yield
