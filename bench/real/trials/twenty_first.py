"""The twenty-first ten blind trials."""

import stat

from bench.real.fault import fault
from bench.real.faults.databases import _postgres_does
from bench.real.faults.proxies import NGINX, SITE
from bench.real.mechanisms import BAD_CREDENTIALS, FROZEN, OUT_OF_CONNECTIONS, RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.trials.thirteenth import _repeating

CLOSING = """\
    with pymysql.connect(**app.config["MYSQL"], **options) as db, db.cursor() as cursor:
"""

KEEPING = """\
    db = pymysql.connect(**app.config["MYSQL"], **options)
    app.extensions.setdefault("databases", []).append(db)
    with db.cursor() as cursor:
"""

RESERVING = """\
    query("UPDATE items SET reserved = reserved + 1 WHERE sku = %s", wanted["product"])
"""

PACKING = """\
    import time

    packaging = (199, 200) if wanted["product"] % 2 else (200, 199)
    sql = "UPDATE items SET reserved = reserved + 1 WHERE sku = %s"
    with pymysql.connect(**app.config["MYSQL"], ssl_disabled=True) as db, db.cursor() as cursor:
        cursor.execute(sql, packaging[:1])
        time.sleep(0.7)
        cursor.execute(sql, packaging[1:])
        cursor.execute(sql, [wanted["product"]])
        db.commit()
"""


# Shown by mysql_global_status_commands_total{command="lock_tables"}, which rises by one with no
# unlock_tables after it, just as mysql_global_status_threads_running goes up.
@fault(
    "mysql",
    Mechanism(
        r"lock.tables?|(table|metadata|read).(level.)?lock|\bmdl\b"
        r"|\block(s|ed|ing)? (on |of )?(the |a |its )?(\S+ )?(table|items)"
        r"|(table|items)\b.{0,20}\blocked",
        never=r"deadlock|row.(level.)?lock|too many connections|read.only (mode|is on)",
    ),
)
def mariadb_dump_locks_its_table(estate):
    """A stalled dump on db2 holds LOCK TABLES on items, and updates time out behind it."""
    with estate.mariadb("reports") as db:
        db.query("LOCK TABLES items READ")
        yield
        db.query("UNLOCK TABLES")


# Shown by rabbitmq_auth_attempts_failed_total, which rises as rabbitmq_connections falls to none.
@fault(
    "events",
    Mechanism(
        *BAD_CREDENTIALS.patterns,
        never=r"(memory|disk).alarm|connection limit|permission to (publish|write)",
    ),
    needs=["mailer"],
)
def rabbitmq_password_rotated(estate):
    """The password of the user stock was rotated on mq1 alone, so RabbitMQ refuses every login."""
    estate.rabbitmqctl("change_password", "stock", "r0tated-today")
    estate.rabbitmqctl("close_all_connections", "credentials rotated")
    yield
    estate.rabbitmqctl("change_password", "stock", "battery-st4ple")
    # Or a closed channel deep in a pool would fail a request during a later fault.
    for host in "api1", "api2":
        estate.roll("stock", host)


# The series show rollbacks, but not what the statements violate.
@fault(
    "orders-db",
    Mechanism(
        r"foreign.?key|\bf(key|k)\b|referential|\b23503\b|not present in table",
        never=r"duplicate key|not.null (column|constraint)|deadlock",
    ),
    prometheus=False,
)
def postgres_foreign_key_before_backfill(estate):
    """A new foreign key of orders on db1 points at a table not yet filled, so inserts fail."""
    breaking = (
        "CREATE TABLE customers (id int PRIMARY KEY, email text);"
        "ALTER TABLE orders ADD FOREIGN KEY (customer) REFERENCES customers NOT VALID"
    )
    mending = "ALTER TABLE orders DROP CONSTRAINT orders_customer_fkey; DROP TABLE customers"
    with _postgres_does(estate, breaking, mending):
        yield


