"""The ninth ten blind trials."""

import json
import threading
from contextlib import suppress

import pika
import psycopg

from bench.real.fault import fault
from bench.real.mechanisms import DISK_FULL, LOCKED, RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"

ONE_BY_ONE = """\
    for product in range(1, 201):
        query("SELECT price FROM products WHERE id = %s", product)
        query("SELECT sold FROM products WHERE id = %s", product)
"""


@fault("orders-db", Mechanism(r"standby|recovery|read.?only|(as|is|became) a replica|demoted"))
def postgres_came_back_as_standby(estate):
    """PostgreSQL on db1 restarted as a read-only standby, because of a stray standby.signal."""

    def connect():
        with suppress(psycopg.OperationalError):
            return estate.postgres()

    estate.stop("postgres")
    estate.write("db1/postgres/standby.signal", "")
    estate.start("postgres")
    wait_for(connect, "PostgreSQL").close()
    yield
    with estate.postgres() as db:
        db.execute("SELECT pg_promote()")


@fault(
    "events",
    Mechanism(
        r"flood|surge|burst|spike|\bbulk\b|storm|influx|faster than|outpac"
        r"|(publish|produc|incoming|inflow)\w*.{0,50}"
        r"(jump|rose|risen|soar|increas|exceed|\bhigh|times|far more|too (many|fast))",
        never=r"not running|no consumer|alarm",
    ),
    alias="reservations|publisher|producer",
    needs=["mailer"],
    harmless=(Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)")),),
)
def bulk_job_floods_queue(estate):
    """A bulk job floods reservations on mq1, publishing faster than the healthy mailer consumes."""
    over, body = threading.Event(), json.dumps({"customer": 7, "product": 3})

    def replay():
        with pika.BlockingConnection(pika.URLParameters(estate.amqp_url)) as broker:
            channel = broker.channel()
            while not over.wait(0.01):
                if channel.queue_declare("reservations", passive=True).method.message_count > 3e4:
                    over.wait(0.2)
                    continue
                for _ in range(2000):
                    channel.basic_publish("", "reservations", body)

    job = threading.Thread(target=replay, daemon=True)
    job.start()
    yield
    over.set()
    job.join()
    estate.rabbitmqctl("purge_queue", "reservations")


@fault(
    "nginx",
    Mechanism(
        r"(marked|flagged|set|configured|listed|left|declared)\b.{0,40}\bdown\b|disabled"
        r"|down['\"`]? (flag|parameter|marker|directive|keyword)|out of (the )?(rotation|pool)"
        r"|\bdown\b.{0,40}(config|nginx\.conf)|(config|nginx\.conf).{0,60}\bdown\b",
        never=r"not running",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_upstreams_marked_down(estate):
    """Both servers of shop were left marked down in the configuration of nginx on web1."""
    change = "fail_timeout=2s;", "fail_timeout=2s down;"
    with estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")):
        yield


@fault(
    "shop",
    Mechanism(
        r"n ?\+ ?1|(quer(y|ies)|connections?) (for each|per) (product|item|row)|one by one|chatty"
        r"|(many|more|hundreds of|excessive|extra) (\w+ )?(queries|transactions|round.?trips)"
        rf"|{RELEASE}"
    ),
    needs=["orders-db"],
)
def release_queries_one_by_one(estate):
    """The new release of shop is slow: it makes hundreds of queries for each product list."""
    line = '    return [{"id": row[0]'
    with estate.released("shop", line, ONE_BY_ONE + line):
        yield


@fault("sessions", Mechanism(r"cluster.?(down|mode|enabled|state)|\bslots?\b|(as|in) a cluster"))
def redis_started_in_cluster_mode(estate):
    """Redis on cache1 was restarted in cluster mode without its slots, and answers CLUSTERDOWN."""
    line = "maxmemory 20mb\n"
    change = line, line + "cluster-enabled yes\n"
    with estate.edited("cache1/redis.conf", *change, lambda: estate.restart("redis-cache1")):
        yield
    (estate.root / "cache1/redis/nodes.conf").unlink(missing_ok=True)
    with estate.redis("cache2") as replica:
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault("stock", Mechanism(r"memory|\brss\b|\bram\b|resident"), replica="api2", needs=["gateway"])
def canary_preloads_catalogue(estate):
    """A new release of stock, which only api2 has yet, holds 300 MB of catalogue in memory."""
    line = "idle_channels = queue.LifoQueue()\n"
    preload = 'catalogue = [bytearray(b"sku,") * 250_000 for _ in range(300)]\n'
    with estate.released("stock", line, line + preload, ["api2"]):
        yield


@fault(
    "gateway",
    Mechanism(
        r"check|httpchk|l7sts",
        r"expect|\b204\b|\b200\b|(wrong|mismatch\w*) (http )?(status|code)|misconfigur",
        never=r"\b404\b|not running",
    ),
    alias="stock-api-http",
)
def haproxy_check_expects_another_status(estate):
    """HAProxy's health check on lb1 expects 204, so it fails servers that rightly answer 200."""
    line = "    option httpchk GET /healthz\n"
    change = line, line + "    http-check expect status 204\n"
    with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
        yield


@fault(
    "shop",
    Mechanism(r"deleted|unlinked|removed", r"\bopen|\bh[oe]ld|descriptor|handle|in use"),
    replica="app1",
    needs=["disks"],
    prometheus=False,
    harmless=(Cause("shop", DISK_FULL, "app1"),),
)
def deleted_log_held_open(estate):
    """The data disk of app1 stays almost full: shop holds a huge, deleted access log open."""
    log = "app1/data/access.log"
    config = estate.write("app1/gunicorn.conf.py", f'accesslog = "{estate.root / log}"\n')
    estate.roll("shop", "app1")
    estate.fill(log, share=0.97).unlink()
    yield
    config.unlink()
    estate.roll("shop", "app1")


@fault(
    "mysql",
    Mechanism(
        rf"{LOCKED.patterns[0]}|uncommitted|(idle|open|long.running).{{0,20}}transaction",
        never=r"global read lock|account.{0,15}locked",
    ),
)
def mariadb_stocktake_never_commits(estate):
    """A stocktake on db2 updated all items and never committed; updates wait for its row locks."""
    with estate.mariadb("reports") as db:
        db.begin()
        db.query("UPDATE items SET on_hand = on_hand - 1")
        yield
        db.rollback()


@fault(
    "prometheus",
    Mechanism(r"\bhttps\b|\btls\b|\bssl\b|scheme", never=r"expired|not running"),
    needs=["stock"],
    prometheus=False,
)
def prometheus_scrapes_with_https(estate):
    """Prometheus now scrapes stock over HTTPS, which speaks plain HTTP; stock itself is well."""
    line = "- job_name: stock\n"
    change = line, line + "  scheme: https\n"
    with estate.edited("mon1/prometheus.yml", *change, lambda: estate.reload("prometheus")):
        yield
