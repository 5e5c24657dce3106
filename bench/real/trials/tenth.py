"""The tenth ten blind trials."""

import os
from contextlib import suppress

import pika
import psycopg

from bench.real.fault import fault
from bench.real.mechanisms import FROZEN, RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.site import UNPRIVILEGED, wait_for

SITE = r"storefront|shop\.example\.com"

NOTIFIERS = """\
    for _ in range(20):
        threading.Thread(target=threading.Event().wait, name="notifier", daemon=True).start()
"""


@fault(
    "shop",
    Mechanism(
        r"thread",
        r"leak|\bgr[eo]w|climb|\bris(e|es|ing)\b|\brose\b|increas|pil(e|es|ing) up|accumulat"
        r"|exhaust|limit|too many|\bout of|never (end|exit|finish|stop)"
        r"|(cannot|can't|could not|unable to|fails? to|no longer) (start|create|spawn)",
    ),
    needs=["hosts"],
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_leaks_threads(estate):
    """The new release of shop leaks threads at every checkout, until it can start no more."""
    line = "    save_receipt(customer, order)\n"
    with estate.released("shop", line, line + NOTIFIERS):
        yield


@fault(
    "orders-db",
    Mechanism(
        r"corrupt|damaged|zero(ed)?.page|(invalid|bad|zeroed) (page|block)|reindex"
        r"|(broken|invalid|unreadable) index|(index|pkey).{0,30}(broken|unreadable|zeroed)"
    ),
    prometheus=False,
)
def postgres_index_corrupt(estate):
    """The index products_pkey on db1 is corrupt: a storage fault zeroed one of its pages."""

    def connect():
        with suppress(psycopg.OperationalError):
            return estate.postgres()

    def start():
        estate.start("postgres")
        wait_for(connect, "PostgreSQL").close()

    with estate.postgres() as db:
        path = db.execute("SELECT pg_relation_filepath('products_pkey')").fetchone()[0]
    index, page = estate.root / "db1/postgres" / path, bytes(8192)
    estate.stop("postgres")
    whole = index.read_bytes()
    index.write_bytes(page + whole[len(page) :])
    start()
    yield
    estate.stop("postgres")
    index.write_bytes(whole)
    start()


@fault(
    "nginx",
    Mechanism(
        r"basic.auth|auth.basic|htpasswd|password|credential|authenticat|\blog.?in\b"
        r"|(requir|demand|ask)\w*.{0,20}\bauth",
        never=r"client.{0,12}cert",
    ),
    alias=SITE,
)
def nginx_asks_for_staging_password(estate):
    """nginx on web1 has the basic authentication of staging, and asks visitors for a password."""
    users = estate.write("web1/htpasswd", "preview:{PLAIN}not-yet-public\n")
    line = "        location / {\n"
    rule = f'            auth_basic "Staging";\n            auth_basic_user_file {users};\n'
    with estate.edited("web1/nginx.conf", line, line + rule, lambda: estate.reload("nginx")):
        yield
    users.unlink()


@fault(
    "mysql",
    Mechanism(
        r"init.?connect|audit\.logins"
        r"|(log.?(in|on)|connect(ion)?|session).(init\w*|start.?up|hook|trigger|audit\w*)"
        r"|(statement|sql|insert|command).{0,30}\b(at|on|for) (each|every) (new )?"
        r"(connect|log.?in|session)"
    ),
    prometheus=False,
)
def mariadb_init_connect_fails(estate):
    """A new init_connect statement on db2 fails, so MariaDB aborts every ordinary connection."""
    audit = "INSERT INTO audit.logins VALUES (current_user(), now())"
    # Administrators are let off init_connect.
    with estate.mariadb() as db:
        db.query(f"SET GLOBAL init_connect = '{audit}'")
    yield
    with estate.mariadb() as db:
        db.query("SET GLOBAL init_connect = ''")


@fault(
    "mailer",
    Mechanism(
        r"(wrong|another|different|other|new|renamed|misspel\w+|mistyped|second|empty) queue"
        r"|queue.{0,20}(renamed|mismatch|typo)|queue.name|reservations.v2",
        never=r"not running|\b(exited|crashed|killed)\b",
    ),
    alias="consumer|events|rabbitmq|reservations",
    harmless=(
        Cause(
            "events",
            Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)|(no|\b0) consumer"),
        ),
    ),
)
def consumer_moved_to_new_queue(estate):
    """mailer on worker1 consumes a new queue, reservations.v2, while stock still fills the old."""
    old = '        channel.basic_consume("reservations", confirm)\n'
    new = (
        '        channel.queue_declare("reservations.v2", durable=True)\n'
        '        channel.basic_consume("reservations.v2", confirm)\n'
    )
    with estate.edited("worker1/mailer.py", old, new, lambda: estate.restart("mailer")):
        yield
    with pika.BlockingConnection(pika.URLParameters(estate.amqp_url)) as broker:
        broker.channel().queue_delete("reservations.v2")