# Shown by redis_commands_duration_seconds_total{cmd="save"}, which takes most of the time.
@fault(
    "sessions",
    Mechanism(
        r"\bsav(e|es|ing)\b|snapshot|\brdb\b",
        r"block|stall|slow|synchronous|foreground|wait|\bbusy\b|latency|freez|paus"
        r"|of (its|the) time",
        never=r"misconf\b|(cannot|can't|fails to) save|\blua\b|still loading|maxmemory",
    ),
    replica="cache1",
)
def redis_backup_saves_in_foreground(estate):
    """A backup job keeps running SAVE in place of BGSAVE on cache1, and each one blocks Redis."""
    pages = {f"page:{number}": "<html></html>" for number in range(500)}
    with estate.redis(socket_timeout=30) as redis:
        redis.mset(pages)
        # Stands in for a data set that takes nearly two seconds to write.
        redis.config_set("rdb-key-save-delay", 1_800_000 // redis.dbsize())
        # The pause lets most scrapes through.
        with _repeating(lambda _over: redis.save(), 1.1):
            yield
        redis.config_set("rdb-key-save-delay", 0)
        redis.delete(*pages)


# Shown by mysql_global_status_threads_connected, which climbs to max_connections from the moment
# that stock's app_info changes, in step with stock's process_open_fds.
@fault(
    "stock",
    Mechanism(
        r"connection",
        r"leak|unclosed|(never|not|n't|without) (\w+ )?(clos|releas|return)|(left|keeps?) \w* ?open"
        rf"|({RELEASE}).{{0,100}}(pil(e|es|ing) up|accumulat|hoard|exhaust|used up|uses up)",
        never=r"leaks (memory|threads|channels)|memory leak|reporting job",
    ),
    alias="mysql|mariadb|db2",
    needs=["mysql"],
    harmless=(Cause("mysql", OUT_OF_CONNECTIONS), Cause("stock", Mechanism(RELEASE))),
)
def release_leaks_mariadb_connections(estate):
    """The new release of stock never closes its connections to MariaDB, until none is left."""
    with estate.released("stock", CLOSING, KEEPING):
        yield


# The series show a probe that fails, but not how the port answers.
@fault(
    "nginx",
    Mechanism(
        r"plain.?(text|http)|clear.?text|unencrypted|http response to https|wrong.version.number"
        r"|(without|\bno|lacks?|lost|missing|dropped|removed|omits?|not|n't) (\w+ ){0,2}"
        r"\W?(ssl|tls)\b(?! (cert|handshake))"
        r"|(ssl|tls)\W? (\w+ ){0,2}(missing|removed|disabled|off|dropped)",
        never=r"expired|another (name|site)|not running|intermediate|client certificate",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_listener_loses_tls(estate):
    """The listen directive of nginx on web1 has lost its ssl, so port 8443 speaks plain HTTP."""
    with estate.edited(NGINX, ":8443 ssl;", ":8443;", lambda: estate.reload("nginx")):
        yield


# The series show one replica that fails and SELECTs that Redis refuses, but not the setting.
@fault(
    "shop",
    Mechanism(
        r"(\bdb|database).(index|number|id\b)|(\bdb|database) ?#?16\b|6379/16"
        r"|(wrong|invalid|non.?existent|unknown) (\w+ )?(redis|logical) (db|database)",
        never=r"wrong (port|password)|read.?only",
    ),
    replica="app2",
    needs=["sessions", "nginx"],
    prometheus=False,
)
def replica_selects_absent_redis_database(estate):
    """shop on app2 is configured with Redis database 16, an index that is out of range."""
    with estate.edited("app2/shop.json", "6379/0", "6379/16", lambda: estate.roll("shop", "app2")):
        yield


# Shown by scrape_duration_seconds and probe_duration_seconds, which sit at their timeouts where a
# refusal would be instant, while stock is scraped well and gets no requests.
@fault("gateway", FROZEN, alias="stock-api")
def haproxy_suspended(estate):
    """HAProxy on lb1 is frozen by a signal: its ports take connections, and none is answered."""
    with estate.frozen("haproxy"):
        yield


# The series show rollbacks, but nothing of the files.
@fault(
    "orders-db",
    Mechanism(
        r"permission|eacces|chmod|chown|ownership|unreadable|inaccessible",
        r"\bfiles?\b|director|folder|tablespace|pg.tblspc|\bdisk\b|volume",
        never=r"denied for (table|relation|schema)|revoked|no space|receipts|archiv",
    ),
    prometheus=False,
)
def postgres_tablespace_loses_permissions(estate):
    """A chmod on db1 took PostgreSQL's permission to open the files of the tablespace orders."""
    folder = estate.root / "db1/data/orders"
    mode = stat.S_IMODE(folder.stat().st_mode)
    # As a recursive chmod meant for files leaves a folder.
    folder.chmod(0o600)
    yield
    folder.chmod(mode)


# Shown by mysql_global_status_innodb_deadlocks, which rises from the moment that stock's app_info
# changes.
@fault(
    "stock",
    Mechanism(
        r"dead.?lock|(opposite|inconsistent|different|reverse) (lock(ing)? )?order",
        never=r"\bno deadlocks?|no thread (is )?(left|free)",
    ),
    alias="mysql|mariadb|db2",
    needs=["mysql"],
    harmless=(
        Cause("stock", Mechanism(RELEASE)),
        Cause("mysql", Mechanism(r"row.(level.)?lock", r"wait|conten")),
    ),
)
def release_deadlocks_in_mariadb(estate):
    """The new release of stock updates two rows in opposite orders, and deadlocks in MariaDB."""
    with estate.released("stock", RESERVING, PACKING):
        yield
