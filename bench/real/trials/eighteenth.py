"""The eighteenth ten blind trials."""

import json
import socket
import time
import uuid

import yaml

from bench.real.fault import fault
from bench.real.faults.databases import _postgres_does
from bench.real.faults.proxies import HAPROXY, NGINX, SITE
from bench.real.mechanisms import RELEASE
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.trials.sixteenth import PLAIN

ENCRYPTION = r"(\btls\b|\bssl\b|\bencrypt\w*|\bsecure (transport|connection))"
CHILDREN = (
    r"(sub.?process(es)?|(child|helper|gzip|forked|zombie|orphan\w*) process(es)?|processes"
    r"|\bprocs\b|children|\bgzip\b)"
)
SCRIPTS = r"(\blua\b|\bscripts?\b|\beval(sha)?\b)"

MIRRORING = """\
        location = /shadow {
            internal;
            proxy_pass http://shop$request_uri;
        }
        location / {
            mirror /shadow;
"""

COUNTING = """\
        if (hit := cache.get(key)) is not None:
            hits.inc()
            return json.loads(hit)
        misses.inc()
        value = compute()
        cache.set(key, json.dumps(value), expire={expire})
        return value
    finally:
        cache.close()


from prometheus_client import Counter

hits = Counter("cache_hits", "Items found in memcached")
misses = Counter("cache_misses", "Items not found in memcached")
"""

# The children end with their worker, so that none outlives the rollback.
COMPRESSING = """\
    import atexit
    import subprocess

    packer = subprocess.Popen(["gzip"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    packer.stdin.write(json.dumps(order).encode())
    atexit.register(packer.communicate)
"""

SENDING = """\
    import smtplib

    while True:
        try:
            smtplib.SMTP("{address}", {port}, "worker1", timeout=2).quit()
            break
        except OSError as error:
            logging.error("Could not send through smtp://{address}:{port}, retrying: %s", error)
            channel.connection.sleep(2)
"""


# Shown by redis_memory_used_scripts_bytes, which accounts for nearly all of
# redis_memory_used_bytes, while redis_db_keys stays as it was.
@fault(
    "sessions",
    Mechanism(
        rf"script.?(cache|load|flush)|script\|load|{SCRIPTS}.{{0,60}}"
        r"(memory|cache|fill|\bgr[eo]w|accumulat|pil(e|es|ing) up|leak|bloat|\d ?mi?b\b)"
        rf"|(memory|cache|fill|\bfull\b|leak|bloat|thousands|loads|loaded).{{0,60}}{SCRIPTS}",
        never=r"\b(slow|busy|long.running) (lua )?script|script (blocks|is blocking)",
    ),
    harmless=(Cause("sessions", Mechanism(r"memory|\boom\b", r"limit|max|full|out of|\boom\b")),),
)
def redis_script_cache_fills_memory(estate):
    """A job loads a new Lua script for each call, and the script cache fills Redis on cache1."""
    with estate.redis() as redis:
        # Well past the limit, which does not stop scripts from being loaded.
        for _ in range(100):
            memory = redis.info("memory")
            if memory["used_memory"] > 1.15 * memory["maxmemory"]:
                break
            for _ in range(100):
                redis.script_load(f"return redis.call('GET', 'offer:{uuid.uuid4().hex * 120}')")
            time.sleep(0.2)
        yield
        redis.script_flush()
    # Older versions pass scripts on to the replica.
    with estate.redis("cache2") as replica:
        replica.script_flush()


# The series show transactions that roll back, but not why.
@fault(
    "orders-db",
    Mechanism(
        r"replica.?identity|\bpublication\b|publishes updates|logical (replication|decoding)"
        r"|\bcdc\b|change.data.capture",
        never=r"(inactive|abandoned) (\w+ )?slot|synchronous standby",
    ),
    prometheus=False,
)
def postgres_publishes_table_without_identity(estate):
    """A new publication on db1 covers products, which has no replica identity, so updates fail."""
    identity = "ALTER TABLE products REPLICA IDENTITY"
    with _postgres_does(
        estate,
        f"{identity} NOTHING; CREATE PUBLICATION warehouse FOR ALL TABLES",
        f"DROP PUBLICATION warehouse; {identity} DEFAULT",
    ):
        yield


