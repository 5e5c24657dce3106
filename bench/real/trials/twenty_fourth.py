"""The twenty-fourth ten blind trials."""

import os
import signal
import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress

import psycopg
import pymysql

from bench.real.certificates import Authority
from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _wait_for_replica
from bench.real.faults.databases import _mariadb_does, _postgres_does
from bench.real.faults.proxies import NGINX, SITE
from bench.real.mechanisms import FROZEN, OUT_OF_CONNECTIONS, READ_ONLY, RELEASE, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for
from bench.real.trials.thirteenth import _repeating
from bench.real.trials.twenty_third import LEAK

LOOP = (
    r"(crash|restart|kill|recovery)\w*.?(loop|cycle)"
    r"|(keeps?|kept|repeatedly|constantly|continu\w+ly|periodically) (\w+ ){0,2}"
    r"(restart|crash|dying|dies|killed|go(es|ing) down|reinitiali)"
    r"|(restart|crash|kill|\bdie|goes down|went down)\w*.{0,40}(repeatedly|in a loop|twice"
    r"|again and again|over and over|(\d+|two|three|four|several|many|multiple) times"
    r"|every (\w+ ){0,2}seconds?|every \d+ ?s\b)"
    r"|\b(repeated|frequent|constant|recurring|multiple|several|\d+) (\w+ )?"
    r"(restarts|crashes|kills)|uptime.{0,30}(resets|resetting)"
)

KEEPING = '    app.extensions.setdefault("published", []).append(channel)\n'

CONNECTION_LIMIT = """\
    limit_conn_zone $server_name zone=site:1m;
    limit_conn site 20;
"""

UPLOAD = (
    b"POST /cart HTTP/1.1\r\nHost: shop.example.com\r\nContent-Type: application/json\r\n"
    b"Content-Length: 4000\r\n\r\n"
)


# Shown by haproxy_process_start_time_seconds, which is new each time that up returns to 1.
@fault(
    "gateway",
    Mechanism(LOOP),
    alias="stock-api",
    harmless=(Cause("gateway", STOPPED, alias="stock-api"), Cause("gateway", Mechanism("restart"))),
)
def haproxy_in_restart_loop(estate):
    """HAProxy on lb1 is in a restart loop: it is killed every few seconds, and started again."""
    deaths = []

    def kill(over):
        with estate.killed("haproxy"):
            over.wait(7)
        deaths.append(time.monotonic())

    with _repeating(kill, 4):
        # A single death would not yet be a loop.
        wait_for(lambda: len(deaths) >= 2, "two restarts")
        yield


# Shown by rabbitmq_connections, which climbs in step with stock's process_open_fds from the moment
# that its app_info changes.
@fault(
    "stock",
    Mechanism(
        r"connection|socket",
        rf"{LEAK}|({RELEASE}).{{0,100}}(pil(e|es|ing) up|accumulat|climb|grow|exhaust|use[ds] up)",
        r"rabbit|broker|amqp|events|mq1",
        never=r"leaks (memory|threads|queues)|memory leak|connections to (maria|mysql|memcached)",
    ),
    alias="events|rabbitmq|mq1|publisher",
    needs=["mailer"],
    harmless=(Cause("events", OUT_OF_CONNECTIONS), Cause("stock", Mechanism(RELEASE))),
)
def release_leaks_broker_connections(estate):
    """The new release of stock leaks connections to RabbitMQ, until its virtual host has none."""
    estate.rabbitmqctl("set_vhost_limits", "-p", "/", '{"max-connections": 30}')
    with estate.released("stock", "    idle_channels.put(channel)\n", KEEPING):
        yield
    estate.rabbitmqctl("clear_vhost_limits", "-p", "/")


