"""The seventeenth ten blind trials."""

import socket
import time
import uuid

import pika

from bench.real.fault import fault
from bench.real.faults.databases import _postgres_does
from bench.real.mechanisms import READ_ONLY, RELEASE
from bench.real.parts.monitoring import REQUESTS
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for
from bench.real.trials.sixteenth import SITE

BUILD = r"(release|version|build|code)"
EXPIRY = r"(ttls?\b|expir|time.to.live)"
UNCONSUMED = (
    r"(\bno|\b0|zero|without( an?| any)?|lacks an?) (\w+ )?(consumer|subscriber|reader)"
    r"|(nobody|no one|nothing) (is )?(consum|read|drain)|unconsumed|consumer.?less"
    r"|(not|n't|never) (being )?(consumed|read|drained)|consumers\W{1,4}(is |at )?0\b"
)

SINGLE_SIGN_ON = """\
        location = /oauth2/auth {{
            internal;
            proxy_pass http://{address}:{port};
            proxy_pass_request_body off;
            proxy_set_header Content-Length "";
        }}
        location / {{
            auth_request /oauth2/auth;
"""

DROPPING = """\
  metric_relabel_configs:
  - {source_labels: [__name__], regex: 'flask_http_.*', action: drop}
"""


# Shown by app_info: api1 moves on and is well, while the errors are all on api2, which does not.
@fault(
    "stock",
    Mechanism(
        rf"\b(old|older|outdated|obsolete|stale|earlier|previous|prior) (\w+ )?{BUILD}"
        r"|(still|stuck|remains?|stay\w*|left)\b.{0,25}1\.4\.0|left (behind|out)"
        r"|(not|n't|never) (yet )?(been )?(updated|upgraded|(re)?deployed)"
        rf"|(missed|skipped|lacks|(not|n't|never) (get|got|receive\w*)) (\w+ ){{0,2}}({RELEASE})"
        r"|(partial|incomplete|unfinished|stalled|half.\w+) (deploy|roll.?out|upgrade|release)"
        r"|(deploy\w*|roll.?out) (\w+ )?(stalled|incomplete|unfinished|skipped|missed|half)"
        rf"|{BUILD}.(skew|drift|mismatch)",
        never=rf"api2 (runs|has|got) (a|the) new {BUILD}"
        r"|roll\w* ?back to the (previous|prior|old)",
    ),
    replica="api2",
    needs=["mysql"],
    harmless=(Cause("mysql", Mechanism(r"column|on hand"), alias="stock"),),
)
def rollout_skips_a_replica(estate):
    """stock on api2 was left on the old release, which reads a column that was then dropped."""
    with estate.mariadb() as admin:
        admin.query("ALTER TABLE items ADD available INT")
        admin.query("UPDATE items SET available = on_hand")
        with estate.released("stock", "SELECT on_hand", "SELECT available", ["api1"]):
            admin.query("ALTER TABLE items DROP on_hand")
            yield
            admin.query("ALTER TABLE items ADD on_hand INT AFTER sku")
            admin.query("UPDATE items SET on_hand = available")
        admin.query("ALTER TABLE items DROP available, FORCE")


@fault(
    "nginx",
    Mechanism(
        r"auth.request|sub.?request|\bsso\b|single.sign|oauth|(external|forward).auth"
        r"|auth\w* (service|server|backend|upstream|endpoint|proxy|sidecar|check)",
        r"refus|\bdown\b|dead|unreachable|unavailable|absent|missing|fail|\b50[02]\b|nothing listen"
        r"|(not|n't|unable to) (be )?(run|listen|reach|connect|answer|respond|start)",
        never=r"auth.basic|basic auth|client certificate",
    ),
    alias=rf"{SITE}|sso|oauth2?|auth",
    prometheus=False,
)
def nginx_sign_on_service_absent(estate):
    """nginx on web1 checks each request with a sign-on service (auth_request) that is down."""
    # Bound and not listening, so that the port refuses and is nobody else's.
    with socket.socket() as absent:
        absent.bind((estate.ip("web1"), 0))
        address, port = absent.getsockname()
        change = "        location / {\n", SINGLE_SIGN_ON.format(address=address, port=port)
        with estate.edited("web1/nginx.conf", *change, lambda: estate.reload("nginx")):
            yield


