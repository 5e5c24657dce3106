"""The twelfth ten blind trials."""

import shutil
import threading
import uuid

from bench.real.fault import fault
from bench.real.mechanisms import DISK_FULL, IDLE_TRANSACTION, RELEASE, STOPPED
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism

SITE = r"storefront|shop\.example\.com"
GROWTH = r"\bgr[eo]w|climb|\bris(e|es|en|ing)\b|\brose\b|increas|pil(e|es|ing) up|accumulat"

MONTHLY_PARTITIONS = """
ALTER TABLE orders RENAME TO orders_archive;
CREATE TABLE orders (LIKE orders_archive INCLUDING DEFAULTS) PARTITION BY RANGE (at);
CREATE TABLE orders_last_month PARTITION OF orders FOR VALUES
    FROM (date_trunc('month', now()) - interval '1 month') TO (date_trunc('month', now()));
GRANT ALL ON orders TO shop;
"""

FRESH_CHANNEL = """\
    channel = channel.connection.channel()
    channel.confirm_delivery()
"""

CHECKOUT_TIMER = """\
@metrics.histogram(
    "shop_checkout_seconds", "Time to check out", labels={"request_id": lambda: uuid.uuid4().hex}
)
"""


@fault("orders-db", Mechanism(r"partition", never=r"network partition"), prometheus=False)
def postgres_partition_missing(estate):
    """The table orders on db1 has no partition for this month, so every insert is refused."""
    with estate.postgres() as db:
        db.execute(MONTHLY_PARTITIONS)
    yield
    with estate.postgres() as db:
        db.execute("DROP TABLE orders; ALTER TABLE orders_archive RENAME TO orders")