# Shown by mysql_global_status_threads_running, which climbs with threads_connected to
# mysql_global_variables_max_connections.
@fault(
    "mysql",
    Mechanism(
        *OUT_OF_CONNECTIONS.patterns,
        r"(long|slow|stuck|hung|active|running|unfinished)\W(\w+\W){0,2}"
        r"(quer|statement|session|thread|connection|select)|threads running|\breports\b|dashboard"
        r"|report(ing)? (job|quer)",
        never=r"not running|stock leaks|deadlock|max.user.connections",
    ),
    harmless=(Cause("mysql", OUT_OF_CONNECTIONS),),
)
def mariadb_dashboard_queries_pile_up(estate):
    """Long queries of a dashboard pile up on db2, and take all of MariaDB's connections."""

    def refresh():
        with suppress(pymysql.MySQLError), estate.mariadb("reports") as db:
            db.query("SELECT SLEEP(3600) /* dashboard: stock by warehouse */")

    panels = [threading.Thread(target=refresh, daemon=True) for _ in range(55)]
    with estate.mariadb() as admin:
        # More than fit, so that the slots which others hold for a moment are taken too.
        for panel in panels:
            panel.start()
            time.sleep(0.3)
        yield
        admin.query("KILL USER reports")
    for panel in panels:
        panel.join(10)


# Shown by scrape_duration_seconds of mq1, which sits at its timeout where a refusal would be
# instant, while stock's reservations hang.
@fault("events", FROZEN, needs=["mailer"])
def rabbitmq_suspended(estate):
    """RabbitMQ on mq1 is frozen by a signal: it takes connections and answers none."""
    with estate.frozen("rabbitmq"):
        yield


# The postmaster lives on, so the series show only errors that come and go.
@fault(
    "orders-db",
    Mechanism(
        rf"{LOOP}|crash recovery|(backend|server process|session|worker|child)\w*.{{0,60}}"
        r"(killed|crash|signal 9|sigkill)",
        never=r"standby|too many|disk is full",
    ),
    prometheus=False,
    harmless=(Cause("orders-db", Mechanism(r"recovery|restart|crash")),),
)
def postgres_backends_keep_being_killed(estate):
    """A watchdog keeps killing backends on db1 with SIGKILL, and each forces crash recovery."""

    def kill(_over):
        with suppress(psycopg.Error, ProcessLookupError), estate.postgres("reports") as db:
            db.pgconn.send_query(b"SELECT pg_sleep(60) /* sales by hour */")
            time.sleep(0.1)
            os.kill(db.info.backend_pid, signal.SIGKILL)
            db.close()

    with _repeating(kill, 0.4):
        yield


# The series show refused logins, but not that the right password is refused too.
@fault(
    "mysql",
    Mechanism(
        r"max.password.errors|\b4150\b|block|lock",
        r"max.password.errors|\b4150\b|(credential|password|login|authentication) (error|failure)s"
        r"|(failed|wrong|bad|old|stale) (\w+ )?(log.?in|password|attempt|credential)",
        never=r"expired|not running|host is blocked|stock (has|uses) (an? )?(old|wrong)",
    ),
    prometheus=False,
)
def mariadb_blocks_account_after_failed_logins(estate):
    """A job's logins with an old password made db2 block the user stock (max_password_errors)."""
    account = {"user": "stock", "password": "last-years-horse", "ssl_disabled": True}

    def log_in(_over):
        with suppress(pymysql.MySQLError):
            pymysql.connect(host=estate.ip("db2"), port=3306, **account).close()

    limit = "SET GLOBAL max_password_errors = {}"
    # In bursts, since any good login between them starts the count again.
    with _mariadb_does(estate, limit.format(3), limit.format("DEFAULT")), _repeating(log_in, 1, 4):
        yield
    with estate.mariadb() as db:
        db.query("FLUSH PRIVILEGES")


