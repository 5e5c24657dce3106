"""The sixteenth ten blind trials."""

import shutil
from contextlib import closing
from http.client import HTTPConnection

import pika
from pymemcache.client.base import Client

from bench.real.fault import fault
from bench.real.mechanisms import BAD_CREDENTIALS, DISK_FULL, RELEASE, STOPPED
from bench.real.parts.monitoring import REQUESTS
from bench.real.parts.services import APPS, FIRST_RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"
PRIMARY = r"(primary|master|upstream)"
ASTRAY = (
    r"(wrong|incorrect|old|former|retired|decommissioned|stale|unknown|different|non.?existent)"
)

PLAIN = """\
        if (hit := cache.get(key)) is not None:
            return json.loads(hit)
        value = compute()
        cache.set(key, json.dumps(value), expire=2)
"""

COMPRESSED = """\
        import zlib

        if (hit := cache.get(key)) is not None:
            return json.loads(zlib.decompress(hit) if hit.startswith(b"x") else hit)
        value = compute()
        cache.set(key, zlib.compress(json.dumps(value).encode()), expire=3600)
"""

GUARDED = """\
userlist operators
    user ops insecure-password st4ts-only
frontend stats
    http-request auth realm stats unless { http_auth(operators) }
"""


# Shown by redis_master_link_up of cache2, which falls to 0 as its label master_host changes to an
# address that no target has, while cache1 is up and has lost its replica.
@fault(
    "sessions",
    Mechanism(
        rf"\b{ASTRAY} (\w+ )?({PRIMARY}|address|host|ip\b)|re.?pointed|mis.?(point|direct)"
        rf"|({PRIMARY}|address|replicaof|slaveof).{{0,50}}"
        r"(changed|(is|was) (wrong|retired|decommissioned)|(not|n't|no longer) exist)"
        r"|(instead of|rather than|in place of|other than|\bnot) (\w+ ){0,3}cache1\b(?! itself)"
        r"|\b127\.\d+\.\d+\.250\b",
        never=r"(wrong|bad|invalid) (\w+ )?password|wrongpass|output buffer|was promoted",
    ),
    replica="cache2",
    harmless=(
        Cause(
            "sessions",
            Mechanism(
                r"replica|\blink\b",
                r"\bdown\b|broken|\blost\b|disconnected|(not|n't) (connect|reach)",
                never=r"password|buffer|not running",
            ),
        ),
    ),
)
def redis_replica_follows_retired_primary(estate):
    """The Redis replica on cache2 was pointed at a retired primary's address; its link is down."""
    rule = "ReplicaBehind", "redis_master_link_up == 0", "{{ $labels.instance }} gets no updates"
    with estate.redis("cache2") as replica, estate.alerting_on(*rule):
        # An address in the estate's own network that no host has.
        replica.execute_command("REPLICAOF", f"{estate.network}.250", 6379)
        yield
        replica.execute_command("REPLICAOF", estate.ip("cache1"), 6379)
        wait_for(lambda: replica.info("replication")["master_link_status"] == "up", "the link")


# Shown by its probe, which fails at once and with no status code, as shop's checkouts start to.
@fault(
    "payments",
    Mechanism(
        rf"{STOPPED.patterns[0]}|outage|offline|(not|n't) accept\w* (\w+ )?connection"
        r"|refusing (\w+ )?connection|connections? (\w+ ){0,3}fail",
        never=r"(answers|returns|responds)( \w+){0,3} (4\d\d|50[234])\b|(is|are) (slow|frozen)",
    ),
    needs=["shop"],
)
def payments_is_down(estate):
    """The payment service is down: it refuses connections, so shop's checkouts fail."""
    with estate.stopped("payments"):
        yield


