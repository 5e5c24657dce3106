"""The twenty-second ten blind trials."""

from concurrent.futures import ThreadPoolExecutor

from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _set, _wait_for_replica
from bench.real.faults.databases import _mariadb_does
from bench.real.faults.proxies import HAPROXY, NGINX, SITE
from bench.real.faults.queues import BACKLOG
from bench.real.mechanisms import OUT_OF_CONNECTIONS, RELEASE, STOPPED
from bench.real.scoring import Cause, Mechanism

REPLICA = r"(cache2|replica|slave)s?\b"

KEEPING = """\
        app.extensions.setdefault("caches", []).append(cache)
"""

REMEMBERING = """\
    app.extensions.setdefault("pictures", []).append(b"x" * 5_000_000)
"""


# Shown by redis_up of cache2 and redis_connected_slaves of cache1, which fall to 0 as
# redis_errors_total{err="NOREPLICAS"} begins to rise.
@fault(
    "sessions",
    Mechanism(
        rf"{REPLICA}.{{0,50}}(\b(down|dead|died|killed|stopped|crashed|exited|gone|lost)\b"
        r"|unreachable|disconnected|not (running|connected|reachable))"
        rf"|\b(lost|loss of|dead|no|0|zero|without) (\w+ ){{0,2}}{REPLICA}",
        never=r"cache1(:\d+)? (is|was|has) (down|dead|killed|stopped|crashed|not running)"
        r"|maxmemory|password|promoted",
    ),
    harmless=(
        *REPLICA_CUT_OFF,
        Cause("sessions", Mechanism(r"noreplicas|min.(replicas|slaves)|(few|enough).*replicas")),
    ),
)
def redis_loses_the_replica_it_requires(estate):
    """The Redis replica on cache2 was killed, and cache1, which requires one, refuses writes."""
    with estate.redis() as redis, _set(redis, "min-replicas-to-write", 1):
        with estate.killed("redis-cache2"):
            yield
        _wait_for_replica(estate)


# The series show checks that are refused, but not where they are sent.
@fault(
    "gateway",
    Mechanism(
        r"check|probe",
        r"\b8001\b|(wrong|incorrect|different|another|other|separate|unused) (\w+ )?port"
        r"|port (mismatch|is wrong)",
        never=r"(wrong|missing) path|\b404\b|left in maintenance"
        r"|(stock|api[12]) (has|is|was) (crashed|killed|not running)",
    ),
    alias="stock-api",
    prometheus=False,
)
def haproxy_checks_another_port(estate):
    """HAProxy on lb1 sends its health checks to a wrong port, 8001, and ejects healthy servers."""
    change = "default-server check", "default-server check port 8001"
    with estate.edited(HAPROXY, *change, lambda: estate.reload("haproxy")):
        yield


# Shown by pg_stat_activity_max_tx_duration{state="idle in transaction"}, which grows, beside one
# pg_locks_count{mode="accessexclusivelock"} and a crowd of active sessions.
@fault(
    "orders-db",
    Mechanism(
        r"\block|\bblock|accessexclusive",
        r"idle.in.(a )?transaction|(idle|open|uncommitted|forgotten|long.running|old) (\w+ )?"
        r"transaction|transaction.{0,30}(idle|open|uncommitted)"
        r"|(alter|migration|ddl|schema change)( \w+){0,3} (waits|waiting|queued|stuck|blocked)",
        never=r"deadlock|prepared transaction|too many (connections|clients)|advisory",
    ),
)
def postgres_alter_queues_behind_reader(estate):
    """An ALTER on db1 waits for the lock of a session idle in transaction; queries queue behind."""
    with estate.postgres(application_name="migrate") as migration:
        with (
            ThreadPoolExecutor(1) as background,
            estate.postgres("reports", application_name="DBeaver") as analyst,
            analyst.transaction(),
        ):
            analyst.execute("SELECT count(*) FROM products")
            background.submit(migration.execute, "ALTER TABLE products ADD COLUMN barcode text")
            yield
        migration.execute("ALTER TABLE products DROP COLUMN IF EXISTS barcode")


# Shown by the broker's own up, which falls to 0 at once, as only stock's reservations fail.
@fault("events", STOPPED, needs=["mailer"])
def rabbitmq_killed(estate):
    """RabbitMQ on mq1 was killed."""
    with estate.killed("rabbitmq"):
        yield
    # Or a closed channel deep in a pool would fail a request during a later fault.
    for host in "api1", "api2":
        estate.roll("stock", host)


# memcached has no exporter, so the series show only that stock holds more descriptors.
@fault(
    "stock",
    Mechanism(
        r"connection|socket|client",
        r"leak|unclosed|(never|not|n't|without|no longer) (\w+ )?(clos|releas)"
        r"|(left|leaves|keeps?) (\w+ ){0,3}open"
        rf"|({RELEASE}).{{0,100}}(pil(e|es|ing) up|accumulat|hoard|exhaust|used up|uses up)",
        r"memcache|memo1|\bcache\b",
        never=r"leaks (memory|threads|channels)|memory leak|connections to (mariadb|mysql|rabbit)",
    ),
    alias="memcached|memo1",
    needs=["memcached"],
    prometheus=False,
    harmless=(Cause("memcached", OUT_OF_CONNECTIONS), Cause("stock", Mechanism(RELEASE))),
)
def release_leaks_memcached_connections(estate):
    """The new release of stock never closes its connections to memcached, until none is left."""
    with estate.released("stock", "        cache.close()\n", KEEPING):
        yield


