"""The eighth ten blind trials."""

from contextlib import closing, suppress

from bench.real.fault import fault
from bench.real.mechanisms import (
    BAD_CREDENTIALS,
    LOCKED,
    OUT_OF_CONNECTIONS,
    RELEASE,
    SLOW,
    STOPPED,
)
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

SITE = r"storefront|shop\.example\.com"

BUNDLES = """\
    with psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2) as db:
        for gift in (199, 200) if customer % 2 else (200, 199):
            db.execute("UPDATE products SET sold = sold + 1 WHERE id = %s", [gift])
            time.sleep(0.4)
"""

CONFIRMING = """\
    logging.info("Confirmed a reservation to customer %s", json.loads(body)["customer"])
    channel.basic_ack(delivery.delivery_tag)
"""

REQUEUEING = """\
    try:
        time.sleep(0.05)
        open("templates/confirmation.txt").close()
    except OSError as error:
        logging.warning("Could not confirm a reservation: %s", error)
        channel.basic_nack(delivery.delivery_tag, requeue=True)
        return
"""


@fault(
    "mysql",
    Mechanism(
        r"\bindex|unindexed|primary key|(full|table|sequential).{0,12}scan"
        r"|(scan|read)\w*.{0,25}(whole|entire|every row|all rows|million)"
    ),
    harmless=(Cause("mysql", LOCKED), Cause("mysql", SLOW), Cause("mysql", OUT_OF_CONNECTIONS)),
)
def mariadb_table_reloaded_without_index(estate):
    """The table items on db2 was reloaded without its index, so every query scans all of it."""
    with estate.mariadb() as db:
        db.query("SET lock_wait_timeout = 120")
        db.query("CREATE TABLE items_new (sku INT, on_hand INT, reserved INT DEFAULT 0)")
        db.query("INSERT INTO items_new (sku, on_hand) SELECT seq, 1000 FROM seq_1_to_2000000")
        db.query("RENAME TABLE items TO items_old, items_new TO items")
        yield
        db.query("RENAME TABLE items TO items_new, items_old TO items")
        db.query("DROP TABLE items_new")


@fault(
    "shop",
    Mechanism(
        r"\bun?mount|(not|no longer|n't) mounted|detached"
        r"|(mount|disk|volume|file.?system).{0,40}(missing|gone|lost|vanish|disappear|absent)"
        r"|(missing|lost).{0,20}(mount|disk|volume|file.?system)"
    ),
    replica="app1",
    needs=["disks"],
    harmless=(Cause("shop", Mechanism(r"receipts|folder|director", r"missing|no such|not exist")),),
)
def disk_not_mounted(estate):
    """The data disk of app1 is no longer mounted, so shop cannot write receipts."""
    disk = estate.disk("app1/data")

    def unmounted():
        # It is refused while a receipt is being written.
        with suppress(RuntimeError):
            estate.run("umount", disk)
            return True

    wait_for(unmounted, "the disk to be unmounted", 10)
    yield
    estate.run("mount", "-o", "loop", estate.root / "app1/disk.img", disk)


@fault(
    "nginx",
    Mechanism(
        r"\bkey\b",
        r"mismatch|(not|n't|no longer) (match|belong|fit|correspond)|wrong (private )?key"
        r"|(another|different|old|other) (private key|key|certificate)",
    ),
    alias=SITE,
    prometheus=False,
    harmless=(Cause("nginx", STOPPED),),
)
def certificate_renewed_without_its_key(estate):
    """nginx on web1 cannot start: its renewed certificate does not match the private key."""
    end = "-----END CERTIFICATE-----\n"
    old = (estate.root / "web1/shop.pem").read_text().partition(end)[0]
    new = estate.authority.issue("shop.example.com", estate.ip("web1")).partition(end)[0]
    with estate.edited("web1/shop.pem", old, new, lambda: estate.restart("nginx", wait=False)):
        yield
    estate.start("nginx")