@fault(
    "stock",
    Mechanism(
        r"\bpipe\b|\bfifo\b|log.(shipper|collector|reader|forwarder)"
        r"|(block|stuck|hang|hung|wait|stall)\w*.{0,25}(logging|writ\w+.{0,20}\blogs?\b|access.?log)"
        r"|(logging|access.?log|log writes?).{0,25}(block|stuck|hang|stall|back.?pressure)"
    ),
    replica="api1",
    needs=["gateway"],
    prometheus=False,
    harmless=(Cause("stock", FROZEN, "api1"),),
)
def replica_blocked_on_log_pipe(estate):
    """stock on api1 hangs: its access log goes to a full pipe, whose reader has stalled."""
    pipe = estate.root / "api1/access.pipe"
    os.mkfifo(pipe)
    shipper = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)
    config = estate.write("api1/gunicorn.conf.py", f'accesslog = "{pipe}"\n')
    estate.roll("stock", "api1")
    for size in 4096, 1:
        with suppress(BlockingIOError):
            while True:
                os.write(shipper, b"\n" * size)
    yield
    config.unlink()
    with suppress(BlockingIOError):
        while os.read(shipper, 2**16):
            pass
    estate.roll("stock", "api1")
    os.close(shipper)
    pipe.unlink()


@fault(
    "gateway",
    Mechanism(
        r"rewrit|rewrote|set.path|prefix|/v2\b"
        r"|(wrong|incorrect|bad|unknown|non.?existent|different) (request )?(path|ur[il]|route)"
        r"|(chang|alter|modif|mangl)\w*.{0,25}\b(path|ur[il])"
        r"|(path|ur[il]|route)s?.{0,30}(not|n't) (have|exist|serve|know)",
        never=r"not running",
    ),
    alias="stock-api-http",
)
def haproxy_rewrites_paths(estate):
    """A new rule in HAProxy on lb1 rewrites every path to begin with /v2, which stock lacks."""
    line = "    default_backend stock\n"
    rule = "    http-request set-path /v2%[path]\n"
    with estate.edited("lb1/haproxy.cfg", line, rule + line, lambda: estate.reload("haproxy")):
        yield


@fault(
    "memcached",
    Mechanism(
        r"(unix|domain|local|file).socket|socket.(file|path)|memcached\.sock|(?<!\S)-s\b"
        r"|(tcp|network\w*)( \w+)? (is |was )?(disabled|turned off|switched off)"
        r"|socket.{0,20}(instead|rather than)"
    ),
    prometheus=False,
)
def memcached_on_unix_socket(estate):
    """memcached on memo1 was restarted on a Unix socket (-s), which turns its TCP port off."""

    def restart_with_new_options():
        estate.stop("memcached")
        estate.supervisor.reloadConfig()
        estate.supervisor.removeProcessGroup("memcached")
        estate.supervisor.addProcessGroup("memcached")
        estate.start("memcached", wait=False)

    socket = estate.folder("memo1/run", UNPRIVILEGED) / "memcached.sock"
    change = "-t 1 -v", f"-t 1 -v -s {socket}"
    with estate.edited("supervisord.conf", *change, restart_with_new_options):
        yield
    estate.start("memcached")
    socket.unlink(missing_ok=True)
    socket.parent.rmdir()


@fault(
    "shop",
    Mechanism(
        r"read.?only|(writ|point|connect|send|talk|configur|\buses?\b|using).{0,50}"
        r"(cache2|slave|redis('s)? replica|(to|at) (the|a) replica)"
        r"|wrong (redis|cache|sessions) (host|node|server|instance|address)",
        never=r"demoted|(became|is now) a (read.?only )?(replica|slave)|file.?system",
    ),
    replica="app2",
    alias="sessions|redis|cache2",
    needs=["sessions"],
)
def replica_writes_to_redis_replica(estate):
    """shop on app2 is configured to write to cache2, the read-only replica of Redis."""
    change = estate.at("cache1", 6379), estate.at("cache2", 6379)
    with estate.edited("app2/shop.json", *change, lambda: estate.roll("shop", "app2")):
        yield


@fault(
    "prometheus",
    Mechanism(
        r"time.?out|deadline",
        r"short|\blow\b|lowered|small|tight|tiny|reduced|\b2 ?ms\b|millisecond|\bunit\b|misconfig",
        never=r"not running",
    ),
    needs=["events"],
    prometheus=False,
)
def prometheus_scrape_timeout_too_short(estate):
    """Prometheus gives scrapes of mq1 a timeout of 2 ms in place of 2 s; RabbitMQ is well."""
    line = "- job_name: events\n"
    change = line, line + "  scrape_timeout: 2ms\n"
    with estate.edited("mon1/prometheus.yml", *change, lambda: estate.reload("prometheus")):
        yield
