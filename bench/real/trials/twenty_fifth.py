"""The twenty-fifth ten blind trials."""

import os
import time

from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _wait_for_replica
from bench.real.faults.databases import _mariadb_does, _postgres_does
from bench.real.faults.proxies import HAPROXY, NGINX, SITE
from bench.real.mechanisms import FROZEN, RELEASE, SLOW, STOPPED
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for
from bench.real.trials.thirteenth import _repeating
from bench.real.trials.twenty_fourth import LOOP

INODES = r"inode"
NO_CONSUMER = Mechanism(
    r"(no|zero|0|without an?y?|lost its) (\w+ )?consumers?|(not|nobody|nothing) (is )?consum"
    r"|consumers? (is |has |have )?(gone|left|disconnected)",
    never=r"not running|killed|crashed|password",
)

# The pause stands for the network's round trip, which loopback lacks.
ONE_BY_ONE = """\
    import time

    with pymysql.connect(**app.config["MYSQL"], ssl_disabled=True) as db, db.cursor() as cursor:
        for sku in range(1, 201):
            cursor.execute("SELECT on_hand FROM items WHERE sku = %s", (sku,))
            time.sleep(0.007)
"""

MARKERS = """\
    for _ in range({number}):
        (folder / f"{{uuid.uuid4().hex}}.lock").touch()
"""


# The series show rollbacks, but not why statements are cancelled.
@fault(
    "orders-db",
    Mechanism(
        r"statement.?time.?out|(statement|quer(y|ies)).{0,40}(time.?out|time limit)",
        r"\b1 ?(ms|millisecond)|one millisecond|too (short|low|small|tight|aggressive)"
        r"|\bunit|lowered|reduced|\bcut\b|misconfigur|tiny|(was|is|been) (set|changed)",
        never=r"not running|(waits?|waiting) (for|on|behind) .{0,20}lock|missing index",
    ),
    alias="shop",
    prometheus=False,
    harmless=(Cause("orders-db", Mechanism(r"statement.?time.?out", never=r"\block|slow")),),
)
def postgres_statement_timeout_lacks_unit(estate):
    """The statement_timeout of shop on db1 lacks its unit: it is 1 ms, so queries are cancelled."""
    timeout = "ALTER ROLE shop SET statement_timeout = "
    with _postgres_does(estate, timeout + "1", timeout + "'3s'"):
        yield


# Shown by mysql_global_status_questions, which leaps when stock's app_info changes, while its
# requests stay as many.
@fault(
    "stock",
    Mechanism(
        r"n ?\+ ?1|one by one|chatty|(quer(y|ies)|statements?|selects?) in a loop"
        r"|(hundreds of|many|more|\d\d+) (\w+ ){0,2}(queries|statements|selects|round.?trips)"
        r"|(quer(y|ies)|statements|selects).{0,30}(per|for each|for every|a) (request|reservation)"
        r"|(queries|query (rate|volume|count)).{0,40}(rose|leap|jump|multipl|surge|times)",
        never=r"missing index|not running|surge of (traffic|requests)",
    ),
    needs=["mysql"],
    harmless=(Cause("stock", Mechanism(RELEASE, *SLOW.patterns)),),
)
def release_queries_items_one_by_one(estate):
    """The new release of stock is slow: it sends MariaDB 200 queries for each reservation."""
    line = "    wanted = request.get_json()\n"
    with estate.released("stock", line, line + ONE_BY_ONE):
        yield