# Shown by app_info, whose version goes back from 1.4.0 to 1.3.2 as the errors begin.
@fault(
    "shop",
    Mechanism(
        rf"{RELEASE}|downgrad|roll(ed)?.?back|revert|\bbuild\b|1\.3\.2",
        r"1\.3\.2|downgrad|rolled.back|reverted|customer id|schema|column"
        r"|\b(old|older|outdated|obsolete|stale|earlier) (\w+ )?(release|version|build|code)",
    ),
    needs=["orders-db"],
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def old_release_deployed_again(estate):
    """An old release of shop, 1.3.2, was deployed again, and uses a column that is long gone."""
    hosts, old = ("app1", "app2"), "1.3.2"
    source = (APPS / "shop.py").read_text().replace("orders (customer,", "orders (customer_id,")

    def deploy(version):
        for host in hosts:
            link = estate.root / host / "next"
            link.symlink_to(estate.root / host / "releases" / version)
            link.replace(estate.root / host / "current")
            estate.roll("shop", host)

    for host in hosts:
        estate.write(f"{host}/releases/{old}/shop.py", source)
    deploy(old)
    yield
    deploy(FIRST_RELEASE)
    for host in hosts:
        shutil.rmtree(estate.root / host / "releases" / old)


# Shown by pg_settings_autovacuum, which is 0, and by pg_stat_user_tables_n_dead_tup of orders,
# which jumps as the disk fills.
@fault(
    "orders-db",
    Mechanism(
        r"bloat|dead.(tup|row)|(old|obsolete) row versions|unvacuumed"
        r"|vacuum\w*.{0,30}(\boff\b|disabled|(not|n't) run|\b0\b)"
        r"|(\bno|\bnot|n't|never|disabled|without|turned off) (\w+ )?(auto.?)?vacuum",
        never=r"replication slot|temporary files",
    ),
    needs=["disks", "hosts"],
    harmless=(Cause("orders-db", DISK_FULL),),
)
def postgres_table_bloats_without_vacuum(estate):
    """Autovacuum is off on db1, and dead rows have bloated orders until its disk is almost full."""
    disk = estate.disk("db1/data/orders")

    def free():
        use = shutil.disk_usage(disk)
        return use.free / use.total

    with estate.postgres() as db:
        db.execute("ALTER SYSTEM SET autovacuum = off")
        db.execute("SELECT pg_reload_conf()")
    # One transaction, so that no page is pruned meanwhile. Each round takes a third of a megabyte.
    with estate.postgres(application_name="backfill") as db, db.transaction():
        db.execute(
            "INSERT INTO orders (customer, product, details) "
            "SELECT 0, 1, repeat('x', 1500) FROM generate_series(1, 200)"
        )
        for _ in range(400):
            if free() < 0.04:
                break
            db.execute("UPDATE orders SET at = clock_timestamp() WHERE customer = 0")
    yield
    with estate.postgres() as db:
        db.execute("DELETE FROM orders WHERE customer = 0")
        # Its own disk has no room for the rewrite.
        db.execute("ALTER TABLE orders SET TABLESPACE pg_default")
        db.execute("VACUUM FULL orders")
        db.execute("ALTER TABLE orders SET TABLESPACE orders")
        db.execute("ALTER SYSTEM RESET autovacuum")
        db.execute("SELECT pg_reload_conf()")


# The series show that reservations fail, but not why.
@fault(
    "mysql",
    Mechanism(
        r"binlog.format|\b1665\b|isolation|read.committed|statement.(based|format|mode|logging)"
        r"|row.(based|logging|format)|(binlog|binary log)\w*.{0,30}\b(format|mode)\b"
    ),
    prometheus=False,
    harmless=(Cause("mysql", Mechanism(r"restarted")),),
)
def mariadb_isolation_conflicts_with_binlog(estate):
    """db2 was set to READ COMMITTED, which binlog_format STATEMENT cannot log, so updates fail."""
    line = "max_connections = 40\n"
    change = line, line + "log_bin = binlog\nbinlog_format = STATEMENT\n"
    with estate.edited("db2/my.cnf", *change, lambda: estate.restart("mariadb")):
        # The restart is no part of the fault.
        estate.wait_until_well()
        with estate.mariadb() as admin:
            admin.query("SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED")
        yield
    for log in (estate.root / "db2/mysql").glob("binlog.*"):
        log.unlink()


# Shown by rabbitmq_queue_consumers, which goes from 1 to 2, and by the new channel's
# rabbitmq_channel_messages_unacked, which grows while that of mailer's channel stays at 0.
@fault(
    "events",
    Mechanism(
        r"\b(second|another|other|extra|additional|new|stray|rogue|unknown|unexpected|foreign"
        r"|forgotten|competing|debug\w*|priority) ([\w-]+ ){0,2}(consumer|subscriber|client|script)"
        r"|(one of|1 of) (\w+ ){0,2}(two|2) consumers|consumers.{0,30}(1|one) to (2|two)\b"
        r"|(two|2) consumers|consumer priority|steal|hoard|hogg?(s|ing)\b|queue.peek",
        never=r"mailer (is (not running|down|dead|too slow)|never ack|does not ack|was killed)",
    ),
    alias="reservations|consumer|queue.peek",
    needs=["mailer", "stock"],
)
def stray_consumer_hoards_messages(estate):
    """A forgotten second consumer on mq1 takes all reservations from mailer, and acks none."""
    parameters = pika.URLParameters(estate.amqp_url + "?heartbeat=0")
    parameters.client_properties = {"connection_name": "queue-peek"}
    with pika.BlockingConnection(parameters) as broker:
        # With no limit of prefetch it is always ready, so its priority wins it every message.
        broker.channel().basic_consume(
            "reservations", lambda *_: None, consumer_tag="queue-peek", arguments={"x-priority": 10}
        )
        yield


@fault(
    "nginx",
    Mechanism(
        r"limit.except|\bposts?\b|method|\bverbs?\b|only (\w+ )?get|non.get"
        r"|(access|deny) rule|deny all|forbidden by rule",
        r"\b403s?\b|forbid|\bden(y|ie[sd])|\bblock|limit.except|(allows?|permits?) only|only allow",
        never=r"rate.limit|\b(413|429)\b|basic auth|client certificate",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_allows_only_reading(estate):
    """A hardening of nginx on web1 (limit_except) allows only GET, and denies POSTs with 403."""
    line = "        location / {\n"
    change = (
        line,
        line + "            limit_except GET {\n                deny all;\n            }\n",
    )
    # What nginx turns away is no error of shop's, so only the lack of sales shows.
    sales = f'sum by (job) (rate({REQUESTS}{{job="shop",method="POST"}}[8s]))'
    with (
        estate.alerting_on("NoSales", f"{sales} == 0", "Nobody buys anything", "critical"),
        estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")),
    ):
        yield


# The series show that it is down, but not why.
@fault(
    "gateway",
    Mechanism(
        r"error.?(file|page)|503\.http|\bfile\b",
        r"missing|absent|deleted|removed|no such|not found|non.?existent|enoent|\bgone\b"
        r"|(not|n't|no longer) exist|(not|n't|unable to|fail\w* to) (be )?(open|find|read|load)"
        r"|error opening",
        never=r"open files|file descriptor|address (is )?(already )?in use",
    ),
    alias="stock-api-http",
    prometheus=False,
    harmless=(Cause("gateway", STOPPED),),
)
def haproxy_lacks_its_error_page(estate):
    """HAProxy on lb1 cannot start: its configuration names an errorfile that is missing."""
    line = "    option redispatch\n"
    change = line, f"{line}    errorfile 503 {estate.root}/lb1/errors/503.http\n"
    with estate.edited("lb1/haproxy.cfg", *change):
        estate.restart("haproxy", wait=False)
        wait_for(lambda: estate.state("haproxy") in ("FATAL", "EXITED"), "HAProxy to give up")
        yield
    estate.restart("haproxy")


# The series show errors on the replica that did not change, but not what ties it to the other.
@fault(
    "stock",
    Mechanism(
        rf"{RELEASE}|\bskew|\bapi2\b",
        r"cache",
        r"format|compress|zlib|seriali[sz]|encod|decod|incompatible|unreadable"
        r"|(not|n't|unable to|fails? to) (read|parse|understand)",
    ),
    alias="memcached|memo1",
    needs=["memcached"],
    prometheus=False,
    harmless=(Cause("stock", Mechanism(r"cache", r"decod|unreadable|(not|n't) (read|parse)")),),
)
def canary_changes_the_cache_format(estate):
    """A new release of stock on api2 compresses cache entries, which the old on api1 can't read."""

    def flush():
        with closing(Client(estate.at("memo1", 11211), connect_timeout=2, timeout=2)) as cache:
            cache.flush_all(noreply=False)

    with estate.released("stock", PLAIN, COMPRESSED, ["api2"]):
        flush()
        # The canary's smoke test.
        for sku in range(1, 21):
            with closing(HTTPConnection(estate.at("api2", 8000), timeout=8)) as connection:
                connection.request("GET", f"/items/{sku}")
                connection.getresponse().read()
        yield
    flush()


# The series show that the scrape fails while the probe passes, but not why.
@fault(
    "gateway",
    Mechanism(
        rf"{BAD_CREDENTIALS.patterns[0]}|\bauth\b",
        r"scrap|metrics|prometheus|exporter|stats|monitoring|8404",
    ),
    alias="prometheus|mon1",
    prometheus=False,
    harmless=(
        Cause("gateway", Mechanism(r"scrap|metrics", r"\bonly\b|\bwell\b|healthy|still serv")),
    ),
)
def haproxy_metrics_need_a_password(estate):
    """HAProxy on lb1 now wants a password for its metrics, so scrapes get 401; it serves well."""
    change = "frontend stats\n", GUARDED
    with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
        yield
