"""The fourteenth ten blind trials."""

import math
import os
import shutil
import threading
import time
import timeit
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer

import psycopg
import pymysql
import yaml

from bench.real.fault import fault
from bench.real.mechanisms import BAD_CREDENTIALS, DISK_FULL, LOCKED, OUT_OF_CONNECTIONS, SLOW
from bench.real.parts.monitoring import DURATIONS
from bench.real.scoring import Cause, Mechanism
from bench.real.site import UNPRIVILEGED, wait_for

SITE = r"storefront|shop\.example\.com"
ROWS = r"(rows|tuples|tup returned)"
UNDELIVERED = (
    r"fail|error|reject|refus|revoked|invalid|broken|undeliver|\b404\b|no service"
    r"|(not|n't|never|no longer|unable to) (be |being )?(send|sent|deliver|reach|notif|post)"
)

SHOP_SLOW = (
    "LatencyOverTarget",
    f'histogram_quantile(0.9, sum by (job, le) (rate({DURATIONS}{{job="shop"}}[15s]))) > 0.1',
    "Requests to shop take longer than promised",
    "critical",
)

UNDO_IMPORT = """
LOCK products;
CREATE TEMPORARY TABLE kept AS SELECT * FROM products WHERE id <= 200;
TRUNCATE products;
INSERT INTO products SELECT * FROM kept;
ALTER TABLE products ADD PRIMARY KEY (id);
"""


class _RevokedHook(BaseHTTPRequestHandler):
    """Answers as Slack does for a webhook that has been removed."""

    timeout = 2

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.send_response(404)
            self.end_headers()
            self.wfile.write(b"no_service")

    def log_message(self, *_):
        pass


@contextmanager
def _beside(work, end):
    """Runs `work` in a thread, which `end` makes return."""
    job = threading.Thread(target=work, daemon=True)
    job.start()
    try:
        yield
    finally:
        end()
        job.join()


# Shown by redis_commands_duration_seconds_total{cmd="keys"}, which takes most of each second.
@fault(
    "sessions",
    Mechanism(
        r"(?-i:\bKEYS\b)|\bkeys['\"`]? (command|call|scan|pattern|\*)|['\"`]keys['\"`]"
        r"|(command|cmd|runs?|running|calls?|calling)\W{1,3}keys\b|slow.?log"
        r"|(scan|walk|iterat)\w*.{0,25}(key.?space|(all|every) (\w+ )?key)"
        r"|(slow|long|expensive|heavy|blocking|costly)[\w -]{0,20}commands?"
    ),
    harmless=(Cause("sessions", SLOW), Cause("sessions", Mechanism(r"\bcpu\b"))),
)
def redis_blocked_by_keys(estate):
    """A job keeps running the command KEYS over a large keyspace on cache1, and shop waits."""
    over, pattern = threading.Event(), "page:*:draft"
    batches = [[f"page:{part}:{number}" for number in range(5000)] for part in range(20)]
    with estate.redis() as redis:
        for batch in batches:
            redis.mset(dict.fromkeys(batch, 1))
        # Long enough to be felt on any machine, and too short for the exporter to give up.
        calls = math.ceil(0.6 / min(timeit.repeat(lambda: redis.keys(pattern), number=1)))

    def invalidate():
        with estate.redis() as job:
            while not over.wait(0.4):
                with job.pipeline(transaction=False) as pipeline:
                    for _ in range(calls):
                        pipeline.keys(pattern)
                    pipeline.execute()

    with _beside(invalidate, over.set), estate.alerting_on(*SHOP_SLOW):
        yield
    with estate.redis() as redis:
        for batch in batches:
            redis.delete(*batch)


# The series show that archiving fails, but not why.
@fault(
    "orders-db",
    Mechanism(
        r"archiv",
        r"permission|eacces|denied|writ(e)?able|write.protect|read.?only|chmod|\b0?555\b"
        r"|(not|n't|unable to|no right to) (allowed to )?(write|create)",
    ),
    prometheus=False,
    harmless=(Cause("orders-db", Mechanism(r"archiv", r"fail|error|stuck|behind|stall")),),
)
def postgres_cannot_archive(estate):
    """PostgreSQL on db1 cannot archive its WAL: it has no permission to write to the archive."""

    def connect():
        with suppress(psycopg.OperationalError):
            return estate.postgres()

    def restart():
        estate.restart("postgres")
        wait_for(connect, "PostgreSQL").close()

    archive, line = estate.folder("db1/wal-archive", UNPRIVILEGED), "log_lock_waits = on\n"
    archiving = f"archive_mode = on\narchive_command = 'cp %p {archive}/%f'\n"
    rule = "BackupsFailing", "pg_stat_archiver_failed_count > 0", "The continuous backup fails"
    with estate.edited("db1/postgres/postgresql.conf", line, line + archiving, restart):
        # The restart is no part of the fault.
        estate.wait_until_well()
        archive.chmod(0o555)
        with estate.postgres() as db:
            # A segment is switched only if something was written to it.
            db.execute("UPDATE products SET price = price WHERE id = 200")
            db.execute("SELECT pg_switch_wal()")
        with estate.alerting_on(*rule, "critical"):
            yield
        archive.chmod(0o755)
    with estate.postgres() as db:
        db.execute("SELECT pg_stat_reset_shared('archiver')")
    shutil.rmtree(archive)


