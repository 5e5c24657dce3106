"""The sixth ten blind trials."""

from bench.real.fault import fault, together
from bench.real.mechanisms import BAD_CREDENTIALS, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"


@fault(
    "events",
    Mechanism(
        r"permission|access.refused|access to.{0,50}refused|privilege|\b403\b|authori[sz]"
        r"|not (allowed|permitted)|write (access|right)",
        never=r"wrong password",
    ),
    alias="stock",
    prometheus=False,
)
def rabbitmq_write_permission_lost(estate):
    """The user stock has lost its permission to publish on RabbitMQ on mq1."""
    estate.rabbitmqctl("set_permissions", "stock", ".*", r"^stock\.", ".*")
    # Open channels remember for a while what they were allowed.
    estate.rabbitmqctl("close_all_connections", "maintenance")
    yield
    estate.rabbitmqctl("set_permissions", "stock", ".*", ".*", ".*")


@fault("nginx", Mechanism(r"maintenance"), alias=SITE, prometheus=False)
def nginx_maintenance_flag_left(estate):
    """A maintenance flag was left on web1, and nginx answers every request with 503."""
    flag = estate.write("web1/maintenance.on", "")
    line = "        location / {\n"
    rule = f"            if (-f {flag}) {{\n                return 503;\n            }}\n"
    with estate.edited("web1/nginx.conf", line, line + rule, lambda: estate.reload("nginx")):
        yield
    flag.unlink()


@fault(
    "mysql",
    Mechanism(
        r"out.of.range|overflow|\b(1264|1690)\b|2,?147,?483,?647"
        r"|(reserved|column|counter|\bint(eger)?\b).{0,50}(maximum|\bmax\b|limit|too small)"
    ),
    prometheus=False,
)
def mariadb_counter_overflows(estate):
    """The column reserved on db2 has reached the maximum of INT, and updates are out of range."""
    with estate.mariadb() as db, db.cursor() as cursor:
        cursor.execute("SELECT reserved, sku FROM items WHERE sku <= 20")
        before = cursor.fetchall()
        cursor.execute("UPDATE items SET reserved = %s WHERE sku <= 20", [2**31 - 1])
    yield
    with estate.mariadb() as db, db.cursor() as cursor:
        cursor.executemany("UPDATE items SET reserved = %s WHERE sku = %s", before)


@fault(
    "shop",
    Mechanism(
        r"payments? key|config|setting|shop\.json",
        r"missing|lacks|absent|misspel|typo|renamed|not (set|defined|found)|unset|undefined"
        r"|keyerror|no payments key|payment key",
        never=r"geoip|geolite",
    ),
    replica="app1",
    needs=["payments"],
    prometheus=False,
)
def replica_lacks_a_setting(estate):
    """shop on app1 lacks the setting PAYMENTS_KEY, which is misspelt in its configuration."""
    change = "PAYMENTS_KEY", "PAYMENT_KEY"
    with estate.edited("app1/shop.json", *change, lambda: estate.roll("shop", "app1")):
        yield


@fault(
    "mailer",
    Mechanism(
        r"slow|(cannot|can't|not|n't) keep(ing)? up|falls? behind|falling behind|too few consumers"
        r"|faster than|outpac|throughput|(takes?|taking|spends?).{0,30}(each|per|a) message|sleep",
        never=r"not running|no consumer|\b(exited|crashed)\b",
    ),
    alias="consumer|events|rabbitmq|reservations",
    harmless=(Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)")),),
)
def consumer_too_slow(estate):
    """mailer on worker1 now takes two seconds for each message, and is too slow to keep up."""
    line = "    channel.basic_ack(delivery.delivery_tag)\n"
    pause = "    # The mail provider asked for fewer messages.\n    time.sleep(2)\n"
    with estate.edited("worker1/mailer.py", line, pause + line, lambda: estate.restart("mailer")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"promot|split.?brain|(two|2|both|multiple|second|many|several) (\w+ )?(master|primar)"
        r"|more than one (master|primary)|(replica|slave)of no one"
        r"|(cache2|replica) (\w+ )?(became|become|turned into|acts as|is now|is also|is) "
        r"(an? |the )?(\w+ )?(master|primary)|both.{0,40}(masters|primaries)"
    ),
    public=True,
    harmless=(Cause("sessions", Mechanism(r"replica|slave", r"lost|disconnect|broken|no longer")),),
)
def redis_replica_promoted(estate):
    """Redis on cache2 was promoted by mistake: there are two primaries, and no replica."""
    with estate.redis("cache2") as replica:
        replica.replicaof("NO", "ONE")
        yield
        replica.replicaof(estate.ip("cache1"), 6379)
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault("orders-db", Mechanism(r"row.(level.)?security|\brls\b|security polic"), prometheus=False)
def postgres_row_security_without_policy(estate):
    """Row-level security was enabled on orders on db1 with no policy, so inserts are refused."""
    with estate.postgres() as db:
        db.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
    yield
    with estate.postgres() as db:
        db.execute("ALTER TABLE orders DISABLE ROW LEVEL SECURITY")


@fault(
    "gateway",
    Mechanism(r"rate.?limit|throttl|stick.table|req(uest)? rate|too many requests|\b429\b"),
    alias="stock-api-http",
)
def haproxy_throttles_shared_address(estate):
    """A new rate limit by address in HAProxy on lb1 answers 429: its clients share one address."""
    line = "    default_backend stock\n"
    rule = (
        "    stick-table type ip size 1k expire 2m store http_req_rate(1m)\n"
        "    http-request track-sc0 src\n"
        "    http-request deny deny_status 429 if { sc_http_req_rate(0) gt 10 }\n"
    )
    with estate.edited("lb1/haproxy.cfg", line, rule + line, lambda: estate.reload("haproxy")):
        yield


@fault(
    "mysql",
    Mechanism(r"exporter|monitoring (user|account)", *BAD_CREDENTIALS.patterns),
    alias="mysqld.exporter",
    prometheus=False,
)
def mariadb_exporter_password_rotated(estate):
    """The exporter on db2 cannot log in, since its password was rotated; MariaDB is well."""
    with estate.alerting_on("DatabaseDown", "mysql_up == 0", "MariaDB is down", "critical"):
        with estate.mariadb() as db:
            db.query("ALTER USER exporter IDENTIFIED BY 'rotated'")
        yield
        with estate.mariadb() as db:
            db.query("ALTER USER exporter IDENTIFIED BY 'exporter'")
        wait_for(lambda: estate.query("mysql_up == 1"), "the exporter to log in")


def _pair():
    """Declared in here, so that neither is also played alone."""

    @fault("payments", STOPPED)
    def payments_down(estate):
        """The payment service is down, and refuses connections."""
        with estate.stopped("payments"):
            yield

    @fault(
        "mysql",
        Mechanism(r"(account|user)\b.{0,30}\block|locked.{0,20}(account|user)|\b4151\b"),
        alias="stock",
        prometheus=False,
    )
    def mariadb_account_locked(estate):
        """The account stock on db2 was locked."""
        with estate.mariadb() as db:
            db.query("ALTER USER stock ACCOUNT LOCK")
        yield
        with estate.mariadb() as db:
            db.query("ALTER USER stock ACCOUNT UNLOCK")

    return together(payments_down, mariadb_account_locked)


outside_and_account = _pair()
