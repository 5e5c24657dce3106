"""The fifteenth ten blind trials."""

import json
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

import pika
import psycopg
import yaml

from bench.real.fault import fault
from bench.real.mechanisms import BAD_CREDENTIALS, LOCKED, OUT_OF_CONNECTIONS, RELEASE, SLOW
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"
REMOTE = r"remote|long.term|metrics.store|/api/v1/(write|push)"
SHOP = r"(shop|app[12]|127\.\d+\.\d+\.1[12])\b"

CONFIRMING = """\
    logging.info("Confirmed a reservation to customer %s", json.loads(body)["customer"])
    channel.basic_ack(delivery.delivery_tag)
"""

GIVING_UP = """\
    event = json.loads(body)
    if "email" not in event:
        logging.warning("Rejected a reservation of customer %s: no email", event["customer"])
        channel.basic_reject(delivery.delivery_tag, requeue=False)
        return
"""


class _MetricsStore(BaseHTTPRequestHandler):
    """Answers as a hosted store of metrics does to a token that has expired."""

    timeout = 2

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(ConnectionError):
            self.send_response(401)
            self.end_headers()
            self.wfile.write(b"authentication error: token expired\n")

    def log_message(self, *_):
        pass


@contextmanager
def _serving(address, handler):
    """Yields the port."""
    with ThreadingTCPServer((address, 0), handler) as server:
        job = threading.Thread(target=server.serve_forever, daemon=True)
        job.start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            job.join()


# Shown by redis_mem_clients_normal and redis_client_recent_max_output_buffer_bytes, which account
# for nearly all of redis_memory_used_bytes, while redis_db_keys stays as it was.
@fault(
    "sessions",
    Mechanism(
        r"subscriber|pub.?sub|\bomem\b|mem clients|(output|reply|client)\W{0,2}s?\W{0,2}buffer"
        r"|(slow|stuck|stalled) (\w+ )?(client|consumer|reader)|unread (repl|messages|output)"
        r"|(client|consumer)\b.{0,30}(not|n't|never|stopped|no longer) read"
        r"|memory.{0,30}(held|used|taken|consumed) by (\w+ ){0,2}client",
        never=r"replica(tion)?('s)? (output )?buffer|resync",
    ),
    harmless=(Cause("sessions", Mechanism(r"memory|\boom\b", r"limit|max|full|out of|\boom\b")),),
)
def redis_subscriber_stops_reading(estate):
    """A stalled subscriber's output buffer fills Redis's memory on cache1, and writes fail."""
    limit = "client-output-buffer-limit"
    with estate.redis() as redis:
        redis.config_set(limit, "pubsub 0 0 0")
        with socket.create_connection((estate.ip("cache1"), 6379), 5) as subscriber:
            subscriber.sendall(b"CLIENT SETNAME price-feed\r\nSUBSCRIBE prices\r\n")
            wait_for(lambda: redis.publish("prices", "{}"), "the subscriber")
            # Twice the limit of memory, since the kernel's buffers take some megabytes.
            for _ in range(400):
                redis.publish("prices", bytes(100_000))
            yield
        redis.config_set(limit, "pubsub 32mb 8mb 60")


# The series show transactions that roll back, but not why.
@fault(
    "orders-db",
    Mechanism(
        r"not.?null|non.?null|null (value|constraint|violation)|\b23502\b"
        r"|(required|mandatory) (\w+ )?(column|field)"
        r"|(column|currency)\b.{0,50}(required|mandatory|(no|without( a)?|lacks a) default)"
    ),
    prometheus=False,
)
def postgres_new_column_is_required(estate):
    """A migration on db1 gave orders a NOT NULL column with no default, so shop's inserts fail."""
    with estate.postgres(application_name="migrate") as db, db.transaction():
        db.execute("ALTER TABLE orders ADD COLUMN currency text NOT NULL DEFAULT 'EUR'")
        db.execute("ALTER TABLE orders ALTER COLUMN currency DROP DEFAULT")
    yield
    with estate.postgres() as db:
        db.execute("ALTER TABLE orders DROP COLUMN currency")


@fault(
    "gateway",
    Mechanism(
        r"(wrong|another|different|incorrect) (\w+ )?"
        r"(service|application|app\b|backend|server|host|address|ip\b|upstream|target)"
        r"|mis.?(rout|direct|point)"
        r"|\b(point|rout|send|sent|forward|prox|direct|go|went|reach)\w*.{0,50}"
        rf"\b(to|at) (the )?{SHOP}|(address|ip)(es|s)? of (the )?{SHOP}"
        rf"|{SHOP}('s)? (address|ip|host|server|replica)"
        r"|(address|ip)(es|s)?\b.{0,40}(changed|(not|n't) (match|belong)|(is|are) wrong)",
        never=r"wrong port",
    ),
    alias="stock-api-http",
    needs=["shop"],
    prometheus=False,
)
def haproxy_points_at_another_service(estate):
    """HAProxy on lb1 has the addresses of shop for stock; checks pass, and requests get 404."""

    def servers(*hosts):
        lines = (f"    server api{n} {estate.at(host, 8000)}\n" for n, host in enumerate(hosts, 1))
        return "".join(lines)

    change = servers("api1", "api2"), servers("app1", "app2")
    answers = 'haproxy_frontend_http_responses_total{proxy="api",code="4xx"}'
    rule = "ApiCallsFail", f"sum by (job, instance) (rate({answers}[8s])) > 1", "API calls fail"
    with (
        estate.alerting_on(*rule, "critical"),
        estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")),
    ):
        yield