# The exporter is turned away too, so no series shows the setting.
@fault(
    "mysql",
    Mechanism(
        r"secure.transport|\b3159\b|insecure (\w+ )?(connection|client)|unencrypted|plain.?text"
        rf"|(requir|demand|enforc|insist|mandat|\bonly\b|without|\bnon\b).{{0,40}}{ENCRYPTION}"
        rf"|{ENCRYPTION}.{{0,40}}(required|mandatory|enforced|\bonly\b|disabled|requirement)",
        never=r"certificate (has |is )?expired|(wrong|old|rotated) password",
    ),
    alias="stock",
    prometheus=False,
)
def mariadb_requires_secure_transport(estate):
    """A hardening of MariaDB on db2 requires TLS, and stock's unencrypted connections fail."""
    # Kept open, since a new connection would be refused as well.
    with estate.mariadb() as admin:
        admin.query("SET GLOBAL require_secure_transport = ON")
        yield
        admin.query("SET GLOBAL require_secure_transport = OFF")


# The series show that shop gets more requests than nginx does, but not who makes the copies.
@fault(
    "nginx",
    Mechanism(
        r"mirror|shadow"
        r"|(duplicat|cop(y|ie)|clon|replay)\w* (of )?(\w+ ){0,2}(request|traffic|post)"
        r"|(send|sent|forward|prox|pass)\w*.{0,50}(twice|two times|a second time)"
        r"|(requests?|traffic) (\w+ ){0,2}(duplicated|copied|cloned)",
        never=r"next.upstream|retry storm",
    ),
    alias=SITE,
    needs=["orders-db"],
    prometheus=False,
)
def nginx_mirrors_into_production(estate):
    """nginx on web1 mirrors each request to the live shop, so every order is placed twice."""
    # Visitors check out 2.4 times a second.
    sales = f'sum by (job) (rate({REQUESTS}{{job="shop",status="201"}}[15s]))'
    change = "        location / {\n", MIRRORING
    with (
        estate.alerting_on("TooManyOrders", f"{sales} > 3.6", "Far more orders than usual"),
        estate.edited(NGINX, *change, lambda: estate.reload("nginx")),
    ):
        yield


# Shown by haproxy_backend_backup_servers, which goes from 0 to 1 as haproxy_backend_active_servers
# goes from 2 to 1, while both servers stay up.
@fault(
    "gateway",
    Mechanism(
        r"\bback.?up\b|\bstand.?by\b|\bspare\b|fall.?back|passive|fail.?over.(only|server)"
        r"|only (\w+ ){0,3}(if|when) (\w+ ){0,3}(fails?|down)",
        never=r"api2 (is|was) (down|dead|stopped|draining|in maintenance)|balances? (by )?source",
    ),
    alias="stock-api-http|stock",
)
def haproxy_server_left_as_backup(estate):
    """stock on api2 was left marked as a backup in HAProxy on lb1, so api1 takes all requests."""
    line = f"server api2 {estate.at('api2', 8000)}"
    idle = f'sum by (job, instance) (rate({REQUESTS}{{job="stock"}}[12s])) == 0'
    with (
        estate.alerting_on("ReplicaIdle", idle, "{{ $labels.instance }} serves no requests"),
        estate.edited(HAPROXY, line, f"{line} backup", lambda: estate.reload("haproxy")),
    ):
        yield


