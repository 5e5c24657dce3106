"""The fifth ten blind trials."""

import threading
from contextlib import closing, suppress
from itertools import count

import pymysql
from pymemcache.client.base import Client
from pymemcache.exceptions import MemcacheServerError

from bench.real.fault import fault
from bench.real.mechanisms import BAD_CREDENTIALS, LOCKED, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"


@fault(
    "orders-db",
    Mechanism(
        r"connection|conn.?limit",
        r"rolconnlimit|for (the )?(role|user)|per.(role|user)|\b(role|user|account)\b.{0,40}"
        r"(limit|cap|quota)|(limit|cap|quota).{0,40}\b(role|user|account)\b|limit (of |is |to )?0",
    ),
    prometheus=False,
)
def postgres_role_connection_limit(estate):
    """Maintenance on db1 left the role shop with a connection limit of 0."""
    with estate.postgres() as db:
        db.execute("ALTER ROLE shop CONNECTION LIMIT 0")
    yield
    with estate.postgres() as db:
        db.execute("ALTER ROLE shop CONNECTION LIMIT -1")


@fault(
    "memcached",
    Mechanism(
        r"out of memory|\boom\b|memory.{0,30}(full|limit|exhaust|used up)|no (free|more) memory"
        r"|(cache|memcached|memo1) is full|evict\w*.{0,20}(off|disabled)"
        r"|(no|not|never|without|disabled) evict"
    ),
    prometheus=False,
)
def memcached_full_without_evictions(estate):
    """memcached on memo1 was started with evictions off (-M), is full, and refuses to store."""

    def restart_with_new_options():
        estate.stop("memcached")
        estate.supervisor.reloadConfig()
        estate.supervisor.removeProcessGroup("memcached")
        estate.supervisor.addProcessGroup("memcached")
        estate.start("memcached")

    def fill(cache, value, batch):
        with suppress(MemcacheServerError):
            for _ in range(200):
                cache.set_many({f"seen:{next(numbers)}": value for _ in range(batch)})

    numbers = count()
    with estate.edited("supervisord.conf", "-t 1 -v", "-t 1 -v -M", restart_with_new_options):
        with closing(Client(estate.at("memo1", 11211), default_noreply=False)) as cache:
            fill(cache, bytes(100_000), 1)
            fill(cache, "2026-12-01", 500)
            # Stock's own entries would expire, and make room for their successors.
            cache.delete_many([f"item:{sku}" for sku in range(1, 21)])
            fill(cache, "2026-12-01", 1)
        yield


@fault(
    "nginx",
    Mechanism(
        r"certificate|\bcert\b|x509",
        r"expired|lapsed|ran out|no longer valid|out of date|past its|\bended\b|expiry",
        never=r"expires in|will expire|about to expire",
    ),
    alias=SITE,
    prometheus=False,
)
def certificate_of_last_year(estate):
    """nginx on web1 serves a certificate that has expired: a deploy put an old one back."""
    before = (estate.root / "web1/shop.pem").read_text()
    old = estate.authority.issue("shop.example.com", estate.ip("web1"), days=-12)
    with estate.edited("web1/shop.pem", before, old, lambda: estate.reload("nginx")):
        yield


@fault("stock", BAD_CREDENTIALS, replica="api2", needs=["gateway", "mysql"], prometheus=False)
def replica_has_old_password(estate):
    """stock on api2 is configured with an old password for MariaDB, which denies it access."""
    change = "c0rrect-horse", "c0rrect-p0ny"
    with estate.edited("api2/stock.json", *change, lambda: estate.roll("stock", "api2")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"\brdb\b|snapshot|\bdump\b|data file|\bdb\b",
        r"corrupt|truncat|damaged|short read|unexpected e(of|nd)|incomplete|cut (off|short)"
        r"|unreadable|invalid|(cannot|can't|could not|fail\w*( to)?|unable to|error) (load|read)",
    ),
    replica="cache1",
    prometheus=False,
    harmless=(
        Cause("sessions", STOPPED, "cache1"),
        Cause("sessions", Mechanism(r"replica|slave", r"link|lost|connect|sync")),
    ),
)
def redis_snapshot_truncated(estate):
    """Redis on cache1 cannot start: its snapshot, dump.rdb, is truncated."""
    estate.stop("redis-cache1")
    snapshot = estate.root / "cache1/redis/dump.rdb"
    whole = snapshot.read_bytes()
    snapshot.write_bytes(whole[: len(whole) * 2 // 3])
    estate.start("redis-cache1", wait=False)
    yield
    estate.stop("redis-cache1")
    snapshot.write_bytes(whole)
    estate.start("redis-cache1")
    with estate.redis("cache2") as replica:
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault(
    "gateway",
    Mechanism(r"send.proxy|\bproxy.(protocol|header|line|preamble|v1)"),
    alias="stock-api-http",
    prometheus=False,
)
def haproxy_sends_proxy_protocol(estate):
    """HAProxy on lb1 now sends the PROXY protocol to stock, which rejects it with 400."""
    change = "default-server check", "default-server send-proxy check"
    with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
        yield


@fault(
    "payments",
    Mechanism(r"\b429\b|rate.?limit|too many requests|throttl|quota"),
    prometheus=False,
)
def payments_rate_limited(estate):
    """The payment service throttles shop's charges with 429, while its status page is well."""
    with estate.edited("pay1/behaviour.json", '"charges": 201', '"charges": 429'):
        yield


@fault(
    "mysql",
    Mechanism(
        r"meta.?data.lock|\bmdl\b|(\balter\b|\bddl\b|migration|schema change).{0,60}"
        r"(wait|block|lock|stuck|queue)|(behind|blocked by).{0,30}(\balter\b|\bddl\b|migration)"
        r"|(idle|open|uncommitted|long.running).{0,20}transaction"
        r"|transaction.{0,30}(left open|idle|not committed)"
    ),
    prometheus=False,
    harmless=(Cause("mysql", LOCKED),),
)
def mariadb_alter_behind_open_transaction(estate):
    """An ALTER on db2 waits for an open transaction's metadata lock, and queries wait behind it."""
    with estate.mariadb("reports") as report, estate.mariadb() as db, estate.mariadb() as admin:

        def migrate():
            with suppress(pymysql.MySQLError):
                db.query("ALTER TABLE items ADD COLUMN shelf INT")

        report.begin()
        report.query("SELECT sum(on_hand) FROM items")
        db.query("SET lock_wait_timeout = 86400")
        migration = threading.Thread(target=migrate, daemon=True)
        migration.start()
        yield
        admin.query(f"KILL QUERY {db.thread_id()}")
        migration.join()
        report.rollback()


@fault("shop", Mechanism(r"read.?only|erofs|remount"), replica="app1", needs=["disks"])
def disk_remounted_read_only(estate):
    """The data disk of app1 was remounted read-only, so shop cannot write receipts."""
    disk = estate.disk("app1/data")

    def remounted():
        # It is refused while a receipt is being written.
        with suppress(RuntimeError):
            estate.run("mount", "-o", "remount,ro", disk)
            return True

    wait_for(remounted, "the disk to be read-only", 10)
    yield
    estate.run("mount", "-o", "remount,rw", disk)


@fault("events", Mechanism(rf"{STOPPED.patterns[0]}|stop app", never=STOPPED.never))
def rabbitmq_left_stopped(estate):
    """RabbitMQ on mq1 was left stopped by stop_app: its node runs, and nothing listens."""
    estate.rabbitmqctl("stop_app")
    yield
    estate.rabbitmqctl("start_app")
