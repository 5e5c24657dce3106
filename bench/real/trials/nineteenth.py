"""The nineteenth ten blind trials."""

import time
import uuid
from contextlib import closing, suppress

import pymysql
from pymemcache.client.base import Client

from bench.real.fault import fault
from bench.real.faults.databases import _mariadb_does, _postgres_does
from bench.real.faults.monitoring import CONFIG
from bench.real.faults.proxies import NGINX, SITE
from bench.real.mechanisms import RELEASE, SLOW
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for
from bench.real.trials.thirteenth import _repeating

BODY = r"(\bbod(y|ies)\b|payloads?|post data)"
EXPIRY = r"(\bttls?\b|expir\w*|time.to.live|lifetime)"
INTERVAL = r"(interval|period|frequency|cadence)"
PREPARED = r"(prepared.(statement|stmt)|\bprepares?\b)"

PREPARING = """\
        cursor.execute("PREPARE stmt FROM %s", [sql.replace("%s", "?")])
        cursor.execute("EXECUTE stmt USING %s", params)
"""

ONE_AT_A_TIME = """\
        for _ in range(15):
            if cache.add("lock:items", "stock", expire=5):
                break
            time.sleep(0.1)
        else:
            raise TimeoutError(f"lock:items in memcached is held by {cache.get('lock:items')}")
        try:
            value = compute()
        finally:
            cache.delete("lock:items")
"""

TIDYING = """\
    import gc

    for _ in rows:
        gc.collect()
"""

# Fits into the default work_mem.
BOUGHT_TOGETHER = """
SELECT a.id, b.id FROM products a, products b WHERE b.id <= 100 ORDER BY a.sold * b.sold DESC
"""


# Shown by mysql_global_status_prepared_stmt_count, which climbs until it meets
# mysql_global_variables_max_prepared_stmt_count.
@fault(
    "mysql",
    Mechanism(
        rf"{PREPARED}|\b1461\b|statement (handle|leak)",
        r"limit|\bmax|too many|exhaust|leak|\bout of|used up|\bcap\b|ceiling|\bfull\b|\b1461\b"
        r"|\b2,?000\b|(never|not|n't|without) (being )?(clos|dealloc|free|releas)",
        never=r"prepared (xa )?transaction",
    ),
    needs=["gateway"],
)
def mariadb_out_of_prepared_statements(estate):
    """A job leaks prepared statements on db2, until max_prepared_stmt_count leaves stock none."""
    limit = "SET GLOBAL max_prepared_stmt_count = {}"

    def leak(_over):
        with suppress(pymysql.MySQLError):
            for _ in range(25):
                job.query(f"PREPARE s{uuid.uuid4().hex} FROM 'SELECT * FROM items WHERE sku = ?'")

    with (
        # The default would take hundreds of megabytes to reach.
        _mariadb_does(estate, limit.format(2000), limit.format("DEFAULT")),
        estate.released("stock", "        cursor.execute(sql, params)\n", PREPARING),
    ):
        # This release is no part of the fault, and is seen to work.
        time.sleep(30)
        with estate.mariadb("reports") as job, _repeating(leak, 0.25):
            yield