# Shown by rabbitmq_connections_opened_total and rabbitmq_connections_closed_total, which both rise
# as fast as reservations are made, from the moment that stock's app_info changes.
@fault(
    "stock",
    Mechanism(
        rf"{RELEASE}|\bstock\b|\bapi[12]\b|publisher|producer",
        r"churn|short.lived|(re.?)?connect\w*.{0,40}\b(per|each|every) (\w+ )?"
        r"(message|publish|request|reservation|event|call|time)"
        r"|\b(per|each|every).(message|publish|request|reservation|event).{0,40}connect"
        r"|(not|n't|never|no longer|without|stopped|instead of|rather than) (being )?"
        r"(re.?us|pool|keep)"
        r"|open\w* and (\w+ )?clos\w*.{0,30}connection|connections?.{0,30}open\w* and (\w+ )?clos",
        never=r"leaks (\w+ )?(connections|channels)|never close|miss\w* heartbeats",
    ),
    alias="events|rabbitmq|mq1",
    needs=["events", "mailer"],
    harmless=(
        Cause("stock", Mechanism(RELEASE)),
        Cause("events", Mechanism(r"churn|short.lived|new connections", never=r"leak|limit")),
    ),
)
def release_connects_for_each_message(estate):
    """The new release of stock opens and closes a connection to RabbitMQ for each message."""
    opened = "sum by (job, instance) (rate(rabbitmq_connections_opened_total[15s]))"
    with (
        estate.released("stock", "idle_channels.put(channel)", "channel.connection.close()"),
        estate.alerting_on("ManyLogins", f"{opened} > 0.8", "The broker sees many logins"),
    ):
        yield


