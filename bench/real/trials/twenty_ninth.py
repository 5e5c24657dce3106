"""The twenty-ninth ten blind trials."""

import shutil
import time
from contextlib import suppress

import pymysql

from bench.real.fault import fault
from bench.real.faults.caches import REPLICA_CUT_OFF, _wait_for_replica
from bench.real.faults.databases import _postgres_does
from bench.real.faults.proxies import HAPROXY, NGINX, SITE
from bench.real.mechanisms import DISK_FULL, FROZEN, RELEASE
from bench.real.scoring import Cause, Mechanism


# The series show rollbacks, but not what the orders violate.
@fault(
    "orders-db",
    Mechanism(r"unique|duplicate|constraint", never=r"sequence|foreign key|not running"),
    alias="shop",
    prometheus=False,
)
def postgres_unique_index_too_broad(estate):
    """A new unique index on db1 allows one order for each product; the rest fail as duplicates."""
    with estate.postgres() as db:
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM orders").fetchone()
    # Partial, or the old orders would keep it from being built.
    create = f"CREATE UNIQUE INDEX orders_no_double_submit ON orders (product) WHERE id > {last}"
    with _postgres_does(estate, create, "DROP INDEX orders_no_double_submit"):
        yield


# The series show failing reservations, but not the table that has no room.
@fault(
    "mysql",
    Mechanism(
        r"table.{0,50}\bfull\b|\bfull\b.{0,30}table|max.heap|\b1114\b|item.changes",
        never=r"not running|disk is full|table scan",
    ),
    alias="stock",
    prometheus=False,
)
def mariadb_memory_table_full(estate):
    """A MEMORY table on db2 that records each change of items is full, so updates fail."""
    record = "INSERT INTO item_changes VALUES ({}, 'reserved')"
    with estate.mariadb() as db:
        db.query("SET SESSION max_heap_table_size = 65536")
        db.query("CREATE TABLE item_changes (sku INT, what CHAR(200)) ENGINE = MEMORY")
        with suppress(pymysql.OperationalError):
            for sku in range(5000):
                db.query(record.format(sku))
        trigger = "CREATE TRIGGER record_change AFTER UPDATE ON items FOR EACH ROW"
        db.query(f"{trigger} {record.format('NEW.sku')}")
    yield
    with estate.mariadb() as db:
        db.query("DROP TRIGGER record_change")
        db.query("DROP TABLE item_changes")


# Shown by redis_up of cache2, whose scrapes last until a timeout where a refusal would be instant.
@fault("sessions", FROZEN, replica="cache2", public=True, harmless=REPLICA_CUT_OFF)
def redis_replica_hangs(estate):
    """The Redis replica on cache2 is frozen by a signal and answers nobody; its primary serves."""
    with estate.frozen("redis-cache2"):
        yield
    _wait_for_replica(estate)


# The series show that one replica's checkouts fail, but not how it calls payments.
@fault(
    "shop",
    Mechanism(
        r"https|\btls\b|\bssl|payments.url|scheme|shop\.json|config|setting", never="expired"
    ),
    replica="app1",
    needs=["payments", "nginx"],
    prometheus=False,
)
def replica_calls_payments_with_https(estate):
    """shop on app1 is set to use HTTPS to the plain port of payments, so its charges fail."""
    address = estate.at("pay1", 8090)
    change = f"http://{address}", f"https://{address}"
    with estate.edited("app1/shop.json", *change, lambda: estate.roll("shop", "app1")):
        yield


# The series show one failing replica and refused logins, but not the setting behind them.
@fault(
    "stock",
    Mechanism(
        r"password|credential|authenticat|access.denied|\b1045\b|stock\.json|placeholder",
        never=r"not running|too many",
    ),
    replica="api2",
    needs=["mysql", "gateway"],
    prometheus=False,
    harmless=(Cause("mysql", Mechanism(r"denied|(refus|reject|fail)\w* .{0,30}log.?in")),),
)
def replica_has_an_unrendered_secret(estate):
    """stock on api2 has a template's placeholder for its MariaDB password, and is denied access."""
    change = "c0rrect-horse", "{{ vault_stock_password }}"
    with estate.edited("api2/stock.json", *change, lambda: estate.roll("stock", "api2")):
        yield


# The series show that nothing is published, but not the limit.
@fault(
    "events",
    Mechanism(r"message.size|size (limit|of)|max.size|too (large|big)|larger than", never="alarm"),
    alias="stock",
    needs=["mailer"],
    prometheus=False,
)
def rabbitmq_message_size_lacks_its_unit(estate):
    """The maximum message size of RabbitMQ on mq1 is 16 bytes, not 16 MiB; it refuses them all."""

    def limit(size):
        estate.rabbitmqctl("eval", f"application:set_env(rabbit, max_message_size, {size}).")
        # A channel reads the limit when it opens.
        estate.rabbitmqctl("close_all_connections", "configuration changed")

    limit(16)
    yield
    limit(128 * 2**20)


# Shown by node_filesystem_avail_bytes of db1, which falls in steps to nothing.
@fault("orders-db", DISK_FULL, needs=["disks"])
def base_backup_lands_on_the_data_disk(estate):
    """A base backup that was written to the data disk of db1 has filled it."""
    folder = estate.folder("db1/data/basebackup")
    for name, share in ("base.tar", 0.9), ("16390.tar", 0.94), ("pg_wal.tar", 1.0):
        # `fill` dates its file last week, but this backup has just run.
        estate.fill(f"db1/data/basebackup/{name}", share).touch()
        time.sleep(2)
    yield
    shutil.rmtree(folder)


# The series show 404s, but not who adds the prefix.
@fault(
    "nginx",
    Mechanism(r"prefix|proxy.pass|rewrit|/v2|wrong (path|ur[il])|config", never="not running"),
    alias=SITE,
    prometheus=False,
)
def nginx_prefixes_every_path(estate):
    """A change to proxy_pass has nginx on web1 put /v2 before each path, and shop answers 404."""
    change = "proxy_pass http://shop;", "proxy_pass http://shop/v2/;"
    with estate.edited(NGINX, *change, lambda: estate.reload("nginx")):
        yield


# The series show denied requests, but not the rule that holds them.
@fault(
    "gateway",
    Mechanism(r"tarpit|\bacl\b|\brule|\bden(y|ies|ied)\b|config", never=r"not running|maxconn"),
    alias="stock-api",
    prometheus=False,
)
def haproxy_tarpits_ordinary_clients(estate):
    """A rule against bots has HAProxy on lb1 tarpit ordinary clients too, who then get 500."""
    line = "    default_backend stock\n"
    rule = "    timeout tarpit 3s\n"
    rule += "    http-request tarpit unless { req.hdr(user-agent) -m sub Mozilla }\n"
    with estate.edited(HAPROXY, line, rule + line, lambda: estate.reload("haproxy")):
        yield


# Shown by process_resident_memory_bytes of both replicas, which climbs after app_info changes.
@fault(
    "stock",
    Mechanism(r"memory|\brss\b", r"leak|grow|grew|climb|ris(e|ing)|rose|increas|unbounded"),
    needs=["gateway"],
    harmless=(Cause("stock", Mechanism(RELEASE)),),
)
def release_keeps_every_label(estate):
    """The new release of stock keeps each label that it renders in memory, which grows."""
    line = "    publish(wanted)\n"
    added = (
        '    labels = app.extensions.setdefault("labels", [])\n'
        # Capped, to spare the real machine.
        "    if len(labels) < 24:\n"
        '        labels.append(b"\\xff" * 12_000_000)\n'
    )
    with estate.released("stock", line, line + added):
        yield
