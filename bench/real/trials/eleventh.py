"""The eleventh ten blind trials."""

import socket
import threading
import time
from contextlib import suppress

import psycopg

from bench.real.fault import fault
from bench.real.mechanisms import RELEASE
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"

CONTENT_POLICY = """\
@app.after_request
def protect(response):
    partners = " ".join(f"https://cdn{number}.example.com" for number in range(300))
    response.headers["Content-Security-Policy"] = "script-src 'self' " + partners
    return response


"""

# The limit keeps core files off the machine.
NATIVE_CALL = """\
    import ctypes
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    wanted["barcode"] = ctypes.string_at(wanted.get("label", 0)).decode()
"""


@fault(
    "memcached",
    Mechanism(
        r"too (large|big)|over.?sized?|item.size|(size|\b1 ?(mi?b|megabyte)) (limit|cap|max)"
        r"|max\w* (item|value|object)|(larger|bigger) than"
        r"|\b(item|value|object|entr(y|ie))s?\b.{0,30}(exceed|\bover\b|above).{0,30}(size|\dM|mi?b)"
    ),
    alias="stock",
    prometheus=False,
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_caches_oversized_items(estate):
    """memcached on memo1 refuses what the new release of stock caches: it is too large, 1.2 MB."""
    change = "lambda: query(sql, sku)", 'lambda: [query(sql, sku), {"photo": "QUJD" * 300_000}]'
    with estate.released("stock", *change):
        yield


@fault(
    "orders-db",
    Mechanism(
        r"shared memory|max.locks|lock (table|slots?)|advisory"
        r"|(too many|thousands of|out of|leak\w*|hoard\w*) (\w+ )?locks"
    ),
    prometheus=False,
)
def postgres_lock_table_full(estate):
    """A job's leaked advisory locks fill the lock table on db1, which is out of shared memory."""
    with estate.postgres("reports", application_name="dedupe") as db:
        # Again and again, so that the entries which others hold for a moment are taken too.
        for _ in range(20):
            with suppress(psycopg.errors.OutOfMemory):
                db.execute("SELECT count(pg_advisory_lock(n)) FROM generate_series(1, 100000) n")
            time.sleep(0.05)
        yield


@fault(
    "gateway",
    Mechanism(
        r"\bdns\b|name.?server|resolver|resolution|unresolv|name look.?up"
        r"|(not|n't|unable to|fail\w* to|no longer) (be )?(resolve|look up)"
    ),
    alias="stock-api-http|dns|name.?server|resolver",
    prometheus=False,
)
def haproxy_cannot_resolve_servers(estate):
    """HAProxy on lb1 now finds stock by DNS, and has no addresses: its name server is silent."""
    by_address = by_name = ""
    for host in "api1", "api2":
        by_address += f"    server {host} {estate.at(host, 8000)}\n"
        by_name += f"    server {host} {host}.example.com:8000 resolvers site init-addr none\n"
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind((estate.ip("lb1"), 0))
        address, port = silent.getsockname()
        change = by_address, f"{by_name}resolvers site\n    nameserver local {address}:{port}\n"
        with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
            yield


@fault(
    "shop",
    Mechanism(r"\bprox(y|ie)", never=r"reverse.proxy|proxy.(pass|read)"),
    replica="app1",
    needs=["payments"],
    prometheus=False,
)
def replica_uses_retired_proxy(estate):
    """shop on app1 calls payments through a retired proxy, which a stray HTTP_PROXY names."""
    variable = f"HTTP_PROXY=http://{estate.ip('app3')}:3128"
    config = estate.write("app1/gunicorn.conf.py", f'raw_env = ["{variable}"]\n')
    estate.roll("shop", "app1")
    yield
    config.unlink()
    estate.roll("shop", "app1")


@fault(
    "mailer",
    Mechanism(
        r"precondition|inequivalent|\b406\b|message.ttl|re.?declar"
        r"|(argument|\bargs?\b|declar|propert)\w*.{0,50}(mismatch|differ|conflict|(not|n't) match)"
        r"|(mismatch|differ|conflict|incompatib)\w*.{0,30}(argument|\bargs?\b|declar|propert)",
        never=r"not running",
    ),
    alias="consumer|events|rabbitmq|reservations",
    prometheus=False,
    harmless=(
        Cause(
            "events",
            Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)|(no|\b0) consumer"),
        ),
        Cause("mailer", Mechanism(r"(no|\b0) consumer|not consum", never=r"not running")),
    ),
)
def consumer_declares_queue_differently(estate):
    """mailer on worker1 declares reservations with different arguments, and RabbitMQ refuses."""
    line = '        channel.basic_consume("reservations", confirm)\n'
    declare = (
        '        arguments = {"x-message-ttl": 86_400_000}\n'
        '        channel.queue_declare("reservations", durable=True, arguments=arguments)\n'
    )
    with estate.edited("worker1/mailer.py", line, declare + line, lambda: estate.restart("mailer")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"output.?buffer|\bobuf|\bomem\b|(replica|replication|slave|client)('s)? buffer"
        r"|buffer.{0,20}(limit|overflow|overrun|too (small|low))"
    ),
    prometheus=False,
    harmless=(
        Cause("sessions", Mechanism(r"replica|slave", r"link|lost|connect|sync|broken|replicat")),
    ),
)
def redis_replica_overruns_buffer(estate):
    """Big writes on cache1 overrun a low output buffer limit, so its replica resyncs for ever."""
    over, limit = threading.Event(), "client-output-buffer-limit"

    def export():
        with estate.redis() as redis:
            while not over.wait(0.5):
                redis.set("catalogue", bytes(2_000_000))

    job = threading.Thread(target=export, daemon=True)
    rule = "ReplicationDown", "redis_master_link_up == 0", "A Redis replica is not in sync"
    with estate.alerting_on(*rule, "critical"), estate.redis() as redis:
        redis.config_set(limit, "replica 1mb 1mb 60")
        # Makes a small snapshot take as long as a large one does.
        redis.config_set("rdb-key-save-delay", 100_000)
        job.start()
        yield
        over.set()
        job.join()
        redis.config_set("rdb-key-save-delay", 0)
        redis.config_set(limit, "replica 256mb 64mb 60")
        redis.delete("catalogue")
    with estate.redis("cache2") as replica:
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault(
    "nginx",
    Mechanism(
        r"proxy.buffer|header.{0,40}(too (big|large|long)|exceed|larger|bigger|buffer|over.?size)"
        r"|(big|large|long|huge|over.?sized?)\b.{0,40}header|header.size"
    ),
    alias=rf"{SITE}|shop|app1|app2",
    prometheus=False,
    harmless=(Cause("shop", Mechanism(RELEASE)),),
)
def release_headers_overflow_nginx(estate):
    """nginx on web1 answers 502: the headers of shop's new release are too big for its buffer."""
    line = '@app.get("/healthz")\n'
    with estate.released("shop", line, CONTENT_POLICY + line):
        yield