# Shown by haproxy_frontend_http_responses_total{code="3xx"}, while the backend gets no requests.
@fault("gateway", Mechanism(r"redirect|\b301\b|\b3xx\b"), alias="stock-api-http")
def haproxy_forces_https(estate):
    """A new rule in HAProxy on lb1 redirects every request to HTTPS, which it does not serve."""
    line = "    default_backend stock\n"
    rule = "    http-request redirect scheme https code 301 unless { ssl_fc }\n"
    with estate.edited("lb1/haproxy.cfg", line, rule + line, lambda: estate.reload("haproxy")):
        yield


# The series show a disk that fills, but not with what.
@fault(
    "shop",
    Mechanism(
        r"debug|verbose|log.?(file|level|rotat)|unrotated"
        r"|\blog(s|ging)? (\w+ ){0,2}(fill|gr[eo]w|tak|took|consum|us(e|ing)|occup|eat)"
        r"|(fill|full|taken|consumed|used)\w* (up )?(by|with|of) (\w+ ){0,2}log(s|ging)?\b",
        r"disk|file.?system|space|volume|storage",
    ),
    replica="app1",
    needs=["disks"],
    prometheus=False,
    harmless=(Cause("shop", DISK_FULL, "app1"),),
)
def debug_log_fills_disk(estate):
    """Debug logging was left on in shop on app1, and its log has almost filled the data disk."""
    disk = estate.disk("app1/data")
    log = disk / "debug.log"
    config = estate.write("app1/gunicorn.conf.py", f'loglevel = "debug"\nerrorlog = "{log}"\n')
    estate.roll("shop", "app1")
    line = f"{time.strftime('[%F %T %z]')} [{estate.pid('shop-app1')}] [DEBUG] POST /cart\n"
    # Days of it in seconds.
    with log.open("ab", buffering=0) as file:
        while (use := shutil.disk_usage(disk)).free > use.total * 0.04:
            file.write(line.encode() * 2500)
            os.fsync(file.fileno())
    yield
    config.unlink()
    estate.roll("shop", "app1")
    log.unlink()


# Shown by rabbitmq_auth_attempts_failed_total, which climbs once the queue has lost its consumer.
@fault(
    "mailer",
    Mechanism(rf"{BAD_CREDENTIALS.patterns[0]}|\bauth\b"),
    alias="consumer|events|rabbitmq|mq1|reservations",
    harmless=(
        Cause(
            "events",
            Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)|(no|\b0) consumer"),
        ),
        Cause("mailer", Mechanism(r"(no|\b0) consumer|not consum", never=r"not running")),
    ),
)
def consumer_has_old_password(estate):
    """mailer on worker1 was restarted with an old password, and RabbitMQ refuses its login."""

    def restart_with_new_environment():
        estate.stop("mailer")
        estate.supervisor.reloadConfig()
        estate.supervisor.removeProcessGroup("mailer")
        estate.supervisor.addProcessGroup("mailer")
        estate.start("mailer")

    change = "battery-st4ple", "battery-cl1p"
    with estate.edited("supervisord.conf", *change, restart_with_new_environment):
        yield


@fault(
    "nginx",
    Mechanism(r"open.files?|descriptor|\bfds?\b|emfile|nofile|ulimit|rlimit|file (limit|handle)"),
    alias=SITE,
    prometheus=False,
    harmless=(Cause("nginx", Mechanism(r"\bidle\b|silent", r"connection|client")),),
)
def nginx_out_of_open_files(estate):
    """nginx on web1 has a low limit of open files; idle clients use it up, and it accepts none."""
    line = "worker_processes 1;\n"
    change = line, line + "worker_rlimit_nofile 64;\n"
    with estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")):
        # Until the old worker has stopped accepting.
        time.sleep(2)
        # Each of those that wait takes the place of one that times out.
        with estate.connections("web1", 8443, 300):
            yield


