"""The twentieth ten blind trials."""

import json
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException

import pika
import yaml
from cryptography import x509

from bench.real.certificates import Authority
from bench.real.fault import fault
from bench.real.faults.databases import _mariadb_does, _postgres_does
from bench.real.faults.monitoring import CONFIG
from bench.real.faults.proxies import HAPROXY, SITE, _serving
from bench.real.faults.services import BEHAVIOUR
from bench.real.mechanisms import RELEASE
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.trials.eighteenth import COUNTING
from bench.real.trials.sixteenth import PLAIN
from bench.real.trials.thirteenth import _repeating

BIG = r"\b(big|large|huge|giant|oversized?|whole|entire|\d[\d.,]* ?mi?b)(g?er)?\b"
FETCHING = r"(scrap|count|collect|list|discover|monitor|ingest|regist)\w*"

CONNECTING = """\
    with pymysql.connect(**app.config["MYSQL"], **options) as db, db.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchone()
"""

POOLING = """\
    db, opened = pool.get()
    try:
        if db and time.monotonic() - opened > 20:
            db.close()
            db = None
        if not db:
            db, opened = pymysql.connect(**app.config["MYSQL"], **options), time.monotonic()
        with db.cursor() as cursor:
            cursor.execute(sql, params)
            return cursor.fetchone()
    except pymysql.MySQLError:
        db = None
        raise
    finally:
        pool.put((db, opened))


import time

pool = queue.Queue()
for _ in range(8):
    pool.put((None, 0))
"""

NUMBERING = """\
    with psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2) as db:
        db.execute("UPDATE invoice_counter SET issued = issued + 1")
    """

STAMPING = """\
        import time

        key = f"{key}:{time.time()}"
"""