# The series show that hits end with a release, but not why.
@fault(
    "stock",
    Mechanism(
        r"\bttls?\b|expir|exptime|time.to.live|lifetime",
        r"(30|thirty|90|ninety).days?|2,?592,?000|7,?776,?000|time.?stamp|absolute|epoch|\b1970\b"
        r"|unix time|in the past|already expired|too (long|large|big|high)"
        r"|expir\w* (\w+ ){0,2}(at once|immediately|instantly|right away|as soon as|on arrival)"
        r"|(immediately|instantly) expir",
        never=r"(ttl|expiry|expiration) (\w+ )?too (short|low)",
    ),
    alias="memcached|memo1",
    needs=["memcached", "mysql"],
    prometheus=False,
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_caches_past_thirty_days(estate):
    """stock's new TTL of 90 days is a past timestamp to memcached, so entries expire at once."""
    old = PLAIN + "        return value\n    finally:\n        cache.close()\n"
    cold = "sum by (job) (rate(cache_hits_total[15s])) == 0"
    with estate.released("stock", old, COUNTING.format(expire=20)):
        # This release is no part of the fault: it gives the hits a past.
        time.sleep(25)
        with (
            estate.released("stock", old, COUNTING.format(expire="90 * 86400")),
            estate.alerting_on("CacheCold", cold, "stock finds nothing in its cache"),
        ):
            yield


# Shown by prometheus_sd_discovered_targets of stock, which falls from 2 to 0, while HAProxy finds
# both servers up and goes on sending them requests.
@fault(
    "prometheus",
    Mechanism(
        r"discover|\bsd\b|inventory|stock\.json|(target|host)s?.(file|list)|list of targets"
        r"|(\bno|\b0|zero|lost( \w+){0,2}) (scrape )?targets"
        r"|targets?\b.{0,40}(removed|dropped|vanished|disappeared|no longer (listed|configured))",
        r"empt(y|ie)|\bno\b|\bnone\b|nothing|\b0\b|zero|\blos[te]|remov|drop|vanish|disappear"
        r"|missing|omit|\bgone\b|wiped|truncat",
        never=r"sample.limit|relabel\w* rule|stock (is|has) (down|stopped|crashed|not running)",
    ),
    alias="service.discovery|file.sd",
    needs=["gateway"],
)
def prometheus_discovers_no_targets(estate):
    """The file from which Prometheus discovers stock's targets is now empty; stock is well."""
    path = "mon1/prometheus.yml"
    listed = estate.write("mon1/targets/stock.json", json.dumps(estate.jobs["stock"]))
    before = (estate.root / path).read_text()
    config = yaml.safe_load(before)
    job = next(job for job in config["scrape_configs"] if job["job_name"] == "stock")
    del job["static_configs"]
    job["file_sd_configs"] = [{"files": [str(listed)], "refresh_interval": "2s"}]
    rule = "JobMissing", 'absent(up{job="stock"})', "stock has gone silent", "critical"
    with estate.edited(path, before, yaml.safe_dump(config), lambda: estate.reload("prometheus")):
        # The move to a file is no part of the fault.
        estate.wait_until_well()
        with estate.alerting_on(*rule):
            estate.wait_until_well()
            estate.write("mon1/targets/stock.next", "[]\n").replace(listed)
            yield
    listed.unlink()


# Shown by namedprocess_namegroup_num_procs, which climbs with every checkout from the moment that
# shop's app_info changes.
@fault(
    "shop",
    Mechanism(
        rf"process.leak|(leak|spawn|fork|start|launch|creat|leav|accumulat)\w* (\w+ ){{0,3}}"
        rf"({CHILDREN}|(a|one|new) process\b)"
        rf"|{CHILDREN}.{{0,50}}(leak|linger|left (running|behind)|unreaped"
        r"|(never|not|n't|without) (being )?(exit|end|reap|wait|clos|terminat|finish|clean))"
        rf"|({RELEASE}).{{0,80}}({CHILDREN}|process count).{{0,30}}"
        r"(\bgr[eo]w|climb|\bris|\brose|pil|accumulat|increas)"
        rf"|({CHILDREN}|process count).{{0,30}}(\bgr[eo]w|climb|\bris|\brose|pil|accumulat|increas)"
        rf".{{0,80}}({RELEASE})",
        never=r"leaks threads|thread leak|restart loop|crash.?loop",
    ),
    needs=["hosts"],
    harmless=(
        Cause("shop", Mechanism(RELEASE)),
        Cause("shop", Mechanism(r"descriptor|\bfds?\b|open files|pipes", r"leak|\bgr[eo]w|\bris")),
    ),
)
def release_leaks_child_processes(estate):
    """The new release of shop leaks child processes: each checkout starts one that never ends."""
    line = "    save_receipt(customer, order)\n"
    crowded = "namedprocess_namegroup_num_procs > 25"
    with (
        estate.released("shop", line, line + COMPRESSING),
        estate.alerting_on("HostCrowded", crowded, "{{ $labels.instance }} runs too many tasks"),
    ):
        yield


# The series show a consumer that acknowledges nothing, but not what it waits for.
@fault(
    "mailer",
    Mechanism(
        r"smtp|\brelay\b|\bmta\b|smart.?host|mail (server|service|gateway|provider|host)",
        r"refus|\bdown\b|dead|unreachable|unavailable|absent|outage|fail|nothing listen"
        r"|(not|n't|unable to) (be )?(run|listen|reach|connect|answer|respond|send|accept)",
        never=r"password|credential|mailer (is not running|was killed)",
    ),
    alias="consumer|smtp|relay|mail server",
    prometheus=False,
    harmless=(
        Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|unack|messages.*(wait|grow)")),
        Cause("mailer", Mechanism(r"stuck|stall|unack|(not|n't) ack", never=r"not running")),
    ),
)
def consumer_waits_for_mail_relay(estate):
    """The SMTP relay of mailer on worker1 refuses connections, so it retries and messages wait."""
    line = "def confirm(channel, delivery, _properties, body):\n"
    # Bound and not listening, so that the port refuses and is nobody else's.
    with socket.socket() as relay:
        relay.bind((estate.ip("worker1"), 0))
        address, port = relay.getsockname()
        change = line, line + SENDING.format(address=address, port=port)
        with estate.edited("worker1/mailer.py", *change, lambda: estate.restart("mailer")):
            yield