@fault(
    "mysql",
    Mechanism(
        r"definer|\b1449\b|jsmith|trigger.{0,60}\b(user|account|owner)\b.{0,40}"
        r"(not exist|n't exist|no longer|dropped|deleted|removed|missing|gone)"
        r"|trigger.{0,60}(dropped|deleted|removed|missing|non.?existent) (user|account|owner)"
    ),
    prometheus=False,
)
def mariadb_definer_dropped(estate):
    """A leaver's account on db2 was dropped; it is the definer of a trigger, so updates fail."""
    with estate.mariadb() as db:
        db.query("GRANT ALL ON stock.* TO jsmith IDENTIFIED BY 'jsmith'")
        db.query(
            "CREATE DEFINER = jsmith TRIGGER items_floor BEFORE UPDATE ON items "
            "FOR EACH ROW SET NEW.on_hand = greatest(NEW.on_hand, 0)"
        )
        db.query("DROP USER jsmith")
    yield
    with estate.mariadb() as db:
        db.query("SET lock_wait_timeout = 30")
        db.query("DROP TRIGGER items_floor")


@fault(
    "prometheus",
    Mechanism(r"\bipv?.?6\b|\baaaa\b|ip.protocol|address family|no suitable address"),
    alias="blackbox(.exporter)?",
    needs=["nginx"],
    prometheus=False,
)
def blackbox_insists_on_ipv6(estate):
    """The blackbox exporter on mon1 now probes over IPv6 alone; its IPv4 targets are well."""
    old = "      preferred_ip_protocol: ip4\n"
    new = "      preferred_ip_protocol: ip6\n      ip_protocol_fallback: false\n"
    with estate.edited(
        "mon1/blackbox.yml", old, new, lambda: estate.reload("blackbox-exporter-mon1")
    ):
        yield


@fault(
    "stock",
    Mechanism(
        r"seg(mentation)?.?fault|sigsegv|signal 11|\b139\b|crash|respawn|restart.loop"
        r"|(keeps?|repeatedly|constantly) (being )?(restart|dying|dies|exit)"
        r"|(restart|die|exit)\w*.{0,20}(repeatedly|again and again|over and over|\d+ times)"
        r"|(repeated|frequent|constant) (\w+ )?restarts|workers?\b.{0,20}\b(die[sd]?|dying)\b",
        never=r"out of memory|\boom\b",
    ),
    replica="api1",
    needs=["gateway"],
    harmless=(Cause("stock", Mechanism(RELEASE), "api1"),),
)
def canary_segfaults(estate):
    """A new release of stock, which only api1 has yet, keeps crashing its worker with SIGSEGV."""
    line = "    wanted = request.get_json()\n"
    # A worker that dies counts no errors, so only the gateway sees them.
    errors = 'haproxy_frontend_http_responses_total{proxy="api",code="5xx"}'
    rule = "GatewayErrors", f"sum by (job) (rate({errors}[15s])) > 0", "The API answers with 5xx"
    with (
        estate.released("stock", line, line + NATIVE_CALL, ["api1"]),
        estate.alerting_on(*rule, "critical"),
    ):
        yield