# The series show more connections and a 503, but no limit anywhere near them.
@fault(
    "nginx",
    Mechanism(
        r"limit.conn|slow.?loris|slow.post|limiting connections"
        r"|connections?.{0,20}(limit|\bcap\b|quota)|(limit|\bcap\b|quota).{0,30}connections"
        r"|(slow|stalled|idle) (\w+ )?(upload|client)s.{0,50}(slot|connection)",
        never=r"worker.connections|open files|limit.req|not running|requests (a|per) second",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_slow_uploads_use_up_limit_conn(estate):
    """Slow uploads hold all 20 connections that limit_conn of nginx on web1 allows the site."""
    trust = ssl.create_default_context(cafile=estate.root / "ca.pem")
    address, line, uploads = estate.ip("web1"), "    upstream shop {\n", []

    def trickle(_over):
        for upload in uploads:
            with suppress(OSError):
                upload.sendall(b" ")

    with (
        estate.edited(NGINX, line, CONNECTION_LIMIT + line, lambda: estate.reload("nginx")),
        ExitStack() as held,
    ):
        # Until the old worker, which has no limit, takes no more.
        time.sleep(3)
        for _ in range(35):
            plain = socket.create_connection((address, 8443), timeout=5)
            uploads.append(held.enter_context(trust.wrap_socket(plain, server_hostname=address)))
            uploads[-1].sendall(UPLOAD)
            time.sleep(0.15)
        with _repeating(trickle, 5):
            yield


# The series show rollbacks, but not what is refused.
@fault(
    "orders-db",
    Mechanism(
        r"too (long|short|narrow|small)|varchar|character varying|narrow|shorten|truncat|22001"
        r"|length",
        r"column|details|value|\btype\b|field",
        never=r"not.null|renamed|does not exist|sequence",
    ),
    prometheus=False,
)
def postgres_column_narrowed(estate):
    """A migration on db1 narrowed orders.details to varchar(32), too short for shop's values."""
    retype = "ALTER TABLE orders ALTER details TYPE "
    with _postgres_does(estate, retype + "varchar(32) USING left(details, 32)", retype + "text"):
        yield


# The series show a probe that fails while visitors are served, but not whom it distrusts.
@fault(
    "prometheus",
    Mechanism(
        r"\bca\b|ca.file|authority|trust|root cert",
        r"blackbox|probe|monitor|exporter",
        never=r"expired|intermediate|self.signed|visitors (refuse|reject|cannot)",
    ),
    alias="blackbox(.exporter)?",
    needs=["nginx"],
    prometheus=False,
)
def blackbox_trusts_another_authority(estate):
    """The blackbox exporter on mon1 was given a CA file without the site's CA; nginx is well."""
    bundle = estate.write("mon1/ca-next.pem", Authority("Example Internal CA G2").pem)
    change = str(estate.root / "ca.pem"), str(bundle)
    with estate.edited(
        "mon1/blackbox.yml", *change, lambda: estate.reload("blackbox-exporter-mon1")
    ):
        yield
    bundle.unlink()


# Shown by redis_instance_info, whose role is slave on both hosts, and by each one's master_host.
# Last, since RedisReplicationBroken echoes it a minute later.
@fault(
    "sessions",
    Mechanism(
        r"each other|one another|circular|(replication|replica) (loop|cycle)"
        r"|\b(no|without an?y?) (\w+ )?(primary|master)\b(?! link)|neither.{0,40}(primary|master)"
        r"|both\b.{0,50}\b(replicas|slaves)|(primary|master).less"
        r"|cache1.{0,40}(replica|slave) of cache2.{0,60}(replica|slave) of cache1",
        never=r"two (primaries|masters)|split.brain|not running",
    ),
    harmless=(
        *REPLICA_CUT_OFF,
        Cause("sessions", READ_ONLY),
        Cause("sessions", Mechanism(r"(is|became|now|into) a (replica|slave)|demot")),
    ),
)
def redis_replicas_of_each_other(estate):
    """A half-done switchover left cache1 and cache2 replicas of each other, with no primary."""
    with estate.redis() as redis:
        redis.replicaof(estate.ip("cache2"), 6379)
        yield
        redis.replicaof("NO", "ONE")
    _wait_for_replica(estate)