# The series show waits for row locks, but not what holds them.
@fault(
    "mysql",
    Mechanism(
        LOCKED.patterns[0],
        r"\breport(ing)?\b|(user|account)\W{1,2}reports|reports\W{1,2}(user|account|job|session)"
        r"|valuation|insert\b.{0,40}select|shared (\w+ )?lock|long.running|runaway|\bbatch\b"
        r"|\b(long|slow|heavy|old) (\w+ )?(query|statement|transaction|select|insert)\b"
        r"|(query|statement|transaction).{0,30}(running|open|active) for",
    ),
    prometheus=False,
    harmless=(Cause("mysql", LOCKED),),
)
def mariadb_report_locks_what_it_reads(estate):
    """A report's long INSERT ... SELECT on db2 holds shared locks on items, and updates wait."""
    with estate.mariadb("reports") as report, estate.mariadb() as admin:

        def value_the_stock():
            # The sleep stands for a long computation, after all rows have been read.
            with suppress(pymysql.MySQLError):
                report.query("INSERT INTO valuation SELECT sum(on_hand) + SLEEP(86400) FROM items")

        admin.query("CREATE TABLE valuation (total BIGINT)")
        with _beside(value_the_stock, lambda: admin.query(f"KILL QUERY {report.thread_id()}")):
            yield
        admin.query("DROP TABLE valuation")


# Shown by alertmanager_notifications_failed_total, which rises only for integration="slack".
@fault(
    "prometheus",
    Mechanism(r"slack|\bchat\b", UNDELIVERED),
    alias="alertmanager|slack",
    harmless=(Cause("prometheus", Mechanism(r"notif", UNDELIVERED), alias="alertmanager"),),
)
def alertmanager_slack_hook_revoked(estate):
    """Alertmanager on mon1 fails to notify Slack, whose webhook has been revoked."""
    path, heartbeat = "mon1/alertmanager.yml", "ChatDeadManSwitch"
    before = (estate.root / path).read_text()
    failing = "sum by (job, instance) (rate(alertmanager_notifications_failed_total[15s])) > 0"
    with TCPServer((estate.ip("mon1"), 0), _RevokedHook) as slack:
        address, port = slack.server_address
        hook = {"api_url": f"http://{address}:{port}/services/T01/B02", "channel": "#alerts"}
        config = yaml.safe_load(before)
        config["receivers"].append({"name": "team-slack", "slack_configs": [hook]})
        # Only a heartbeat goes there, so that pages still arrive.
        route = {"receiver": "team-slack", "matchers": [f'alertname="{heartbeat}"']}
        config["route"]["routes"].insert(0, route)
        change = before, yaml.safe_dump(config)
        with (
            _beside(slack.serve_forever, slack.shutdown),
            estate.edited(path, *change, lambda: estate.reload("alertmanager")),
            estate.alerting_on(heartbeat, "vector(1)", "Alerts get through"),
            estate.alerting_on("NotificationsFailing", failing, "Some notifications are lost"),
        ):
            yield


@fault(
    "stock",
    Mechanism(
        r"re.?(connect|open|establish)|wrong.?state"
        r"|\b(stale|dead|closed|broken|dropped|lost) (\w+ ){0,2}(channel|connection)"
        r"|(channel|connection)s?\b.{0,40}\b(closed|stale|dead|broken|dropped)\b"
    ),
    needs=["mailer"],
    prometheus=False,
    harmless=(Cause("events", Mechanism(r"closed|forced|dropped", r"connection")),),
)
def publisher_never_reconnects(estate):
    """stock never reconnects after RabbitMQ closed its connections, and reuses dead channels."""
    change = "        raise\n", "        idle_channels.put(channel)\n        raise\n"
    # An old flaw, and so no new release.
    with (
        estate.edited("api1/current/stock.py", *change, lambda: estate.roll("stock", "api1")),
        estate.edited("api2/current/stock.py", *change, lambda: estate.roll("stock", "api2")),
    ):
        # Until each replica has a channel to lose.
        estate.wait_until_well()
        estate.rabbitmqctl("close_all_connections", "maintenance")
        yield


# Shown by pg_stat_database_tup_returned, which soars while tup_fetched and xact_commit do not.
@fault(
    "orders-db",
    Mechanism(
        r"\bindex|unindexed|primary key|pkey|(full|table|seq(uential)?).{0,12}scan"
        r"|(scan|read|examin)\w*.{0,25}(whole|entire|every row|all rows|million)"
        rf"|(scan|read|examin)\w*.{{0,25}}(more|many) {ROWS}"
        rf"|{ROWS}.{{0,20}}per (query|transaction)"
    ),
    harmless=(
        Cause("orders-db", SLOW),
        Cause("orders-db", LOCKED),
        Cause("orders-db", OUT_OF_CONNECTIONS),
    ),
)
def postgres_import_leaves_no_index(estate):
    """A bulk import on db1 dropped the index of products for good, so queries scan all of it."""
    with estate.postgres(application_name="import") as db:
        db.execute("ALTER TABLE products DROP CONSTRAINT products_pkey")
        db.execute(
            "INSERT INTO products (id, name, price) "
            "SELECT n, 'Product ' || n, 499 FROM generate_series(201, 2000000) n"
        )
    with estate.alerting_on(*SHOP_SLOW):
        yield
    with estate.postgres() as db, db.transaction():
        db.execute(UNDO_IMPORT)
