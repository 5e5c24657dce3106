"""The fourth ten blind trials."""

import os
from contextlib import suppress

from redis.exceptions import RedisError

from bench.real.fault import fault
from bench.real.mechanisms import FROZEN, LOCKED, OUT_OF_CONNECTIONS, RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"


@fault(
    "orders-db",
    Mechanism(
        r"\bsync(hronous)?.?(rep|standby|commit)|(wait|block|hang|stall)\w*.{0,40}"
        r"\b(standby|replica|replication)\b"
    ),
    prometheus=False,
    harmless=(Cause("orders-db", LOCKED),),
)
def postgres_waits_for_absent_standby(estate):
    """Commits on db1 wait for a synchronous standby that is not connected."""
    # Kept open, since waiting sessions may take every slot.
    with estate.postgres() as db:
        db.execute("ALTER SYSTEM SET synchronous_standby_names = 'dr_site'")
        estate.reload("postgres")
        yield
        db.execute("ALTER SYSTEM RESET synchronous_standby_names")
        estate.reload("postgres")


@fault(
    "nginx",
    Mechanism(
        r"client.{0,12}cert|\bmtls\b|mutual|verify.client|no required ssl cert|two.way (tls|ssl)"
        r"|(requir|demand|ask|expect)\w*.{0,30}certificate",
        never=r"(has|is) expired",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_demands_client_certificates(estate):
    """nginx on web1 now requires a client certificate, and answers visitors with 400."""
    line = "        server_name shop.example.com;\n"
    mutual = f"        ssl_client_certificate {estate.root}/ca.pem;\n"
    mutual += "        ssl_verify_client on;\n"
    with estate.edited("web1/nginx.conf", line, line + mutual, lambda: estate.reload("nginx")):
        yield


@fault(
    "mailer",
    Mechanism(
        r"\bun.?ack|\b(not|never|no|without|stopped|fails? to|missing)\b.{0,25}\back(s|ed|ing|now)?"
        r"(\b|ledg)|n't ack|\back\w* (none|nothing|no)\b|prefetch",
        never=r"not running|no consumer|\b(exited|crashed)\b",
    ),
    alias="consumer|reservations",
    harmless=(
        Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|un.?ack|messages.*(wait|grow)")),
    ),
)
def consumer_never_acknowledges(estate):
    """mailer on worker1 never acknowledges messages, so it stalls at its prefetch limit."""
    line = "    channel.basic_ack(delivery.delivery_tag)\n"
    with estate.edited("worker1/mailer.py", line, "", lambda: estate.restart("mailer")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"\b(re)?load(s|ing)\b.{0,40}(data|snapshot|rdb|dump|disk|memory|keys)|(still|busy) loading"
        r"|loading (error|state)|busy.?loading|(redis|is) loading|(dataset|snapshot|rdb) (re)?load"
        r"|restor\w+.{0,30}(snapshot|rdb|dump)"
    ),
)
def redis_still_loading(estate):
    """Redis on cache1 was restarted, and refuses commands while it is loading its snapshot."""
    archive = {f"archive:{number}": os.urandom(1100) for number in range(8000)}
    with estate.redis() as redis:
        redis.mset(archive)
        redis.save()
    # Makes a small snapshot take the minutes that a large one does.
    slow = "key-load-delay 50000\nloading-process-events-interval-bytes 1024\n"
    line = "port 6379\n"
    with estate.edited(
        "cache1/redis.conf", line, line + slow, lambda: estate.restart("redis-cache1")
    ):
        yield

    def cleared():
        with suppress(RedisError), estate.redis() as redis:
            redis.delete(*archive)
            return redis.info("replication").get("slave0", {}).get("state") == "online"

    wait_for(cleared, "Redis and its replica")


@fault(
    "shop",
    Mechanism(
        r"sslmode|\bssl\b|\btls\b|encrypt",
        r"requir|demand|insist|expect|support|offer|config|setting",
        never=r"expired",
    ),
    replica="app2",
    needs=["orders-db"],
    prometheus=False,
)
def replica_requires_database_tls(estate):
    """shop on app2 is configured with sslmode=require, and PostgreSQL offers no TLS."""
    change = ':5432/shop"', ':5432/shop?sslmode=require"'
    with estate.edited("app2/shop.json", *change, lambda: estate.roll("shop", "app2")):
        yield


@fault(
    "mysql",
    Mechanism(
        r"\bxa\b|prepared|two.phase|\b2pc\b|in.doubt|(orphan|abandon|uncommitted|unfinished|idle"
        r"|open|stale|stuck|dangling|detached|long.running)\w*.{0,20}transaction"
        r"|transaction.{0,40}(hold|held|left open|not committed|never commit)"
    ),
    prometheus=False,
)
def mariadb_orphaned_xa_transaction(estate):
    """A prepared XA transaction on db2, whose client has gone, holds row locks on items."""
    with estate.mariadb("reports") as db:
        db.query("XA START 'stocktake'")
        db.query("UPDATE items SET on_hand = on_hand + 1")
        db.query("XA END 'stocktake'")
        db.query("XA PREPARE 'stocktake'")
    yield
    with estate.mariadb() as db:
        db.query("XA ROLLBACK 'stocktake'")


@fault(
    "gateway",
    Mechanism(
        r"green|default.backend|(empty|wrong|new|another|different|unpopulated) (backend|pool)"
        r"|(backend|pool).{0,30}(is empty|no servers? (configured|defined|in it)|without servers)"
    ),
    alias="stock-api-http|stock.green",
)
def haproxy_switched_to_empty_backend(estate):
    """HAProxy on lb1 sends all requests to a new backend, stock_green, which has no servers."""
    line = "    default_backend stock\n"
    green = "    default_backend stock_green\nbackend stock_green\n    balance roundrobin\n"
    with estate.edited("lb1/haproxy.cfg", line, green, lambda: estate.reload("haproxy")):
        yield


@fault(
    "shop",
    Mechanism(
        rf"{RELEASE}|leak.{{0,30}}connection|connection.{{0,20}}leak"
        r"|(never|not|n't) clos\w+.{0,30}connection|connections.{0,20}(never|not) closed"
    ),
    needs=["orders-db"],
    harmless=(Cause("orders-db", OUT_OF_CONNECTIONS),),
)
def release_leaks_connections(estate):
    """The new release of shop leaks connections to PostgreSQL, until none is left."""
    closing = (
        '    with psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2) as db:\n'
        "        return"
    )
    pooling = (
        '    db = psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2, autocommit=True)\n'
        '    app.extensions.setdefault("pool", []).append(db)\n'
        "    return"
    )
    with estate.released("shop", closing, pooling):
        yield


@fault(
    "prometheus",
    Mechanism(
        r"module",
        r"unknown|renamed|missing|not exist|n't exist|no such|no longer|not (found|defined|know)"
        r"|undefined|wrong|removed|mismatch|invalid|lacks|http 2xx",
    ),
    alias="blackbox",
    prometheus=False,
)
def blackbox_module_renamed(estate):
    """The blackbox exporter's module http was renamed, and Prometheus still asks for it."""
    change = "modules:\n  http:", "modules:\n  http_2xx:"
    with estate.edited(
        "mon1/blackbox.yml", *change, lambda: estate.reload("blackbox-exporter-mon1")
    ):
        yield


@fault(
    "stock",
    Mechanism(rf"{RELEASE}|dead.?lock|mutex|threads?\b.{{0,40}}\block"),
    replica="api1",
    needs=["gateway", "mysql"],
    prometheus=False,
    harmless=(Cause("stock", FROZEN, "api1"),),
)
def canary_deadlocks(estate):
    """A new release of stock, which only api1 has yet, deadlocks until no thread is free."""
    view = '@app.get("/items/<int:sku>")\ndef item(sku):\n'
    locking = (
        "import threading\n\n"
        "lookups, counting = {}, threading.Lock()\n\n\n"
        "def count(sku):\n"
        "    with counting:\n"
        "        lookups[sku] = lookups.get(sku, 0) + 1\n\n\n"
        f"{view}"
        "    with counting:\n"
        "        count(sku)\n"
    )
    with estate.released("stock", view, locking, ["api1"]):
        yield