# Shown by redis_net_output_bytes_total, which soars from the moment that shop's app_info changes,
# and by redis_commands_duration_seconds_total{cmd="hgetall"}, whose calls are few but long.
@fault(
    "shop",
    Mechanism(
        rf"big.?key|{BIG}\W+([\w:'`\"-]+ ){{0,3}}(key|hash|value|repl(y|ies)|response|payload)"
        rf"|(key|hash|values?|repl(y|ies)|responses?)\b.{{0,30}}({BIG}|megabytes)"
        rf"|hgetall.{{0,60}}({BIG}|megabytes|fields|slow|expensive)"
        r"|(slow|expensive|heavy|costly)\W+(\w+ ){0,2}hgetall",
        never=r"\blua\b|subscriber|resync|leaks memory",
    ),
    alias="sessions|redis|cache1",
    needs=["sessions"],
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_reads_a_big_key(estate):
    """The new release of shop reads a whole 2 MB hash from Redis for every product list."""
    line = "def products():\n"
    sent = 'rate(redis_net_output_bytes_total{instance="cache1:9121"}[15s])'
    rule = "CacheTrafficHigh", f"{sent} > 1e6", "{{ $labels.instance }} sends much data"
    with estate.redis() as redis:
        redis.hset("descriptions", mapping=dict.fromkeys(range(2000), "Fine wool. " * 90))
    # The key is seen to do no harm while nobody reads it.
    time.sleep(15)
    with (
        estate.released("shop", line, line + '    carts.hgetall("descriptions")\n'),
        estate.alerting_on(*rule),
    ):
        yield
    with estate.redis() as redis:
        redis.delete("descriptions")


# Shown by pg_stat_database_tup_deleted, which jumps once just as pg_stat_database_tup_inserted and
# pg_stat_database_tup_updated come to a halt, with no rollbacks.
@fault(
    "orders-db",
    Mechanism(
        r"delet|wiped|purged|truncat|erased|emptied|removed|\bempty\b|\b(no|0|zero) rows",
        r"\brows?\b|tuples?|records|products|catalog|\btable\b|\bdata\b|(mass|bulk).delet",
        never=r"(table|relation) (\S+ )?(does not exist|was dropped)|bloat|deleted (log|file)",
    ),
)
def postgres_delete_lacks_its_where(estate):
    """A DELETE with no WHERE on db1 removed all rows of products, so no order is recorded."""
    inserted = 'rate(pg_stat_database_tup_inserted{datname="shop"}[15s])'
    rule = "NoOrders", f"{inserted} < 0.5", "No orders are being recorded", "critical"
    with estate.postgres("reports", application_name="psql") as db:
        rows = db.execute("DELETE FROM products RETURNING id, name, price, sold").fetchall()
    with estate.alerting_on(*rule):
        yield
    with estate.postgres() as db:
        db.cursor().executemany("INSERT INTO products VALUES (%s, %s, %s, %s)", rows)
        db.execute("ANALYZE products")


# Shown by mysql_global_variables_wait_timeout, which falls from 28800 to 2 before
# mysql_global_status_aborted_clients begins to rise.
@fault(
    "mysql",
    Mechanism(
        r"(?<!lock.)wait.?timeout|(idle|inactivity).(\w+.)?time.?out"
        r"|(clos|drop|kill|abort|reap|disconnect|terminat|cut|tim(es|ing|ed) out)\w*"
        r" ([\w']+ ){0,4}(idle|sleeping|inactive)"
        r"|(idle|sleeping|inactive)\b.{0,40}"
        r"(closed|dropped|killed|aborted|reaped|disconnected|terminated|\bcut\b|timed? out)",
        never=r"lock.wait.timeout|idle in (a )?transaction|restart loop|too many connections",
    ),
    alias="stock",
    needs=["gateway"],
)
def mariadb_drops_pooled_connections(estate):
    """wait_timeout on db2 was cut to 2 s, so MariaDB closes idle connections in stock's pool."""
    setting = "SET GLOBAL wait_timeout = {}"
    with estate.released("stock", CONNECTING, POOLING):
        # This release is no part of the fault, and is seen to work.
        time.sleep(30)
        # It takes hold as the pool renews its connections.
        with _mariadb_does(estate, setting.format(2), setting.format("DEFAULT")):
            yield


# Shown by mysql_global_status_handlers_total{handler="rollback"}, which rises with every update
# from the moment that stock's app_info changes, while no request and no statement fails.
@fault(
    "stock",
    Mechanism(
        r"auto.?commit|uncommitted"
        r"|(not|n't|never|\bno|without|forg[eo]t\w*|omit\w*|missing|lack\w*|stopped|fail\w* to)"
        r" (\w+ ){0,2}commit",
        never=r"deadlock|lock.wait.timeout|stocktake|\bxa\b|read.?only",
    ),
    alias="mysql|mariadb|db2",
    needs=["mysql"],
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_never_commits(estate):
    """The new release of stock has autocommit off and never commits, so its updates are lost."""
    undone = 'rate(mysql_global_status_handlers_total{handler="rollback"}[15s])'
    rule = "WritesLost", f"{undone} > 0.5", "Writes to the stock database do not last", "critical"
    with (
        estate.released("stock", '"autocommit": True', '"autocommit": False'),
        estate.alerting_on(*rule),
    ):
        yield


# Shown by rabbitmq_global_messages_dead_lettered_expired_total, which accounts for all that is
# received and not acknowledged.
@fault(
    "events",
    Mechanism(
        r"\bttl\b|expir|time.to.live",
        never=r"(password|certificate|token) (has |is )?expired|max.length"
        r"|mailer (is|was) (not running|down|killed)",
    ),
    alias="reservations",
    needs=["mailer"],
)
def rabbitmq_messages_expire_unread(estate):
    """A policy on mq1 gives reservations a TTL of 60 ms, so those that must wait expire unread."""
    script = "worker1/mailer.py"
    line = "    channel.basic_ack(delivery.delivery_tag)\n"
    received, done = (
        f"sum by (job, instance) (rate(rabbitmq_global_messages_{event}_total[15s]))"
        for event in ("received", "acknowledged")
    )
    rule = "MailsMissing", f"{received} - {done} > 1", "Some reservations are never confirmed"

    def publish_batch(_over):
        # Too few to count as a backlog.
        for customer in range(1, 7):
            channel.basic_publish("", "reservations", json.dumps({"customer": customer}))

    # A mail takes a moment, so that the rest of a batch waits in the queue.
    with (
        estate.edited(script, "prefetch_count=5", "prefetch_count=1"),
        estate.edited(script, line, "    time.sleep(0.1)\n" + line),
    ):
        estate.restart("mailer")
        with pika.BlockingConnection(pika.URLParameters(f"{estate.amqp_url}?heartbeat=0")) as job:
            channel = job.channel()
            with _repeating(publish_batch, 2):
                # The batches are seen to do no harm without the policy.
                time.sleep(25)
                estate.rabbitmqctl("set_policy", "stale", "^reservations$", '{"message-ttl": 60}')
                with estate.alerting_on(*rule):
                    yield
                estate.rabbitmqctl("clear_policy", "stale")
    estate.restart("mailer")


# The series show servers that flap, but not the rule that takes them out.
@fault(
    "gateway",
    Mechanism(
        r"observe\W{1,2}layer|error.limit|on.error\b|passive|outlier|circuit.?break"
        r"|health.analy[sz]|consecutive errors|\bhana\b"
        r"|(single|\bone|each|every|\bany) (\w+ ){0,2}(500|5xx|error|(bad|failed) request)",
        r"\bdown\b|eject|evict|remov|flap|\bout\b|unhealthy",
        never=r"(stock|api[12]) (has |is |was )?(crashed|killed|not running)|wrong (port|path)",
    ),
    alias="stock-api-http",
    prometheus=False,
    harmless=(Cause("stock", Mechanism(r"keyerror|malformed|(missing|lacks?|no) .?product")),),
)
def haproxy_ejects_on_one_error(estate):
    """HAProxy on lb1 now marks a server down at a single 500, so a buggy client makes both flap."""
    change = "rise 1\n", "rise 5 observe layer7 error-limit 1 on-error mark-down\n"
    fewest = 'min_over_time(haproxy_backend_active_servers{proxy="stock"}[15s])'

    def reserve_nothing(_over):
        client = HTTPConnection(estate.at("lb1", 8080), timeout=2)
        with closing(client), suppress(OSError, HTTPException):
            client.request("POST", "/reservations", "{}", {"Content-Type": "application/json"})
            client.getresponse().read()

    # Too seldom for the alert on errors.
    with _repeating(reserve_nothing, 4):
        # The client is seen to do no harm under the old checks.
        time.sleep(20)
        with (
            estate.edited(HAPROXY, *change, lambda: estate.reload("haproxy")),
            estate.alerting_on("CapacityLow", f"{fewest} < 2", "stock is short of servers"),
        ):
            yield


# The series show a probe that fails, but not what the handshake lacks.
@fault(
    "nginx",
    Mechanism(
        r"intermediate|full.?chain|(incomplete|broken|partial|missing) (\w+ ){0,2}chain"
        r"|(chain|bundle)\b.{0,30}(incomplete|broken|missing|lacks|omit|left out)"
        r"|(without|lacks?|omits?) (\w+ ){0,3}(chain|bundle)|only (the |its )?leaf"
        r"|leaf (\w+ )?(only|alone)",
        never=r"(has|is) expired|another (name|site)|does not match",
    ),
    alias=SITE,
    prometheus=False,
)
def certificate_lacks_its_intermediate(estate):
    """nginx on web1 serves a renewed certificate without its intermediate, so clients refuse it."""
    issuer = Authority("Example Issuing CA 2")
    powers = (
        x509.BasicConstraints(ca=True, path_length=0),
        x509.KeyUsage(*[False] * 5, True, True, False, False),
    )
    # Delivered with the certificate, and never appended to it.
    link = estate.authority._sign(issuer._name, issuer._key, 1800, *powers)
    chain = estate.write("web1/chain.pem", link)
    with _serving(estate, issuer.issue("shop.example.com", estate.ip("web1"))):
        yield
    chain.unlink()


# Shown by prometheus_sd_discovered_targets of stock, which goes from 2 to 4, and by the new
# instances' process_start_time_seconds and counters, which are those of the old ones.
@fault(
    "prometheus",
    Mechanism(
        rf"{FETCHING}.{{0,50}}(twice|two times|second time|two (\w+ )?(names|labels|instances))"
        rf"|(double|twice).{FETCHING}|duplicat\w* (\w+ ){{0,2}}(target|scrap|series|instance)"
        r"|(targets?|series|scrapes?|instances?)\b.{0,40}(duplicate|same (process|replica|server))",
        never=r"mirror|retry storm|(scraper|crawler|bot) floods",
    ),
    alias="service.discovery",
    needs=["gateway"],
)
def prometheus_scrapes_replicas_twice(estate):
    """Prometheus scrapes each replica of stock twice, by name and address; traffic is as ever."""
    before = (estate.root / CONFIG).read_text()
    config = yaml.safe_load(before)
    job = next(job for job in config["scrape_configs"] if job["job_name"] == "stock")
    job["static_configs"].append({"targets": [estate.at(host, 8000) for host in ("api1", "api2")]})
    # Visitors make 4 requests a second.
    traffic = f'sum by (job) (rate({REQUESTS}{{job="stock"}}[15s]))'
    with (
        estate.alerting_on("ApiTrafficHigh", f"{traffic} > 6.5", "stock is far busier than usual"),
        estate.edited(CONFIG, before, yaml.safe_dump(config), lambda: estate.reload("prometheus")),
    ):
        yield


# The series show sessions that wait since a release, but not for which row, nor why it is held.
@fault(
    "shop",
    Mechanism(
        r"\block|\bblock|contention|contend|serial|hot.?(row|spot)|queue",
        r"invoice.counter|(hot|single|same|\bone|shared|counter).(\w+ )?row"
        r"|(while|during|across|around|throughout|inside|within)\b.{0,40}"
        r"(payment|charg|external|remote|http)",
        never=r"deadlock detected|opposite order|migration holds|payments? (service )?is down",
    ),
    alias="orders-db|postgres(ql)?|db1",
    needs=["orders-db", "payments"],
    prometheus=False,
    harmless=(
        Cause("shop", Mechanism(RELEASE)),
        Cause("orders-db", Mechanism(r"\block|\bblock", r"wait|\bh[eo]ld", never=r"deadlock")),
    ),
)
def release_holds_hot_row_while_charging(estate):
    """The new release of shop locks one counter row while it calls payments, so orders queue."""
    line = '    charge(customer, 499 * (1 + len(order["items"])))\n'
    table = (
        "CREATE TABLE invoice_counter AS SELECT 0 AS issued; GRANT ALL ON invoice_counter TO shop"
    )
    with (
        _postgres_does(estate, table, "DROP TABLE invoice_counter"),
        # A card payment's usual time, which is too long only for checkouts that take turns.
        estate.edited(BEHAVIOUR, '"delay": 0', '"delay": 0.55'),
    ):
        time.sleep(30)
        with estate.released("shop", line, NUMBERING + line):
            yield


# The series show that hits end with a release, but nothing of the keys.
@fault(
    "stock",
    Mechanism(
        r"\bkeys?\b",
        r"time.?stamp|time\.time|(current|request) time|\bclock\b|unique|nonce|random|cardinality"
        r"|volatile|unstable|non.?deterministic|cache.?bust"
        r"|(never|not|n't) (\w+ )?(repeat|re.?used|match|the same)"
        r"|(new|fresh|different|distinct) (cache )?keys? (\w+ )?(per|each|every)"
        r"|(differ|chang|var[iy])\w* (\w+ )?(per|each|every)",
        never=r"illegal|(30|thirty|90|ninety).days|ttl (\w+ )?too (short|low|long)",
    ),
    alias="memcached|memo1",
    needs=["memcached", "mysql"],
    prometheus=False,
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_stamps_its_cache_keys(estate):
    """The new release of stock puts a timestamp in its cache keys, so no lookup ever hits."""
    old = PLAIN + "        return value\n    finally:\n        cache.close()\n"
    counting = COUNTING.format(expire=20)
    cold = "sum by (job) (rate(cache_hits_total[15s])) == 0"
    with estate.released("stock", old, counting):
        # This release is no part of the fault: it gives the hits a past.
        time.sleep(25)
        with (
            estate.released("stock", old, STAMPING + counting),
            estate.alerting_on("HitRatioLow", cold, "The cache spares the database nothing"),
        ):
            yield