# Shown by redis_db_keys, which climbs with the memory in use, while redis_db_keys_expiring is flat.
@fault(
    "sessions",
    Mechanism(
        rf"(\bno|\bnot|n't|never|without|lack\w*|missing|\bnon|\bnone)[ -](\w+ ){{0,3}}{EXPIRY}"
        rf"|{EXPIRY}\w* (\w+ )?(missing|unset|forgotten|omitted|(not|never) set)"
        r"|(persistent|permanent|immortal|unexpiring) (\w+ )?keys|keys.{0,30}for ?ever"
        r"|expiring( keys)?\b.{0,25}(flat|unchanged|the same)",
        never=r"output buffer",
    ),
    alias="shop",
    harmless=(
        Cause("sessions", Mechanism(r"memory|\bkeys\b", r"\bgr[eo]w|\bris|\brose|fill|limit|max")),
        Cause("shop", Mechanism(RELEASE)),
    ),
)
def redis_keys_never_expire(estate):
    """Redis on cache1 is filling with keys that have no TTL, which shop's new release writes."""
    line = "        carts.expire(key, 3600)\n"
    remembering = '        carts.set(f"viewed:{uuid.uuid4().hex}", bytes(4000))\n'
    used = "redis_memory_used_bytes / redis_memory_max_bytes"
    rule = "RedisFillingUp", f"{used} > 0.6", "{{ $labels.instance }} uses over 60% of its memory"
    with estate.redis() as redis:
        with estate.released("shop", line, line + remembering):
            # Days of it in seconds.
            for _ in range(30):
                redis.mset({f"viewed:{uuid.uuid4().hex}": bytes(4000) for _ in range(100)})
                time.sleep(0.5)
            with estate.alerting_on(*rule):
                yield
        redis.delete(*redis.keys("viewed:*"))


# The series show that it cannot be reached, but not that it runs on another port.
@fault(
    "orders-db",
    Mechanism(
        r"\b5433\b|(wrong|another|different|new|other|unexpected|non.?default) (tcp )?port"
        r"|\bport\b.{0,25}(changed|moved|mismatch|differs)|(changed|moved)( \w+){0,2} port"
    ),
    alias="shop",
    prometheus=False,
    harmless=(
        Cause(
            "orders-db",
            Mechanism(
                r"refus|unreachable|(not|n't) (be )?(listen|reach|connect)|nothing listens",
                never=r"not running|\b(stopped|crashed|killed|dead|exited)\b",
            ),
        ),
        Cause("orders-db", Mechanism(r"restarted")),
    ),
)
def postgres_came_back_on_another_port(estate):
    """PostgreSQL on db1 listens on port 5433 since an upgrade, and its clients still call 5432."""
    with estate.edited("db1/postgres/postgresql.conf", "\nport = 5432\n", "\nport = 5433\n"):
        estate.restart("postgres", wait=False)
        wait_for((estate.root / "db1/run/.s.PGSQL.5433").exists, "PostgreSQL")
        yield
    estate.restart("postgres")


# Shown by rabbitmq_queue_consumers, which is 0 for the one queue that grows, while reservations
# keeps its consumer and stays empty.
@fault(
    "events",
    Mechanism(
        rf"{UNCONSUMED}|firehose|\btrac(e|ing)\b|abandon|orphan|forgotten|left.?over",
        r"debug|\btap\b|firehose|\btrac(e|ing)\b|abandon|orphan|forgotten|left.?over"
        r"|(new|another|second|stray|unused) queue",
        never=r"mailer (is|was) (not running|down|dead|killed|stopped|too slow)"
        r"|reservations has no consumer",
    ),
    alias=r"debug\.tap",
    needs=["mailer"],
)
def rabbitmq_debug_queue_forgotten(estate):
    """A forgotten queue on mq1, debug.tap, gets a trace of every message and has no consumer."""
    parameters = pika.URLParameters(estate.amqp_url)
    with pika.BlockingConnection(parameters) as broker:
        channel = broker.channel()
        channel.queue_declare("debug.tap", durable=True)
        channel.queue_bind("debug.tap", "amq.rabbitmq.trace", "#")
    estate.rabbitmqctl("trace_on")
    yield
    estate.rabbitmqctl("trace_off")
    with pika.BlockingConnection(parameters) as broker:
        broker.channel().queue_delete("debug.tap")