# Shown by rabbitmq_global_messages_dead_lettered_rejected_total, which rises as fast as the queue
# reservations.parked, while reservations keeps its consumer and stays empty.
@fault(
    "mailer",
    Mechanism(
        r"reject|\bnack|negative\w* ack|dead.?letter|\bdl[qx]\b",
        never=r"(rejects|refuses|rejecting) (\w+ )?publish|\bttl\b|redelivery loop|not running",
    ),
    alias="consumer|events|rabbitmq|mq1|reservations",
    harmless=(
        Cause("events", Mechanism(r"parked", r"backlog|pil(e|es|ing) up|wait|grow|consumer")),
    ),
)
def consumer_dead_letters_everything(estate):
    """mailer on worker1 now rejects every message, and they pile up in the dead-letter queue."""
    parked, policy = "reservations.parked", json.dumps({"dead-letter-exchange": "amq.fanout"})
    with pika.BlockingConnection(pika.URLParameters(estate.amqp_url)) as broker:
        channel = broker.channel()
        channel.queue_declare(parked, durable=True)
        channel.queue_bind(parked, "amq.fanout")
    estate.rabbitmqctl("set_policy", "--apply-to", "queues", "parking", "^reservations$", policy)
    change = CONFIRMING, GIVING_UP + CONFIRMING
    with estate.edited("worker1/mailer.py", *change, lambda: estate.restart("mailer")):
        yield
    estate.rabbitmqctl("clear_policy", "parking")
    with pika.BlockingConnection(pika.URLParameters(estate.amqp_url)) as broker:
        broker.channel().queue_delete(parked)