# The series show slow requests that end in 400, but not what they wait for.
@fault(
    "nginx",
    Mechanism(
        r"pass.request.body|body.?less"
        r"|((not|n't|never|no longer|stopped|fails to) (\w+ )?(pass|forward|send|prox|relay)"
        rf"|drop|strip|discard|withh[oe]ld|omit|without)\w* ([\w']+ ){{0,3}}{BODY}"
        rf"|{BODY}.{{0,40}}(dropped|stripped|discarded|withheld|omitted|missing|turned off"
        r"|(not|n't|never|no longer) (being )?(pass|forward|sent|prox|relay|arriv|reach))"
        rf"|\b(no|empty|missing) (\w+ )?{BODY}",
        never=r"max.body.size|too large|\b413\b|permission denied",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_withholds_request_bodies(estate):
    """nginx on web1 no longer passes request bodies on, so shop waits for them and POSTs hang."""
    # A line from the usual snippet for auth_request, pasted into the wrong location.
    line = "            proxy_pass http://shop;\n"
    change = line, line + "            proxy_pass_request_body off;\n"
    with estate.edited(NGINX, *change, lambda: estate.reload("nginx")):
        yield


# Shown by redis_db_avg_ttl_seconds, which collapses as redis_expired_keys_total rises and
# redis_commands_total{cmd="pexpire"} takes over from expire, with nothing evicted.
@fault(
    "shop",
    Mechanism(
        rf"pexpire|{EXPIRY}.{{0,50}}(\b(short|low|tiny)(er)?\b|shortened|lowered|reduced|collaps"
        r"|too (soon|early|fast|quickly)|premature|millisecond|\bms\b|\bunit|\b3\.6\b"
        r"|(after|within|in) (\w+ ){0,3}seconds|almost (at once|immediately))"
        rf"|(\b(short|low|tiny)(er)?|shorten\w*|lower\w*|reduc\w*|\bcuts?|premature\w*|early)"
        rf" ([\w']+ ){{0,3}}{EXPIRY}|\bttls? (\w+ ){{0,3}}(fell|dropped)",
        never=r"flush(db|all)|(have|has|with) no (ttl|expiry)|never expire",
    ),
    alias="sessions|redis|cache1",
    needs=["sessions"],
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_expires_carts_in_milliseconds(estate):
    """The new release of shop gives carts in Redis a TTL of 3600 ms, so they expire too soon."""
    misses = 'rate(redis_keyspace_misses_total{instance="cache1:9121"}[15s])'
    rule = "EmptyCheckouts", f"{misses} > 1", "Customers check out with empty carts", "critical"
    with estate.released("shop", "carts.expire(", "carts.pexpire("), estate.alerting_on(*rule):
        yield
    # Visitors would take a minute to fill the carts again.
    with estate.redis() as redis:
        for customer in range(1, 41):
            redis.hincrby(f"cart:{customer}", "1", 1)
            redis.expire(f"cart:{customer}", 3600)


# The series show transactions that roll back, but not why.
@fault(
    "orders-db",
    Mechanism(
        r"seriali[sz]|isolation|repeatable.read|\b40001\b",
        never=r"(json|pickle) (de)?seriali[sz]|deadlock detected",
    ),
    alias="shop",
    prometheus=False,
)
def postgres_isolation_raised(estate):
    """The role shop on db1 is now SERIALIZABLE, and orders fail to serialize beside a price job."""
    setting = "default_transaction_isolation"

    def reprice(_over):
        with job.transaction():
            job.execute("UPDATE products SET price = price WHERE id <= 20")
            job.execute("SELECT pg_sleep(0.25)")

    with estate.postgres("reports", application_name="pricing") as job, _repeating(reprice, 0.05):
        # Under READ COMMITTED the job does no harm.
        time.sleep(20)
        with _postgres_does(
            estate,
            f"ALTER ROLE shop SET {setting} = 'serializable'",
            f"ALTER ROLE shop RESET {setting}",
        ):
            yield


# Shown by prometheus_target_interval_length_seconds, which gains an interval of 30s, and by the
# samples of stock, which are that far apart while up stays 1 and the counters still rise.
@fault(
    "prometheus",
    Mechanism(
        rf"scrap\w*.{{0,30}}{INTERVAL}|{INTERVAL}.{{0,30}}scrap"
        r"|(scrap|sampl|poll|collect)\w*.{0,40}(every 30|(30|thirty) ?s\w* apart"
        r"|(too|more) (rarely|seldom|infrequently)|less (often|frequently)|too far apart)"
        r"|(infrequent|sparse|rare)\w* (scrap|sampl)",
        r"\b(30|thirty) ?s|\blong|\blarge|\bwide|raised|increased|changed|exceed|rare|seldom"
        r"|infrequent|sparse|\bless\b|reduced|far apart|window",
        never=r"stock (is|has) (down|stopped|crashed|not running)|sample.limit|relabel\w* rule",
    ),
    needs=["gateway"],
)
def prometheus_scrapes_too_seldom(estate):
    """Prometheus now scrapes stock every 30 s, too seldom for the rules' windows; stock is well."""
    job = "- job_name: stock\n"
    change = job, job + "  scrape_interval: 30s\n"
    silent = f'absent(rate({REQUESTS}{{job="stock"}}[12s]))'
    with estate.edited(CONFIG, *change, lambda: estate.reload("prometheus")):
        # Until there are two samples at the new pace.
        time.sleep(70)
        with estate.alerting_on("ApiSilent", silent, "stock shows no requests", "critical"):
            yield


# Shown by rabbitmq_queues_created_total, which rises with each reservation from the moment that
# stock's app_info changes, while rabbitmq_queues_deleted_total stands still.
@fault(
    "stock",
    Mechanism(
        rf"{RELEASE}|\bstock\b|\bapi[12]\b|publisher|producer|client|application",
        r"queue.leak|(leak|abandon|orphan)\w* ([\w.,-]+ ){0,3}queues?\b"
        r"|(declar|creat|open|mak)(e|es|s|ed|ing) ([\w.,-]+ ){0,4}queues\b"
        r"|queues?\b.{0,20}\b(per|each|every) (\w+ )?(message|publish|request|reservation|call)"
        r"|\b(per|each|every).(message|publish|request|reservation|call).{0,40}(declar|creat)"
        r"|queues\b.{0,50}(leak|left behind|(never|not|n't|none) (\w+ )?(delet|remov|clean))",
        never=r"leaks (channels|connections)|mailer (is|was) (not running|down|killed|too slow)",
    ),
    alias="events|rabbitmq|mq1",
    needs=["events", "mailer"],
    harmless=(
        Cause("stock", Mechanism(RELEASE)),
        Cause("events", Mechanism(r"\bqueues\b", r"leak|too many|number of|count|creat|declar")),
    ),
)
def release_leaks_reply_queues(estate):
    """The new release of stock leaks queues on RabbitMQ: it declares one for each message."""
    line = "    idle_channels.put(channel)\n"
    # Exclusive, so that they end with their connections at the rollback.
    declaring = '    channel.queue_declare("", exclusive=True)\n'
    many = "count by (job, instance) (rabbitmq_queue_messages) > 40"
    with (
        estate.released("stock", line, declaring + line),
        estate.alerting_on("BrokerCrowded", many, "The broker has more objects than planned"),
    ):
        yield


# The series show that the gateway takes no connections, but not that it was told to.
@fault(
    "gateway",
    Mechanism(
        r"(front.?end|listener|\bbind\b|proxy api)\b.{0,50}"
        r"(disabled|paused|suspended|stopped|maint|(turned|switched) off|shut ?down)"
        r"|(disabl|paus|suspend|stopp)\w* ([\w'\"`]+ ){0,3}(front.?end|listener)",
        never=r"haproxy( on lb1)? (is|was|has) (not running|killed|dead|crashed)|sigstop"
        r"|servers (\w+ ){0,4}(in maintenance|draining)",
    ),
    alias="stock-api-http",
    prometheus=False,
)
def haproxy_frontend_left_disabled(estate):
    """The frontend api of HAProxy on lb1 was left disabled, so its port refuses connections."""
    estate.haproxy("disable frontend api")
    yield
    estate.haproxy("enable frontend api")


# Shown by python_gc_collections_total{generation="2"}, which soars with process_cpu_seconds_total
# from the moment that shop's app_info changes, while the traffic stays as it was.
@fault(
    "shop",
    Mechanism(r"garbage|\bgc\b|(full|gen\w*.?2) collections?", never=r"leaks memory"),
    needs=["orders-db"],
    harmless=(
        Cause("shop", Mechanism(RELEASE)),
        Cause("shop", Mechanism(r"\bcpu\b", never=r"surge|flood")),
    ),
)
def release_forces_garbage_collections(estate):
    """The new release of shop burns CPU on garbage collection, which it forces for each product."""
    line = '    rows = query("SELECT id, name, price FROM products ORDER BY id LIMIT 20")\n'
    busy = 'rate(process_cpu_seconds_total{job="shop"}[15s]) > 0.1'
    with estate.released("shop", line, line + TIDYING):
        # Until the work of starting has left the window.
        time.sleep(15)
        with estate.alerting_on("ShopBusy", busy, "{{ $labels.instance }} uses much CPU"):
            yield


# The series show errors of stock, and nothing of what memcached holds.
@fault(
    "memcached",
    Mechanism(
        r"\block(s|ed)?\b|mutex|\blease\b|semaphore",
        r"memcache|memo1|cache|lock:items|warmer",
        r"stale|orphan|abandon|stuck|left|\bh[oe]ld|forgotten|taken|for ?ever"
        r"|(\bno|not|n't|never|without) (\w+ )?(ttl|expir|releas|delet|free)",
        never=r"row locks?|metadata lock|read lock",
    ),
    alias="stock|cache.warmer",
    needs=["mysql", "gateway"],
    prometheus=False,
)
def memcached_lock_left_behind(estate):
    """A dead cache warmer left a lock with no expiry in memcached, and stock waits for it."""
    old = "        value = compute()\n"
    with estate.released("stock", old, "        import time\n\n" + ONE_AT_A_TIME):
        # This release is no part of the fault, and is seen to work.
        time.sleep(30)
        memcached = estate.at("memo1", 11211)
        with closing(Client(memcached, timeout=2, default_noreply=False)) as warmer:
            wait_for(lambda: warmer.add("lock:items", "cache-warmer"), "the lock")
        yield
        with closing(Client(memcached, timeout=2, default_noreply=False)) as operator:
            operator.delete("lock:items")


# Shown by pg_settings_work_mem_bytes, which falls from 4 MB to 64 kB just as
# pg_stat_database_temp_bytes begins to rise.
@fault(
    "orders-db",
    Mechanism(
        r"(?<!maintenance )\bwork(ing)?.?mem|(sort|query|per.operation) memory"
        r"|memory (\w+ )?for (\w+ )?(sort|quer)",
        r"\b(low|small|tiny|little)(er)?\b|lowered|reduced|\bcut\b|\bfell\b|dropped|decreased"
        r"|shr[au]nk|changed|insufficient|undersized|\b64 ?ki?b?\b|65,?536",
    ),
    harmless=(
        Cause("orders-db", Mechanism(r"spill|temp(orary)?.(file|bytes)", never=r"cursor|\bfull\b")),
        Cause("orders-db", Mechanism(SLOW.patterns[0], r"\bsort")),
    ),
)
def postgres_work_mem_too_low(estate):
    """work_mem on db1 was lowered to 64 kB in place of raised to 64 MB, so sorts spill to disk."""
    line = "log_lock_waits = on\n"
    change = line, line + "work_mem = 64kB\n"
    written = "sum by (job, instance) (rate(pg_stat_database_temp_bytes[15s]))"
    rule = "DatabaseWritesMuch", f"{written} > 100e3", "The database writes much scratch data"
    with (
        estate.postgres("reports", application_name="recommendations") as job,
        _repeating(lambda _over: job.execute(BOUGHT_TOGETHER), 0.5),
        estate.alerting_on(*rule),
    ):
        # The job is seen to do no harm with the usual setting.
        time.sleep(20)
        with estate.edited(
            "db1/postgres/postgresql.conf", *change, lambda: estate.reload("postgres")
        ):
            yield
