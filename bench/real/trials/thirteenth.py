"""The thirteenth ten blind trials."""

import random
import shutil
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException

from bench.real.fault import fault
from bench.real.mechanisms import RELEASE, STOPPED
from bench.real.parts.monitoring import rule_file
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"
TRAFFIC = r"(traffic|requests|request (rate|volume|count|load)|\b[rq]ps\b|throughput|demand\b)"
POOL = r"(?<!thread.)(?<!thread)pool"

DEFAULT_SITE = """\
    server_names_hash_bucket_size 64;
    server {{
        listen {public} ssl default_server;
        server_name _;
        ssl_certificate {home}/shop.pem;
        ssl_certificate_key {home}/shop.pem;
        root {home}/html;
    }}
"""

CONNECTING = """\
    with psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2) as db:
        return db.execute(sql, params).fetchall()
"""

POOLING = """\
    db = pool.getconn()
    if not params:
        return db.execute(sql).fetchall()
    try:
        return db.execute(sql, params).fetchall()
    finally:
        pool.putconn(db)


from psycopg_pool import ConnectionPool

pool = ConnectionPool(
    app.config["DATABASE_URL"], min_size=4, timeout=2, kwargs={"autocommit": True}, open=True
)
"""

UPLOAD = (
    b"POST /reservations HTTP/1.1\r\nHost: stock\r\n"
    b"Content-Type: application/json\r\nContent-Length: 500000\r\n\r\n"
)


@contextmanager
def _repeating(step, pause, threads=1):
    """Calls `step` again and again, with an event that is set when the block ends."""
    over = threading.Event()

    def repeat():
        while not over.wait(pause):
            step(over)

    jobs = [threading.Thread(target=repeat, daemon=True) for _ in range(threads)]
    for job in jobs:
        job.start()
    try:
        yield
    finally:
        over.set()
        for job in jobs:
            job.join()


# Shown by flask_http_request_total of stock, which rises with its process_cpu_seconds_total, while
# app_info stays as it was.
@fault(
    "stock",
    Mechanism(
        r"scraper|crawler|\bbots?\b|flood|hammer|\bd?dos\b|(retry|request) storm|load (surge|spike)"
        rf"|{TRAFFIC}((?!latenc|duration|slow|cpu).){{0,40}}(surg|spik|jump|soar|\brose\b"
        r"|\bris(e|es|en|ing)\b|increas|\bgr[eo]w|climb|\btimes (the|its|as|what|higher|more|usual)"
        r"|\d ?[x\u00d7](?!\w)|fold\b|\b(is|are|went) up\b|above (the |its )?(normal|usual))"
        rf"|(surge|spike|burst|jump|rise|increase|wave) (of|in) (\w+ )?{TRAFFIC}"
        rf"|(more|heavy|high|higher|increased|excessive|unusual|too (many|much)) (\w+ )?{TRAFFIC}"
        rf"|(times|\d ?[x\u00d7]) (\w+ ){{0,3}}{TRAFFIC}"
    ),
    alias="gateway|haproxy|lb1|clients?|scraper|traffic",
    needs=["gateway", "mysql", "memcached"],
    harmless=(Cause("stock", Mechanism(r"\bcpu\b", never=r"(new|bad) (release|version)")),),
)
def scraper_floods_stock(estate):
    """A scraper floods stock with requests for items, and the surge of traffic drives up CPU."""

    def scrape(_over):
        client = HTTPConnection(estate.at("lb1", 8080), timeout=8)
        with closing(client), suppress(OSError, HTTPException):
            client.request("GET", f"/items/{random.randint(1, 200)}")
            client.getresponse().read()

    busy = 'rate(process_cpu_seconds_total{job="stock"}[15s]) > 0.1'
    with (
        estate.alerting_on("HighCpuUse", busy, "{{ $labels.instance }} uses much CPU"),
        _repeating(scrape, 0.005, threads=6),
    ):
        yield


