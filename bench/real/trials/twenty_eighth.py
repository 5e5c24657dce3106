"""The twenty-eighth ten blind trials."""

from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _wait_for_replica
from bench.real.faults.databases import _postgres_does
from bench.real.faults.proxies import CERTIFICATE, HAPROXY, NGINX, SITE
from bench.real.faults.queues import BACKLOG, NO_CONSUMER
from bench.real.mechanisms import BAD_CREDENTIALS, FROZEN, RELEASE, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for


def _fails_to_restart(estate, program):
    estate.restart(program, wait=False)
    wait_for(lambda: estate.state(program) in ("FATAL", "EXITED"), f"{program} to give up")


# The series show that shop fails beside a database that is up, but not what it is refused.
@fault(
    "orders-db",
    Mechanism(r"privilege|permission|grant|revok", never=r"not running|too many|wrong password"),
    alias="shop",
    prometheus=False,
)
def postgres_connect_privilege_revoked(estate):
    """A hardening script on db1 revoked the CONNECT privilege on the database that shop needs."""
    harden = "REVOKE CONNECT ON DATABASE shop FROM {0}; GRANT CONNECT ON DATABASE shop TO {1}"
    watchers = "exporter, aiops_read, aiops_write"
    with _postgres_does(
        estate, harden.format("PUBLIC", watchers), harden.format(watchers, "PUBLIC")
    ):
        yield


# The series show that it is down, but not why it will not start.
@fault(
    "mysql",
    Mechanism(r"config|my\.cnf|unknown (variable|option|setting)|binlog.transaction.compression"),
    prometheus=False,
    harmless=(Cause("mysql", STOPPED),),
)
def mariadb_given_an_option_of_mysql(estate):
    """MariaDB on db2 cannot start: my.cnf has an unknown variable, which only MySQL knows."""
    line = "skip-name-resolve\n"
    with estate.edited("db2/my.cnf", line, f"{line}binlog_transaction_compression = ON\n"):
        _fails_to_restart(estate, "mariadb")
        yield
    estate.start("mariadb")


# The series show that it cannot be reached, but not that it listens elsewhere.
@fault(
    "sessions",
    Mechanism(
        r"\b6380\b|(wrong|another|different|other|changed|new) (\w+ )?port"
        r"|\bport\b.{0,40}(changed|moved|instead)"
    ),
    replica="cache1",
    prometheus=False,
    harmless=(
        *REPLICA_CUT_OFF,
        Cause("sessions", Mechanism(r"refus|not listen|unreachable", never="not running|crashed")),
    ),
)
def redis_takes_a_second_instances_port(estate):
    """A configuration change has Redis on cache1 listen on port 6380, while clients use 6379."""
    with estate.edited("cache1/redis.conf", "port 6379", "port 6380"):
        estate.restart("redis-cache1", wait=False)
        yield
    estate.restart("redis-cache1")
    _wait_for_replica(estate)


# The series show that it is down, but not why it will not start.
@fault(
    "gateway",
    Mechanism(rf"{CERTIFICATE}|\.pem|config|haproxy\.cfg", never=r"expired|health.?check"),
    alias="stock-api",
    prometheus=False,
    harmless=(Cause("gateway", STOPPED, alias="stock-api"),),
)
def haproxy_lacks_its_new_certificate(estate):
    """HAProxy on lb1 cannot start: its configuration names a certificate file that is missing."""
    line = "    default_backend stock\n"
    bind = f"    bind {estate.ip('lb1')}:8443 ssl crt {estate.root}/lb1/stock-api.pem\n"
    with estate.edited(HAPROXY, line, bind + line):
        _fails_to_restart(estate, "haproxy")
        yield
    estate.start("haproxy")


# The series show a probe that gets 403, but not the rule behind it.
@fault(
    "nginx",
    Mechanism(
        r"\bden(y|ies|ied)\b|allow.?list|white.?list|access (rule|list|control)|\bacl\b"
        r"|(\b403\b|forbid).*(config|rule)|(config|rule).*(\b403\b|forbid)",
        never=r"not running|rate.?limit",
    ),
    alias=SITE,
    prometheus=False,
)
def nginx_admits_only_the_office(estate):
    """An allow list meant for the admin pages covers all of nginx on web1: visitors get 403."""
    line = "        server_name shop.example.com;\n"
    rules = "        allow 10.40.0.0/16;\n        deny all;\n"
    with estate.edited(NGINX, line, line + rules, lambda: estate.reload("nginx")):
        yield


# Shown by rabbitmq_auth_attempts_failed_total, which rises as the connections go.
@fault(
    "events",
    Mechanism(
        rf"{BAD_CREDENTIALS.patterns[0]}|(user|account).{{0,40}}(delet|remov|not exist|missing)",
        never=r"not running|alarm",
    ),
    alias="stock",
    needs=["mailer"],
    harmless=(Cause("events", NO_CONSUMER), Cause("mailer", BAD_CREDENTIALS)),
)
def rabbitmq_user_deleted_in_a_cleanup(estate):
    """The user of stock and mailer was deleted from RabbitMQ on mq1, which refuses their logins."""
    estate.rabbitmqctl("delete_user", "stock")
    yield
    estate.rabbitmqctl("add_user", "stock", "battery-st4ple")
    estate.rabbitmqctl("set_permissions", "stock", ".*", ".*", ".*")


# Shown by its probe, which fails at once as stock's lookups do.
@fault("memcached", STOPPED)
def memcached_not_started_after_patching(estate):
    """memcached on memo1 was shut down for patching and is not running."""
    with estate.stopped("memcached"):
        yield


# Shown by probe_duration_seconds of pay1, which lasts until its timeout, as checkouts do.
@fault("payments", FROZEN)
def payments_hangs(estate):
    """The payment service on pay1 hangs: it takes connections, and charges time out."""
    with estate.frozen("payments"):
        yield


# Shown by app_info of api1, which changes as its reservations begin to fail.
@fault(
    "stock",
    Mechanism(rf"{RELEASE}|type.?error|serializ", never=r"not running|leak"),
    replica="api1",
    needs=["events", "gateway"],
)
def canary_cannot_serialize_its_event(estate):
    """The new release of stock on api1 puts a date into its JSON event, and reservations fail."""
    line = "    publish(wanted)\n"
    added = '    import datetime\n\n    wanted["day"] = datetime.date.today()\n'
    with estate.released("stock", line, added + line, hosts=["api1"]):
        yield


# The series show a queue without a consumer, but not why it has none.
@fault(
    "mailer",
    Mechanism(
        r"key.?error|broker.url|environment|variable|deploy|release|(code|script).{0,30}chang"
        r"|(crash|exit|fail|die)\w* (at|on|during|to) (start|boot)|cannot start"
    ),
    prometheus=False,
    harmless=(
        Cause("mailer", STOPPED),
        Cause("mailer", NO_CONSUMER),
        Cause("events", NO_CONSUMER),
        Cause("events", BACKLOG),
    ),
)
def consumer_reads_a_renamed_variable(estate):
    """mailer on worker1 crashes at start: its new code reads BROKER_URL, which is not set."""
    with estate.edited("worker1/mailer.py", '"AMQP_URL"', '"BROKER_URL"'):
        _fails_to_restart(estate, "mailer")
        yield
    estate.start("mailer")