@fault(
    "mailer",
    Mechanism(
        r"re.?queue|re.?deliver|\bnack|negative\w* ack|reject|template"
        r"|(puts?|sends?|returns?|hands?).{0,30}back|same messages?|retry loop",
        never=r"not running|no consumer",
    ),
    alias="consumer|events|rabbitmq|reservations",
    harmless=(Cause("events", Mechanism(r"backlog|pil(e|es|ing) up|messages.*(wait|grow)")),),
)
def consumer_requeues_for_ever(estate):
    """mailer on worker1 lacks a template and requeues every message, in a redelivery loop."""
    change = CONFIRMING, REQUEUEING + CONFIRMING
    with estate.edited("worker1/mailer.py", *change, lambda: estate.restart("mailer")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"rename.command|unknown command"
        r"|(hgetall|command).{0,40}(disabled|renamed|removed|unknown|not (known|recogni|avail))"
        r"|(disabl|renam|remov)\w*.{0,30}(hgetall|command)"
    ),
    prometheus=False,
)
def redis_command_disabled(estate):
    """A hardening of Redis on cache1 disabled the command HGETALL, which checkout needs."""
    line = "maxmemory 20mb\n"
    change = line, line + 'rename-command HGETALL ""\n'
    with estate.edited("cache1/redis.conf", *change, lambda: estate.restart("redis-cache1")):
        yield
    with estate.redis("cache2") as replica:
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault(
    "gateway",
    Mechanism(
        r"rate.?limit|throttl|(session|connection|accept).rate|limit.{0,30}\brate"
        r"|(sessions?|connections?) (per|a|each) second"
    ),
    alias="stock-api-http",
)
def haproxy_session_rate_limit(estate):
    """A rate limit lets HAProxy on lb1 accept one session a second, and clients time out."""
    line = "    maxconn 100\n"
    change = line, line + "    rate-limit sessions 1\n"
    with estate.edited("lb1/haproxy.cfg", *change, lambda: estate.reload("haproxy")):
        yield


@fault(
    "shop",
    Mechanism(r"dead.?lock|(opposite|different|inconsistent|reverse) order|lock order"),
    alias="orders-db|postgres(ql)?|db1",
    needs=["orders-db"],
    harmless=(Cause("orders-db", LOCKED), Cause("shop", Mechanism(RELEASE))),
)
def release_deadlocks_in_postgres(estate):
    """The new release of shop updates rows in opposite orders, and deadlocks in PostgreSQL."""
    line = "    save_receipt(customer, order)\n"
    with estate.released("shop", line, BUNDLES + line):
        yield


@fault("memcached", BAD_CREDENTIALS, prometheus=False)
def memcached_demands_authentication(estate):
    """memcached on memo1 now requires authentication, and stock has no credentials for it."""

    def restart_with_new_options():
        estate.stop("memcached")
        estate.supervisor.reloadConfig()
        estate.supervisor.removeProcessGroup("memcached")
        estate.supervisor.addProcessGroup("memcached")
        estate.start("memcached")

    users = estate.write("memo1/users", "cache:s3cret-memo\n")
    change = "-t 1 -v", f"-t 1 -v -Y {users}"
    with estate.edited("supervisord.conf", *change, restart_with_new_options):
        yield
    users.unlink()


@fault(
    "prometheus",
    Mechanism(r"black.?box|exporter|prober|9115", STOPPED.patterns[0]),
    alias="blackbox(.exporter)?",
)
def blackbox_exporter_killed(estate):
    """The blackbox exporter on mon1 was killed, so no probe runs; what it probes is well."""
    with estate.killed("blackbox-exporter-mon1"):
        yield


@fault(
    "orders-db",
    Mechanism(r"shut(s|ting)?.?down|\bstopping\b|sigterm", never=r"\b(crashed|sigkill)\b"),
    prometheus=False,
)
def postgres_stuck_shutting_down(estate):
    """PostgreSQL on db1 is stuck in a smart shutdown behind an open session, and admits nobody."""
    with closing(estate.postgres("reports")):
        estate.supervisor.signalProcess("postgres", "TERM")
        yield
        estate.restart("postgres")
