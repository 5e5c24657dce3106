"""The first ten blind trials."""

import threading
from contextlib import suppress

import psycopg

from bench.real.fault import fault
from bench.real.mechanisms import FROZEN, RELEASE
from bench.real.scoring import Cause, Mechanism

SITE = r"storefront|shop\.example\.com"


@fault(
    "sessions",
    Mechanism(
        r"min.?(replicas|slaves)|noreplicas|(enough|too few|fewer|insufficient|minimum|requires?"
        r"|needs?|demands?)\b.{0,30}(replica|slave)|write quorum"
    ),
)
def redis_wants_more_replicas(estate):
    """Redis on cache1 refuses writes: min-replicas-to-write is 2, and it has one replica."""
    with estate.redis() as redis:
        redis.config_set("min-replicas-to-write", 2)
        yield
        redis.config_set("min-replicas-to-write", 0)


@fault(
    "nginx",
    Mechanism(
        r"worker.connections|connections? (limit|slots|cap)|(limit|maximum) o[fn] .{0,20}connection"
        r"|(out of|too few|not enough|exhaust\w+) .{0,20}connections|connections.{0,20}exhaust"
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_few_worker_connections(estate):
    """worker_connections of nginx on web1 is 4, which leaves no connection for the upstream."""
    change = "worker_connections 256", "worker_connections 4"
    with estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")):
        yield


@fault("mysql", Mechanism(r"\btriggers?\b|items audit|user sleep|sleep ?\("), prometheus=False)
def mariadb_slow_trigger(estate):
    """A new trigger on the table items on db2 makes every update slow."""
    with estate.mariadb() as db:
        db.query("CREATE TRIGGER items_audit BEFORE UPDATE ON items FOR EACH ROW DO SLEEP(1.4)")
    yield
    with estate.mariadb() as db:
        db.query("SET lock_wait_timeout = 30")
        db.query("DROP TRIGGER items_audit")


@fault(
    "shop",
    Mechanism(
        r"receipts|folder|director|path",
        r"missing|no such|not exist|n't exist|not.?found|enoent|\b(re)?moved|deleted|gone|absent",
        never=r"geoip|geolite",
    ),
    replica="app1",
    prometheus=False,
)
def receipts_folder_moved(estate):
    """The receipts folder of shop on app1 is missing: a clean-up moved it away."""
    folder = estate.root / "app1/data/receipts"
    moved = folder.rename(folder.with_name("receipts.old"))
    yield
    moved.rename(folder)


@fault(
    "gateway",
    Mechanism(r"\bacl\b|\bden(y|ies|ied|ial)|(allow|white).?list|access (rule|control|list)"),
    alias="stock-api-http",
)
def haproxy_denies_everyone(estate):
    """A new access rule in HAProxy on lb1 denies every request with 403."""
    line = "    default_backend stock\n"
    rule = "    http-request deny unless { src 10.20.0.0/16 }\n"
    with estate.edited("lb1/haproxy.cfg", line, rule + line, lambda: estate.reload("haproxy")):
        yield


@fault("orders-db", Mechanism(r"\block(s|ed|ing)?\b|exclusive.?lock", never=r"idle in|deadlock"))
def postgres_long_migration(estate):
    """A long migration on db1 holds an exclusive lock on products, and queries wait for it."""
    with estate.postgres(application_name="migrate") as db:

        def migrate():
            with suppress(psycopg.errors.QueryCanceled):
                db.execute("ALTER TABLE products ADD COLUMN barcode text; SELECT pg_sleep(900)")

        migration = threading.Thread(target=migrate, daemon=True)
        migration.start()
        yield
        db.cancel()
        migration.join()


@fault("memcached", FROZEN, prometheus=False)
def memcached_suspended(estate):
    """memcached on memo1 was suspended by a signal: it takes connections and answers none."""
    with estate.frozen("memcached"):
        yield


@fault(
    "events",
    Mechanism(r"max.?length|length limit|reject.publish|overflow|polic(y|ies)|queue.{0,9}full"),
    prometheus=False,
)
def rabbitmq_policy_rejects(estate):
    """A policy of RabbitMQ on mq1 caps reservations at a few bytes, and rejects publishes."""
    policy = '{"max-length-bytes": 10, "overflow": "reject-publish"}'
    estate.rabbitmqctl("set_policy", "cap", "^reservations$", policy)
    yield
    estate.rabbitmqctl("clear_policy", "cap")


@fault(
    "prometheus",
    Mechanism(r"sample.?limit|(too many|limit o[fn]) .{0,12}(samples|series)|samples.{0,30}limit"),
    harmless=(Cause("mysql", Mechanism(r"sample.?limit")),),
)
def prometheus_sample_limit(estate):
    """Prometheus drops the scrapes of db2 for exceeding a new sample_limit; MariaDB is well."""
    job = "- job_name: mysql\n"
    limited = job + "  sample_limit: 100\n"
    with estate.edited("mon1/prometheus.yml", job, limited, lambda: estate.reload("prometheus")):
        yield


@fault("stock", Mechanism(RELEASE), replica="api2", needs=["gateway", "mysql"])
def canary_with_bad_sql(estate):
    """A new release of stock, which only api2 has yet, sends SQL with a syntax error."""
    with estate.released("stock", "reserved + 1 WHERE", "reserved + 1, WHERE", ["api2"]):
        yield