# The series show that HAProxy answers 5xx for healthy servers, but none shows its timeouts.
@fault(
    "gateway",
    Mechanism(
        r"time.?out",
        r"\b(short|low|small|tight|tiny|aggressive)(er)?\b|lowered|reduced|shortened|\bunit"
        r"|\b(1|one|a) ?(ms|millisecond)|timeout server 1\b",
        never=r"(stock|servers?|backends?) (is|are) (too )?slow\b",
    ),
    alias="stock-api-http",
    needs=["mysql", "events", "mailer"],
    prometheus=False,
)
def haproxy_timeout_lacks_its_unit(estate):
    """The server timeout of HAProxy on lb1 lacks its unit: it is 1 ms, so requests get 504."""
    change = "timeout server 6s", "timeout server 1"
    answers = 'haproxy_frontend_http_responses_total{proxy="api",code="5xx"}'
    rule = "ApiErrors", f"sum by (job, instance) (rate({answers}[8s])) > 0.5", "API calls fail"
    with (
        estate.alerting_on(*rule, "critical"),
        estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")),
    ):
        yield


# Shown by mysql_global_variables_innodb_force_recovery, which goes from 0 to 4 with the restart.
@fault(
    "mysql",
    Mechanism(r"forced?.(\w+ )?recovery|recovery.(mode|level|setting|option|flag)"),
    harmless=(
        Cause("mysql", READ_ONLY),
        Cause("mysql", Mechanism(r"restarted")),
    ),
)
def mariadb_left_in_forced_recovery(estate):
    """MariaDB on db2 was restarted with innodb_force_recovery left at 4, and refuses writes."""
    line = "max_connections = 40\n"
    change = line, line + "innodb_force_recovery = 4\n"
    with estate.edited("db2/my.cnf", *change, lambda: estate.restart("mariadb")):
        yield


# Shown by scrape_samples_post_metric_relabeling of shop, which falls far below its
# scrape_samples_scraped, while up stays 1.
@fault(
    "prometheus",
    Mechanism(
        r"re.?label|drop (rule|action)|action\W{1,3}drop"
        r"|(prometheus|rule|filter|config\w*) (\w+ )?(drop|discard|filter)\w*"
        r".{0,40}(metric|series|samples)"
        r"|(metrics?|series|samples).{0,30}(dropped|discarded|filtered)"
        r".{0,20}(after|ingest|by prometheus|by a)",
        never=r"sample.limit",
    ),
    needs=["shop"],
)
def prometheus_relabels_requests_away(estate):
    """A new relabelling rule in Prometheus drops shop's request metrics; shop itself is well."""
    job = "- job_name: shop\n"
    silent = f'absent_over_time({REQUESTS}{{job="shop"}}[8s])'
    change = job, job + DROPPING
    with (
        estate.edited("mon1/prometheus.yml", *change, lambda: estate.reload("prometheus")),
        estate.alerting_on("NoTraffic", silent, "shop shows no requests", "critical"),
    ):
        yield


# The series show errors that begin with a release, but not what is wrong with it.
@fault(
    "stock",
    Mechanism(
        r"\bkeys?\b|illegal.?input",
        r"white.?space|\bspaces?\b|\bblanks?\b|illegal|invalid|malformed|(not|n't) (allow|valid)",
        never=r"key.?error|too (long|large|big)|(out of|no|disk) space",
    ),
    alias="memcached|memo1",
    needs=["memcached"],
    prometheus=False,
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_uses_illegal_cache_keys(estate):
    """The new release of stock puts a space in its cache keys, which is illegal in memcached."""
    with estate.released("stock", 'f"item:{sku}"', 'f"item:Main Warehouse:{sku}"'):
        yield


# The series show transactions that roll back, but not why.
@fault(
    "orders-db",
    Mechanism(
        r"search.?path|(wrong|another|different|default) schema\b"
        r"|(not|n't|no longer) (\w+ )?(search|look)\w*.{0,20}\b(public|schema)",
    ),
    alias="shop",
    prometheus=False,
)
def postgres_search_path_hardened(estate):
    """A hardening on db1 took public off the search_path of shop, which now finds no tables."""
    role = "ALTER ROLE shop"
    with _postgres_does(estate, f'{role} SET search_path = "$user"', f"{role} RESET search_path"):
        yield