@fault(
    "nginx",
    Mechanism(
        r"permission|eacces|denied|writ(e)?able|write.protect|read.?only|chmod|\b0?555\b"
        r"|(not|n't|unable to|no right to) (allowed to )?(write|create)",
        r"\btemp|\btmp\b|\bbod(y|ies)\b|buffer|spool|upload",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_cannot_buffer_bodies(estate):
    """nginx on web1 has no permission to write its folder for request bodies, so POSTs get 500."""
    folder, line = estate.root / "web1/tmp/body", "        location / {\n"
    mode = folder.stat().st_mode
    # The visitors' small bodies stand for ones that are too large for the buffer in memory.
    change = line, line + "            client_body_in_file_only clean;\n"
    # What nginx turns away is no error of shop's, so only the lack of sales shows.
    sales = f'sum by (job) (rate({REQUESTS}{{job="shop",method="POST"}}[8s]))'
    with (
        estate.alerting_on("NoSales", f"{sales} == 0", "Nobody buys anything", "critical"),
        estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")),
    ):
        # Until the reload is over, since it would put the permission back.
        estate.wait_until_well()
        folder.chmod(0o555)
        yield
        folder.chmod(mode)


# The series show sessions that wait for locks, but not what holds them.
@fault(
    "orders-db",
    Mechanism(
        r"prepared? (\w+ )?(transaction|xact|txn?\b)|two.phase|\b2pc\b|\bxa\b|in.doubt"
        r"|transaction\b.{0,40}\bprepared\b|(commit|rollback) prepared"
    ),
    prometheus=False,
    harmless=(Cause("orders-db", LOCKED), Cause("orders-db", SLOW)),
)
def postgres_prepared_transaction_orphaned(estate):
    """A prepared transaction on db1, whose coordinator has gone, holds row locks on products."""

    def connect():
        with suppress(psycopg.OperationalError):
            return estate.postgres()

    def restart():
        estate.restart("postgres")
        wait_for(connect, "PostgreSQL").close()

    line = "log_lock_waits = on\n"
    change = line, line + "max_prepared_transactions = 10\n"
    with estate.edited("db1/postgres/postgresql.conf", *change, restart):
        # The restart is no part of the fault.
        estate.wait_until_well()
        with estate.postgres("reports", application_name="pricing") as db:
            db.execute("BEGIN")
            db.execute("UPDATE products SET price = price + 50")
            db.execute("PREPARE TRANSACTION 'pricing-4711'")
        yield
        with estate.postgres() as db:
            db.execute("ROLLBACK PREPARED 'pricing-4711'")


# The series show a process that starts again and again, but not that a setting tells it to.
@fault(
    "shop",
    Mechanism(
        r"max.requests|auto.?restart|recycl|request (limit|cap|quota)"
        r"|(after|every) (only |just |about |each )?(\d+|ten|a few|few) requests"
    ),
    replica="app2",
    prometheus=False,
    harmless=(
        Cause("shop", Mechanism(r"restart|respawn", never=r"crash|killed|\boom\b"), "app2"),
        Cause("shop", SLOW, "app2"),
    ),
)
def replica_recycles_its_worker(estate):
    """shop on app2 now has max_requests 10, so its only worker restarts every few seconds."""
    config = estate.write("app2/gunicorn.conf.py", "max_requests = 10\n")
    estate.roll("shop", "app2")
    starts = 'changes(process_start_time_seconds{job="shop"}[30s]) > 2'
    with estate.alerting_on("TooManyRestarts", starts, "{{ $labels.instance }} keeps restarting"):
        yield
    config.unlink()
    estate.roll("shop", "app2")


# The series show that samples fail to be sent, but not why.
@fault(
    "prometheus",
    Mechanism(REMOTE, rf"{BAD_CREDENTIALS.patterns[0]}|token|\bauth\b|api.key"),
    alias="remote.(write|storage)|metrics.store",
    prometheus=False,
    harmless=(Cause("prometheus", Mechanism(REMOTE, r"fail|error|reject|refus|drop|los[eit]")),),
)
def prometheus_remote_write_token_expired(estate):
    """Prometheus on mon1 loses what it sends by remote write: its token has expired (401)."""
    path, failed = "mon1/prometheus.yml", "prometheus_remote_storage_samples_failed_total"
    before = (estate.root / path).read_text()
    failing = f"sum by (job, instance) (rate({failed}[15s])) > 0"
    with _serving(estate.ip("mon1"), _MetricsStore) as port:
        store = {
            "name": "metrics-store",
            "url": f"http://{estate.ip('mon1')}:{port}/api/v1/push",
            "authorization": {"credentials": "t-7731"},
            "queue_config": {"batch_send_deadline": "2s"},
            "metadata_config": {"send": False},
            "write_relabel_configs": [
                {"source_labels": ["__name__"], "regex": "up|flask_.*_total", "action": "keep"}
            ],
        }
        estate.write(path, before + yaml.safe_dump({"remote_write": [store]}))
        # Its reloads also apply and undo the change above.
        with estate.alerting_on("HistoryIncomplete", failing, "Samples are lost for good"):
            yield
            estate.write(path, before)
        # The store must answer the last batch, or the reload would hang on it for a minute.
        wait_for(lambda: not estate.query(failed), "remote write to end")


# Shown by flask_http_request_total{status="404"} of shop, which begins with the change in app_info,
# while the endpoint add_to_cart gets no more requests.
@fault(
    "shop",
    Mechanism(
        RELEASE,
        r"\b404s?\b|not.found|(route|endpoint|path|url|/cart)\b.{0,40}"
        r"(removed|renamed|moved|dropped|missing|\bgone\b|no longer|(not|n't) exist)"
        r"|(remov|renam|\bmov|dropp|lack|no longer (has|serv))\w*.{0,30}"
        r"(route|endpoint|path|url|/cart)",
    ),
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_renames_a_route(estate):
    """The new release of shop renamed the route /cart, which clients still call, and get 404."""
    refused = f'sum by (job) (rate({REQUESTS}{{job="shop",status=~"4.."}}[8s])) > 1'
    with (
        estate.released("shop", '@app.post("/cart")', '@app.post("/basket")'),
        estate.alerting_on("VisitorsTurnedAway", refused, "Many requests to shop get 4xx"),
    ):
        yield


# Shown by mysql_global_status_rpl_semi_sync_master_wait_sessions, which climbs while
# mysql_global_status_rpl_semi_sync_master_clients is 0.
@fault(
    "mysql",
    Mechanism(
        r"semi.?sync|synchronous (replica|standby|slave)"
        r"|(wait|block|hang|stall)\w*.{0,40}\b(replica|slave|standby)s?\b.{0,30}"
        r"(\back|confirm|(not|n't) connected|absent|missing|gone)"
        r"|(\back|confirm)\w* (from|of|by) (\w+ ){0,2}(replica|slave|standby)"
    ),
    harmless=(
        Cause("mysql", SLOW),
        Cause("mysql", OUT_OF_CONNECTIONS),
        Cause("mysql", Mechanism(r"restarted")),
    ),
)
def mariadb_waits_for_absent_replica(estate):
    """Commits on db2 wait for the acknowledgement of a semi-synchronous replica; there is none."""
    # Each commit that waits keeps its connection, and the exporter must still find one.
    change = "max_connections = 40\n", "max_connections = 1000\nlog_bin = binlog\n"
    with estate.edited("db2/my.cnf", *change, lambda: estate.restart("mariadb")):
        # The restart is no part of the fault.
        estate.wait_until_well()
        with estate.mariadb() as admin:
            admin.query("SET GLOBAL rpl_semi_sync_master_timeout = 86400000")
            admin.query("SET GLOBAL rpl_semi_sync_master_wait_no_slave = ON")
            admin.query("SET GLOBAL rpl_semi_sync_master_enabled = ON")
            yield
            admin.query("SET GLOBAL rpl_semi_sync_master_enabled = OFF")
    for log in (estate.root / "db2/mysql").glob("binlog.*"):
        log.unlink()