# Shown by redis_memory_max_bytes, which falls to 512 while redis_memory_used_bytes stays level.
@fault(
    "sessions",
    Mechanism(
        r"max.?memory|memory.{0,20}(limit|cap|ceiling)|limit.{0,20}memory",
        r"lower|reduc|\bcut\b|shr[ua]nk|dropped|\bfell\b|changed|decreas|too (low|small)|\btiny\b"
        r"|misconfig|\bunit\b|typo|\b512 ?(b\b|bytes)|(to|of|is|only) 512\b(?! ?[kmg])",
        never=r"\bevicts\b|\blua\b|subscriber|no ttl|not running",
    ),
    replica="cache1",
    harmless=(Cause("sessions", Mechanism(r"memory|\boom\b", r"limit|max|full|\boom\b")),),
)
def redis_memory_limit_lacks_its_unit(estate):
    """maxmemory of Redis on cache1 was cut to 512 bytes in place of 512mb, so writes fail."""
    with estate.redis() as redis, _set(redis, "maxmemory", 512):
        yield


# The series show refused logins, but not why they are refused.
@fault(
    "mysql",
    Mechanism(
        r"\b4151\b|account.lock|(account|user|login)\b.{0,40}\b(locked|disabled|suspended)"
        r"|\b(locked|disabled) (the |out )?(\S+ )?(account|user)",
        never=r"(wrong|old|expired) password|password (was|has|is) (rotated|expired|wrong)"
        r"|(row|table|metadata).lock|deadlock",
    ),
    prometheus=False,
)
def mariadb_account_locked(estate):
    """An access review on db2 locked the account stock, so MariaDB refuses its logins."""
    with _mariadb_does(estate, "ALTER USER stock ACCOUNT LOCK", "ALTER USER stock ACCOUNT UNLOCK"):
        yield


# Shown by rabbitmq_queue_consumers, which stays 1 while rabbitmq_queue_messages_unacked sticks at
# the prefetch limit and acknowledgements stop.
@fault(
    "mailer",
    Mechanism(
        r"\b(hung|hangs?|frozen|suspended|paused|sigstop|unresponsive|stuck|stall\w*|wedged)\b"
        r"|stopped by (a )?signal|(not|n't|never|stopped|no longer) (\w+ )?(ack|process)"
        r"|ack\w* (nothing|none|no )",
        never=r"not running|\b(exited|crashed|killed)\b|(has|with) no consumer|too slow|requeues",
    ),
    alias="events|rabbitmq|mq1|reservations",
    harmless=(Cause("events", BACKLOG),),
)
def consumer_suspended(estate):
    """mailer on worker1 is frozen: it stays subscribed to reservations, and processes nothing."""
    with estate.frozen("mailer"):
        yield


# The series show that nginx is down, but not what keeps it from starting.
@fault(
    "nginx",
    Mechanism(
        r"\blogs?\b",
        r"no such file|enoent|(director(y|ies)|folder|path)\b.{0,60}(missing|absent|not exist|n't"
        r" exist)|(missing|absent|non.?existent) (\w+ ){0,2}(director|folder|path)"
        r"|(cannot|can't|could not|fail\w* to|unable to) open.{0,80}\blog\b",
        never=r"unknown directive|permission denied|no space|address.{0,12}in use",
    ),
    alias=SITE,
    prometheus=False,
    harmless=(Cause("nginx", STOPPED),),
)
def nginx_log_folder_missing(estate):
    """nginx on web1 cannot start: its access log was moved to a folder that does not exist."""
    estate.stop("nginx")
    with estate.edited(NGINX, "/log/access.log", "/log/shop/access.log"):
        estate.start("nginx", wait=False)
        yield
    estate.restart("nginx")


# Shown by process_resident_memory_bytes of api1, which climbs from the moment that its app_info
# changes, while that of api2 stays level.
@fault(
    "stock",
    Mechanism(
        r"memory|\brss\b|\bheap\b",
        r"leak|grow|climb|ris(es|ing)|unbounded|accumulat|never (free|releas|evict)",
        never=r"leaks (connections|threads|channels|file)|\bno (memory )?leak",
    ),
    replica="api1",
    needs=["gateway"],
    harmless=(Cause("stock", Mechanism(RELEASE), "api1"),),
)
def canary_leaks_memory(estate):
    """A new release of stock, which only api1 has yet, leaks memory at every lookup of an item."""
    line = "def item(sku):\n"
    with estate.released("stock", line, line + REMEMBERING, ["api1"]):
        yield