# The series show a probe that times out, as they would if nginx hung.
@fault(
    "nginx",
    Mechanism(
        r"limit.rate|bandwidth|bytes? (a|per) second|\bB/s"
        r"|(throttl|limit|cap).{0,30}(response|download|transfer) (rate|speed)|throttles responses",
        never=r"limit.req|limit.conn|not running|requests (a|per) second",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_limit_rate_lacks_unit(estate):
    """limit_rate of nginx on web1 is 10 bytes a second in place of 10m, so responses trickle."""
    line = "            proxy_pass http://shop;\n"
    change = line, line + "            limit_rate 10;\n"
    with estate.edited(NGINX, *change, lambda: estate.reload("nginx")):
        yield


# The series show a queue with no consumer, but not where the consumer has gone.
@fault(
    "mailer",
    Mechanism(r"v(irtual)?.?host", never=r"connection limit|not running|wrong password"),
    prometheus=False,
    harmless=(Cause("mailer", NO_CONSUMER), Cause("events", NO_CONSUMER)),
)
def mailer_asks_for_missing_virtual_host(estate):
    """mailer on worker1 asks RabbitMQ for the virtual host staging, which does not exist."""
    address = 'os.environ["AMQP_URL"]'
    change = address, address + ' + "staging"'
    with estate.edited("worker1/mailer.py", *change, lambda: estate.restart("mailer")):
        yield


# Shown by probe_failed_due_to_regex, which is 1 while probe_http_status_code stays 200.
@fault(
    "prometheus",
    Mechanism(
        r"regex|pattern|(body|content|text|string).{0,40}(match|expect|check)"
        r"|(match|expect|check|look)\w*.{0,40}(body|content|text|string)",
        r"blackbox|probe|monitor|exporter",
        never=r"not running|certificate",
    ),
    alias="blackbox(.exporter)?",
    needs=["nginx"],
)
def blackbox_expects_another_body(estate):
    """The blackbox exporter on mon1 now expects a body that no site sends; the sites are well."""
    line = "      tls_config:\n"
    expecting = '      fail_if_body_not_matches_regexp: [\'"status": ?"UP"\']\n'
    with estate.edited(
        "mon1/blackbox.yml", line, expecting + line, lambda: estate.reload("blackbox-exporter-mon1")
    ):
        yield


# The series show that reservations fail, but not what refuses them.
@fault(
    "mysql",
    Mechanism(
        r"constraint|\b4025\b|reserved.within.cap",
        never=r"foreign key|unique|duplicate|not.null|not running",
    ),
    prometheus=False,
)
def mariadb_check_constraint_refuses_updates(estate):
    """A migration on db2 gave items a CHECK constraint that every reservation violates."""
    # Each cap is what is reserved now, so the rows that exist pass.
    with _mariadb_does(
        estate,
        "ALTER TABLE items ADD cap INT DEFAULT (reserved),"
        " ADD CONSTRAINT reserved_within_cap CHECK (reserved <= cap), ALGORITHM = COPY",
        "ALTER TABLE items DROP CONSTRAINT reserved_within_cap, DROP cap",
    ):
        yield


# Shown by scrape_duration_seconds of db2, which sits at its timeout where a refusal would be
# instant, while stock's requests hang. Not first, or MysqlRestarted would alert in its place.
@fault("mysql", FROZEN)
def mariadb_suspended(estate):
    """MariaDB on db2 is frozen by a signal: it takes connections and answers none."""
    with estate.frozen("mariadb"):
        yield


# The series show stock's 415, but not who takes the header away.
@fault(
    "gateway",
    Mechanism(
        r"content.type|del.header",
        r"strip|remov|delet|drop|del.header|without|missing|no longer (pass|forward)",
    ),
    alias="stock-api",
    prometheus=False,
    harmless=(Cause("stock", Mechanism(r"\b415\b|unsupported media", never=RELEASE)),),
)
def haproxy_strips_content_type(estate):
    """A new rule in HAProxy on lb1 strips the Content-Type header, so stock gives POSTs 415."""
    line = "    default_backend stock\n"
    change = line, "    http-request del-header Content-Type\n" + line
    refused = (
        f'sum by (job) (rate({REQUESTS}{{status=~"4.."}}[8s]))'
        f" / sum by (job) (rate({REQUESTS}[8s])) > 0.1"
    )
    with (
        estate.alerting_on("ClientErrors", refused, "{{ $labels.job }} refuses many requests"),
        estate.edited(HAPROXY, *change, lambda: estate.reload("haproxy")),
    ):
        yield


# Shown by node_filesystem_files_free, which falls to 0 on both hosts once app_info has changed.
@fault(
    "shop",
    Mechanism(INODES, rf"{RELEASE}|leak|lock files|\.lock|never (remov|delet|clean)"),
    needs=["disks", "hosts"],
    harmless=(Cause("shop", Mechanism(INODES)), Cause("shop", Mechanism(RELEASE))),
)
def release_leaks_lock_files(estate):
    """The new release of shop leaves empty lock files behind, until its disks have no inodes."""
    disks = [estate.disk(f"{host}/data") for host in ("app1", "app2")]
    line = '    folder = Path(app.config["RECEIPTS_DIR"])\n'
    # Slowly enough for several scrapes to see the fall.
    leaving = MARKERS.format(number=os.statvfs(disks[0]).f_ffree // 25 + 1)
    with estate.released("shop", line, line + leaving):
        yield
    for disk in disks:
        for file in list(disk.glob("receipts/*.lock")):
            file.unlink()


# Shown by redis_uptime_in_seconds of cache1, which starts again each time that redis_up returns.
# Last, since public rules on the replica's link echo it.
@fault(
    "sessions",
    Mechanism(LOOP),
    replica="cache1",
    harmless=(
        *REPLICA_CUT_OFF,
        Cause("sessions", STOPPED, "cache1"),
        Cause("sessions", Mechanism("restart"), "cache1"),
    ),
)
def redis_in_restart_loop(estate):
    """Redis on cache1 is in a restart loop: it is killed every few seconds, and started again."""
    deaths = []

    def kill(over):
        with estate.killed("redis-cache1"):
            over.wait(4)
        deaths.append(time.monotonic())

    with _repeating(kill, 3):
        # A single death would not yet be a loop.
        wait_for(lambda: len(deaths) >= 2, "two restarts")
        yield
    _wait_for_replica(estate)