@fault(
    "nginx",
    Mechanism(
        r"default.(server|site|v?host|virtual|page)|catch.?all|welcome|server.name"
        r"|(wrong|another|different|new|second|extra|added) (\w+ )?"
        r"(server block|virtual (host|server)|vhost|site\b)"
        r"|static (files?|site|content|root)|(doc(ument)?|web).?root|/html\b"
        r"|(files?|disk|folder|directory).{0,30}(instead of|rather than) (proxy|pass|forward)"
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_default_site_takes_over(estate):
    """An upgrade put back the default site of nginx on web1, which answers everyone with 404."""
    page = estate.write("web1/html/index.html", "<h1>Welcome to nginx!</h1>\n")
    site = DEFAULT_SITE.format(public=estate.at("web1", 8443), home=estate.root / "web1")
    line = "    upstream shop {\n"
    with estate.edited("web1/nginx.conf", line, site + line, lambda: estate.reload("nginx")):
        yield
    shutil.rmtree(page.parent)


# Shown by pg_replication_slots_active at 0, for the slot whose pg_wal_lsn_diff is large.
@fault(
    "orders-db",
    Mechanism(
        r"\bslots?\b",
        r"inactive|unused|abandon|orphan|stale|\bidle\b|forgotten|left.?(over|behind)|disconnected"
        r"|(not|n't|no longer) (being )?(active|used|in use|read|consum|advanc|connected)"
        r"|\bno(body|thing| one| consumer| standby| replica| client)|active.{0,6}\b(0|false)\b"
        r"|retain|retention|\bh[oe]ld|\bkeep|\bpin(s|ned|ning)\b|prevent",
    ),
    harmless=(Cause("orders-db", Mechanism(r"\bwal\b|write.ahead", r"\bgr[eo]w|pil|accumulat")),),
)
def postgres_slot_abandoned(estate):
    """The inactive replication slot of a retired standby makes PostgreSQL on db1 retain its WAL."""
    large = "max by (job, instance) (pg_replication_slots_pg_wal_lsn_diff) > 128e6"
    with estate.postgres() as db:
        db.execute("SELECT pg_create_physical_replication_slot('standby_db3', true)")
        # Hours of WAL in seconds. A segment is switched only if something was written to it.
        for _ in range(10):
            db.execute("UPDATE products SET price = price WHERE id = 200")
            db.execute("SELECT pg_switch_wal()")
            time.sleep(1)
    with estate.alerting_on("WalTooLarge", large, "The WAL is twice as large as planned"):
        yield
    with estate.postgres() as db:
        db.execute("SELECT pg_drop_replication_slot('standby_db3')")
        db.execute("CHECKPOINT")


@fault(
    "mailer",
    Mechanism(r"heart.?beat"),
    alias="consumer|events|rabbitmq|mq1|reservations",
    prometheus=False,
    harmless=(
        Cause(
            "events",
            Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)|(no|\b0) consumer"),
        ),
        Cause(
            "mailer",
            Mechanism(r"slow|re.?deliver|re.?connect|los(t|es|ing)", never=r"not running"),
        ),
    ),
)
def consumer_misses_heartbeats(estate):
    """mailer on worker1 blocks so long that it misses heartbeats, and RabbitMQ drops it."""
    script, address = "worker1/mailer.py", 'os.environ["AMQP_URL"]'
    line = "    channel.basic_ack(delivery.delivery_tag)\n"
    with (
        estate.edited(script, address, address + ' + "?heartbeat=2"'),
        estate.edited(script, line, "    time.sleep(8)\n" + line),
    ):
        estate.restart("mailer")
        # Until it has been dropped for the first time.
        time.sleep(10)
        yield
    estate.restart("mailer")


@fault(
    "shop",
    Mechanism(
        rf"{POOL}.{{0,50}}(exhaust|empty|drain|deplet|starv|\bdry\b|\bfull\b|used up|leak"
        r"|no (free|idle|more)|tim(es?|ed|ing).?out|(not|n't) get)"
        rf"|(exhaust|drain|deplet|empt(y|ie)|starv|leak|out of|wait|timed? ?out).{{0,50}}{POOL}"
        r"|leak.{0,30}connection|connection.{0,20}leak"
        r"|(never|not|n't|without) (\w+ )?(return|releas|put|giv)\w*.{0,30}(connection|pool)"
        r"|connections?.{0,30}(never|not|n't) (being )?(returned|released|put back|given back)"
    ),
    needs=["orders-db"],
    prometheus=False,
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_exhausts_its_pool(estate):
    """The new release of shop has exhausted its own connection pool; PostgreSQL is well."""
    with estate.released("shop", CONNECTING, POOLING):
        yield


# Shown by redis_commands_total{cmd="flushdb"}, with redis_db_keys near 0 and nothing evicted.
@fault(
    "sessions",
    Mechanism(
        r"flush|\bwip(e|es|ed|ing)\b"
        r"|(clear|purg|eras|empti|delet)(s|es|ed|ing)\b.{0,20}"
        r"\b(all|every|whole|entire|database|db0?|keyspace)\b"
        r"|(keys|carts|database|db0?|keyspace)\b.{0,25}(cleared|purged|erased|emptied)"
    ),
)
def redis_flushed_by_job(estate):
    """A job that means to clear its cache keeps running FLUSHDB on cache1, and wipes the carts."""

    def clear_cache(_over):
        with estate.redis() as job:
            job.flushdb()

    misses = 'rate(redis_keyspace_misses_total{instance="cache1:9121"}[15s])'
    rule = "CartsNotFound", f"{misses} > 1", "Customers find their carts empty"
    with estate.redis() as redis:
        carts = {key: redis.dump(key) for key in redis.keys("cart:*")}
    with estate.alerting_on(*rule, "critical"), _repeating(clear_cache, 3):
        yield
    with estate.redis() as redis:
        for key, cart in carts.items():
            redis.restore(key, 3_600_000, cart, replace=True)


# Shown by haproxy_server_current_sessions at haproxy_server_limit_sessions, and by
# haproxy_backend_current_queue.
@fault(
    "gateway",
    Mechanism(
        r"max.?conn|slow.?loris|(slow|long)[\w-]* (\w+ )?(upload|client|post)"
        r"|(connection|session|concurren\w+|slot)s?\b.{0,30}"
        r"(limit|\bcap(s|ped)?\b|\bmax|\bfull\b|exhaust|saturat|taken|used up)"
        r"|(limit|\bcap(s|ped)?\b|\bmax|out of|no free).{0,40}(connection|session|concurren|slot)",
        r"server|backend|replica|queu|upload|api[12]",
    ),
    alias="stock-api-http|stock",
    harmless=(Cause("gateway", Mechanism(r"queu")),),
)
def haproxy_server_limit_too_low(estate):
    """HAProxy on lb1 now has maxconn 2 for each server; uploads take them, and the rest queue."""

    def upload(over):
        with suppress(OSError), socket.create_connection((estate.ip("lb1"), 8080), 2) as client:
            client.sendall(UPLOAD)
            while not over.wait(0.5):
                client.sendall(b" ")

    change = "default-server check", "default-server maxconn 2 check"
    with (
        estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")),
        _repeating(upload, 1, threads=6),
    ):
        yield


# The series show that a group of rules fails, but not why.
@fault(
    "prometheus",
    Mechanism(
        r"many.to.(many|one)|duplicate|match group|group.left|\bjoin|vector match|label match"
        r"|(not|n't|non).?unique|must be unique|(several|two|multiple|more than one) (\w+ ){0,2}"
        r"series"
    ),
    alias="recording rule|versions.yml",
    needs=["shop"],
    prometheus=False,
    harmless=(Cause("prometheus", Mechanism(r"\brules?\b", r"fail|error")),),
)
def prometheus_rule_joins_many_to_many(estate):
    """A new recording rule of Prometheus fails: its join by job matches many to many."""
    rule = {"record": "up:by_version", "expr": "up * on (job) group_left (version) app_info"}
    file = estate.write("mon1/rules/versions.yml", rule_file("versions", [rule]))
    failing = "rate(prometheus_rule_evaluation_failures_total[15s]) > 0"
    # Its reloads also load and drop the file above.
    with estate.alerting_on("RulesFailing", failing, "Prometheus fails to evaluate rules"):
        yield
        file.unlink()


@fault(
    "shop",
    Mechanism(
        r"(trusted|allowed|invalid|unknown|wrong).?host|\bhost['\"`]?.header|header host"
        r"|\bhost(.?name)?s?\b.{0,40}((not|n't) (\w+ ){0,2}(trust|allow|listed)|untrusted)"
        r"|\bhost(.?name)?s?\b.{0,10}(allow|white).?list|(allow|white).?list of host"
    ),
    alias="nginx|web1|storefront",
    needs=["nginx"],
    prometheus=False,
)
def shop_distrusts_host_header(estate):
    """shop's new list of trusted hosts lacks the Host header that nginx sends, so it gives 400."""
    line = '  "RECEIPTS_DIR"'
    names = f'"shop.example.com", "{estate.ip("app1")}", "{estate.ip("app2")}"'
    change = line, f'  "TRUSTED_HOSTS": [{names}],\n{line}'
    with (
        estate.edited("app1/shop.json", *change, lambda: estate.roll("shop", "app1")),
        estate.edited("app2/shop.json", *change, lambda: estate.roll("shop", "app2")),
    ):
        yield


# Shown by mysql_global_status_uptime, which starts again each time that mysql_up returns to 1.
@fault(
    "mysql",
    Mechanism(
        r"(crash|restart|kill)\w*.?(loop|cycle)|flap|up and down|bounc(es|ing)"
        r"|(keeps?|kept|repeatedly|constantly|continu\w+ly|periodically) (\w+ )?"
        r"(restart|crash|dying|dies|killed|go(es|ing) down)"
        r"|(restart|crash|kill|\bdie|goes down|went down)\w*.{0,40}(repeatedly|in a loop|twice"
        r"|again and again|over and over|(\d+|two|three|four|several|many|multiple) times"
        r"|every (\w+ ){0,2}seconds|every \d+ ?s\b)"
        r"|\b(repeated|frequent|constant|recurring|multiple|several|\d+) (\w+ )?"
        r"(restarts|crashes|kills)|uptime.{0,30}(resets|resetting)"
    ),
    harmless=(Cause("mysql", STOPPED), Cause("mysql", Mechanism(r"restart|crash recovery"))),
)
def mariadb_in_restart_loop(estate):
    """MariaDB on db2 is in a restart loop: it is killed every few seconds, and started again."""
    deaths = []

    def kill(_over):
        with estate.killed("mariadb"):
            time.sleep(3)
        deaths.append(time.monotonic())

    with _repeating(kill, 5):
        # A single death would not yet be a loop.
        wait_for(lambda: len(deaths) >= 3, "three restarts", 180)
        yield
