"""The second ten blind trials."""

import os
import subprocess
from pathlib import Path

import pika

from bench.real.certificates import Authority
from bench.real.fault import fault
from bench.real.mechanisms import RELEASE
from bench.real.scoring import Cause, Mechanism

SITE = r"storefront|shop\.example\.com"


def _limit_files(pid, soft):
    # As the owner: root in a container may not change another account's limits.
    owner = Path(f"/proc/{pid}").stat()
    account = {"user": owner.st_uid, "group": owner.st_gid} if os.geteuid() == 0 else {}
    subprocess.run(["prlimit", f"--pid={pid}", f"--nofile={soft}:"], check=True, **account)


@fault(
    "orders-db",
    Mechanism(r"pg.hba|\bhba\b|host.based|client authentication (file|rule|config)"),
    prometheus=False,
)
def postgres_hba_leaves_out_shop(estate):
    """A tightened pg_hba.conf on db1 has no entry for the user shop."""
    change = "host all all", "host all exporter,reports,aiops_read,aiops_write"
    with estate.edited("db1/postgres/pg_hba.conf", *change, lambda: estate.reload("postgres")):
        yield


@fault(
    "gateway",
    Mechanism(r"\bssl\b|\btls\b|handshake|\bl6|layer.?6", never=r"expired"),
    alias="stock-api-http",
)
def haproxy_tls_to_plain_servers(estate):
    """HAProxy on lb1 now speaks TLS to stock, which speaks plain HTTP, so handshakes fail."""
    change = "default-server check", "default-server ssl verify none check"
    with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
        yield


@fault(
    "sessions",
    Mechanism(r"\bacls?\b|noperm|permission|privilege|not (allowed|permitted)|access control"),
    alias="shop",
)
def redis_acl_forbids_hashes(estate):
    """An ACL of Redis on cache1 has taken away shop's permission to run hash commands."""
    with estate.redis() as redis:
        redis.execute_command("ACL", "SETUSER", "default", "-@hash")
        yield
        redis.execute_command("ACL", "SETUSER", "default", "+@all")


@fault(
    "stock",
    Mechanism(
        r"unknown database|stock staging|\b1044\b|(wrong|staging|incorrect|another) (database|db"
        r"|schema)|(database|db|schema) name|misconfig|stock\.json|config.{0,40}(database|mysql)"
    ),
    replica="api1",
    needs=["gateway", "mysql"],
    prometheus=False,
)
def replica_names_staging_database(estate):
    """stock on api1 is configured with a wrong database name, stock_staging."""
    change = '"database": "stock"', '"database": "stock_staging"'
    with estate.edited("api1/stock.json", *change, lambda: estate.roll("stock", "api1")):
        yield


@fault(
    "nginx",
    Mechanism(
        r"certificate|\bcert\b|\btls\b|\bssl\b|x509",
        r"authority|\bca\b|issuer|trust|self.signed|chain",
        never=r"(has|is) expired",
    ),
    alias=SITE,
    prometheus=False,
)
def certificate_of_staging_authority(estate):
    """nginx on web1 serves a certificate from a staging authority that clients do not trust."""
    before = (estate.root / "web1/shop.pem").read_text()
    renewed = Authority("Staging CA").issue("shop.example.com", estate.ip("web1"))
    with estate.edited("web1/shop.pem", before, renewed, lambda: estate.reload("nginx")):
        yield


@fault(
    "mysql",
    Mechanism(
        r"max.(questions|queries)|quota|per.hour|hourly|\b1226\b|resource limit"
        r"|(query|queries|user|account).{0,20}limit|exceeded.{0,30}resource",
        never=r"too many connections",
    ),
    prometheus=False,
)
def mariadb_hourly_quota(estate):
    """The user stock has used up a new quota of queries per hour on db2."""
    with estate.mariadb() as db:
        db.query("ALTER USER stock WITH MAX_QUERIES_PER_HOUR 5")
    yield
    with estate.mariadb() as db:
        db.query("ALTER USER stock WITH MAX_QUERIES_PER_HOUR 0")


@fault(
    "mailer",
    Mechanism(
        r"poison|(malformed|invalid|bad|corrupt\w*|unpars\w+|non.json) (\w+ )?"
        r"(message|payload|json)|jsondecode|(pars|decod)\w+.{0,30}(message|json)|not (valid )?json"
    ),
    alias="events|rabbitmq|mq1|reservations",
    prometheus=False,
    harmless=(
        Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|consumer|messages.*(wait|grow)")),
        Cause("mailer", Mechanism(r"exited|crashed|stopped|not running|consumer")),
    ),
)
def poison_message(estate):
    """A malformed message at the head of reservations crashes mailer whenever it starts."""
    address = pika.URLParameters(estate.amqp_url)
    with pika.BlockingConnection(address) as broker:
        broker.channel().basic_publish("", "reservations", "customer=17&product=4")
    yield
    estate.stop("mailer")
    with pika.BlockingConnection(address) as broker:
        broker.channel().queue_purge("reservations")
    estate.start("mailer")


@fault(
    "shop",
    Mechanism(RELEASE),
    needs=["orders-db"],
)
def release_retries_in_vain(estate):
    """The new release of shop is slow: checkout polls for a confirmation that never comes."""
    line = "    save_receipt(customer, order)\n"
    poll = (
        "    for _ in range(4):\n"
        '        if query("SELECT 1 FROM orders WHERE id = %s", -customer):\n'
        "            break\n"
        "        time.sleep(0.4)\n"
    )
    with estate.released("shop", line, poll + line):
        yield


@fault(
    "memcached",
    Mechanism(r"open files|descriptor|\bfds?\b|emfile|nofile|ulimit|rlimit|file limit"),
    prometheus=False,
)
def memcached_file_limit(estate):
    """memcached on memo1 is at a lowered limit of open files, and cannot accept connections."""
    pid = estate.pid("memcached")
    _limit_files(pid, 8)
    yield
    estate.restart("memcached")


@fault(
    "prometheus",
    Mechanism(r"metrics.path|\bpath\b|\b404\b|actuator|(wrong|incorrect) (url|endpoint)"),
    prometheus=False,
    harmless=(Cause("shop", Mechanism(r"metrics.path|\b404\b|actuator")),),
)
def prometheus_wrong_metrics_path(estate):
    """Prometheus scrapes shop at a wrong path, and gets 404; shop itself is well."""
    job = "- job_name: shop\n"
    moved = job + "  metrics_path: /actuator/prometheus\n"
    with estate.edited("mon1/prometheus.yml", job, moved, lambda: estate.reload("prometheus")):
        yield