@fault(
    "nginx",
    Mechanism(
        r"\b413\b|body.size|(body|bodies|payload|entity|upload)s?\b.{0,40}"
        r"(too (large|big)|limit|exceed|larger than|bigger than)"
        r"|(too (large|big)|limit\w*|over.?sized?).{0,25}\b(body|bodies|payload)"
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_body_limit_lacks_its_unit(estate):
    """nginx on web1 limits request bodies to 20 bytes in place of 20m, and answers with 413."""
    line = "        location / {\n"
    change = line, line + "            client_max_body_size 20;\n"
    # What nginx turns away is no error of shop's, so only the lack of sales shows.
    sales = f'sum by (job) (rate({REQUESTS}{{job="shop",method="POST"}}[8s]))'
    with (
        estate.alerting_on("NoSales", f"{sales} == 0", "Nobody buys anything", "critical"),
        estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")),
    ):
        yield


# Shown by redis_evicted_keys_total, with redis_memory_used_bytes at redis_memory_max_bytes.
@fault(
    "sessions",
    Mechanism(
        r"evict|\blru\b|(push|forc|crowd|squeez)\w*.{0,20}\bout\b"
        r"|(drop|discard|throw)\w*.{0,25}(keys|carts).{0,40}(memory|room)",
        never=r"no.?evict|(refuses|rejects) writes",
    ),
    harmless=(Cause("sessions", Mechanism(r"memory", r"limit|max|full", never=r"refus|reject")),),
)
def redis_evicts_carts(estate):
    """A page cache has filled Redis on cache1, which evicts the customers' carts to make room."""
    over = threading.Event()

    def render():
        with estate.redis() as redis:
            while not over.wait(0.1):
                redis.mset({f"page:{uuid.uuid4().hex}": bytes(100_000) for _ in range(4)})

    job = threading.Thread(target=render, daemon=True)
    misses = 'rate(redis_keyspace_misses_total{instance="cache1:9121"}[15s])'
    rule = "CartsNotFound", f"{misses} > 1", "Customers find their carts empty"
    with estate.redis() as redis, estate.alerting_on(*rule, "critical"):
        redis.config_set("maxmemory-policy", "allkeys-lru")
        job.start()
        yield
        over.set()
        job.join()
        redis.delete(*redis.keys("page:*"))
        redis.config_set("maxmemory-policy", "noeviction")


@fault(
    "mysql",
    Mechanism(
        r"permission|eacces|errno:? 13|chmod|file mode|\b0?440\b|writ(e)?able|write.protect"
        r"|(ibdata1?|data.?file|tablespace).{0,40}read.?only"
        r"|(read.?only|(not|n't|unable to) write).{0,30}(ibdata|data.?file|tablespace)"
    ),
    prometheus=False,
    harmless=(Cause("mysql", STOPPED),),
)
def mariadb_data_file_not_writable(estate):
    """MariaDB on db2 cannot start: it has lost the permission to write its data file, ibdata1."""
    file = estate.root / "db2/mysql/ibdata1"
    mode = file.stat().st_mode
    estate.stop("mariadb")
    file.chmod(0o440)
    estate.start("mariadb", wait=False)
    yield
    estate.stop("mariadb")
    file.chmod(mode)
    estate.start("mariadb")


@fault(
    "gateway",
    Mechanism(
        r"balanc\w*.{0,25}\bsource\b|\bhash|stick(y|iness)|affinity|\bpin(s|ned|ning)\b"
        r"|\b(by|on|per) (the )?(source|client)('s)? (ip|address)|source.based"
        r"|balanc\w* (algorithm|method|mode|policy)|(no longer|not|instead of) round.?robin"
    ),
    alias="stock-api-http",
    prometheus=False,
    harmless=(Cause("gateway", Mechanism(r"uneven|[iu][mn]balanc|skew|only (to )?(one|api[12])")),),
)
def haproxy_balances_by_source(estate):
    """HAProxy on lb1 now balances by source address; its clients share one, so a server idles."""
    change = "balance roundrobin", "balance source"
    served = f'sum by (job, instance) (rate({REQUESTS}{{job="stock"}}[8s]))'
    with (
        estate.alerting_on("ReplicaIdle", f"{served} == 0", "A replica serves no requests"),
        estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")),
    ):
        yield


@fault(
    "shop",
    Mechanism(
        r"dangling|(broken|dead|stale) (sym\w*.?)?link|(link|current)\b.{0,40}"
        r"(is broken|nowhere|to nothing|non.?existent|to a (missing|deleted|removed))"
        r"|(release|\bcode|1\.4\.0|shop\.py).{0,50}"
        r"(deleted|removed|pruned|\bgone\b|not exist|n't exist|no longer exist)"
        r"|(release('s)?( folder| directory)?|\bcode|1\.4\.0|shop\.py) (is )?missing(?! (an?|the) )"
        r"|(deleted|removed|pruned|missing) (\w+ ){0,2}(release|code)\b"
    ),
    replica="app1",
    needs=["nginx"],
    prometheus=False,
    harmless=(Cause("shop", STOPPED, "app1"),),
)
def live_release_pruned(estate):
    """shop on app1 cannot start: a clean-up deleted its live release, so current is dangling."""
    release = (estate.root / "app1/current").readlink()
    source = (release / "shop.py").read_text()
    shutil.rmtree(release)
    estate.restart("shop-app1", wait=False)
    yield
    release.mkdir()
    (release / "shop.py").write_text(source)
    estate.restart("shop-app1")


# Shown by rabbitmq_channels, which climbs from the change in stock's app_info, while
# rabbitmq_connections does not.
@fault(
    "stock",
    Mechanism(
        r"channel",
        rf"leak|{GROWTH}|(never|not|n't|without) (being )?(clos|reus)|unclosed|left open"
        r"|(for|per|on|at) (each |every )?(publish|message|request|reservation)",
    ),
    alias="events|rabbitmq|mq1|publisher",
    needs=["mailer"],
    harmless=(Cause("stock", Mechanism(RELEASE)), Cause("events", Mechanism(r"channels"))),
)
def release_leaks_channels(estate):
    """The new release of stock leaks channels on RabbitMQ: it opens one for each message."""
    line = "    idle_channels.put(channel)\n"
    rule = "BrokerChannels", "rabbitmq_channels > 40", "The broker has over 40 channels"
    with estate.released("stock", line, FRESH_CHANNEL + line), estate.alerting_on(*rule):
        yield


@fault(
    "memcached",
    Mechanism(
        r"\bbinary\b|\bascii\b|text protocol|protocol.{0,20}(mismatch|differ|incompatib)"
        r"|(wrong|another|different|incompatible) protocol"
    ),
    prometheus=False,
)
def memcached_speaks_only_binary(estate):
    """memcached on memo1 now speaks only the binary protocol, and stock speaks the text one."""

    def restart_with_new_options():
        estate.stop("memcached")
        estate.supervisor.reloadConfig()
        estate.supervisor.removeProcessGroup("memcached")
        estate.supervisor.addProcessGroup("memcached")
        estate.start("memcached")

    change = "-t 1 -v", "-t 1 -v -B binary"
    with estate.edited("supervisord.conf", *change, restart_with_new_options):
        yield


# PostgreSQL counts a temporary file only once it is closed, so no series shows these.
@fault(
    "orders-db",
    Mechanism(r"\btemp(orary)?\b|pgsql.tmp|spill|work.mem|cursor|scratch"),
    needs=["disks"],
    prometheus=False,
    harmless=(Cause("orders-db", DISK_FULL), Cause("orders-db", IDLE_TRANSACTION)),
)
def postgres_temporary_files_fill_disk(estate):
    """An export's open cursors have spilled to temporary files, which almost fill db1's disk."""
    disk = estate.disk("db1/data")
    with estate.postgres(application_name="export") as db:
        db.execute("SET temp_tablespaces = orders; SET work_mem = '64kB'")
        db.execute("BEGIN")
        # Half a megabyte at a time, so that orders still find room.
        for number in range(200):
            if (use := shutil.disk_usage(disk)).free < use.total * 0.04:
                break
            db.execute(f"DECLARE part{number} CURSOR FOR SELECT * FROM generate_series(1, 30000)")
            db.execute(f"FETCH 1 FROM part{number}")
        yield
        db.execute("ROLLBACK")


# Shown by scrape_samples_scraped and scrape_series_added of shop. It comes last, since Prometheus
# keeps the stale series for hours.
@fault(
    "shop",
    Mechanism(
        r"cardinalit|request.id|(unbounded|unique|per.request|random) (\w+ )?label"
        rf"|(series|samples|label values).{{0,40}}({GROWTH}|explo|churn)"
        r"|(new|more|too many|thousands of|explosion of|number of) (time.)?(series|samples)"
    ),
    harmless=(
        Cause("shop", Mechanism(RELEASE)),
        Cause("prometheus", Mechanism(r"cardinalit|series")),
    ),
)
def release_explodes_cardinality(estate):
    """The new release of shop labels a metric by request ID, so its series grow without end."""
    line, held = '@app.post("/checkout")\n', "prometheus_tsdb_head_series"
    budget = float(estate.query(held)[0]["value"][1]) + 1000
    rule = "PrometheusOverBudget", f"{held} > {budget:.0f}", "Prometheus holds more than planned"
    with estate.released("shop", line, line + CHECKOUT_TIMER), estate.alerting_on(*rule):
        yield
