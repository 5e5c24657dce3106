"""Redis, PostgreSQL, MariaDB, memcached and RabbitMQ."""

import json
from contextlib import suppress

import psycopg

from aiops.local.ports import LOOPBACK, free_ports
from bench.real.site import UNPRIVILEGED, wait_for

READER = "aiops_read", "r3ad-only"
WRITER = "aiops_write", "wr1te-rarely"

POSTGRES = """
listen_addresses = '{ip}'
port = 5432
unix_socket_directories = '{home}/run'
max_connections = 40
shared_buffers = 16MB
dynamic_shared_memory_type = mmap
max_wal_size = 64MB
fsync = off
password_encryption = md5
log_line_prefix = '%m [%p] %q%u@%d '
log_lock_waits = on
"""

POSTGRES_ROLES = [
    "CREATE USER shop PASSWORD 'tr0ub4dor'",
    "ALTER ROLE shop SET statement_timeout = '3s'",
    "CREATE USER reports PASSWORD 'reports' IN ROLE pg_read_all_data, pg_write_all_data",
    "CREATE USER exporter PASSWORD 'exporter' IN ROLE pg_monitor",
    "CREATE USER {} PASSWORD '{}' IN ROLE pg_read_all_stats".format(*READER),
    "CREATE USER {} PASSWORD '{}' IN ROLE pg_read_all_stats, pg_signal_backend".format(*WRITER),
    "CREATE DATABASE shop",
]

POSTGRES_TABLES = """
CREATE TABLE products (id serial PRIMARY KEY, name text, price int, sold int DEFAULT 0);
CREATE TABLE orders (
    id serial PRIMARY KEY, customer int, product int, details text, at timestamptz DEFAULT now()
) TABLESPACE orders;
INSERT INTO products (name, price) SELECT 'Product ' || n, 499 FROM generate_series(1, 200) n;
GRANT ALL ON ALL TABLES IN SCHEMA public TO shop;
GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO shop;
"""

MARIADB = """\
[mysqld]
datadir = {home}/mysql
socket = {home}/run/mysqld.sock
pid-file = {home}/run/mysqld.pid
tmpdir = {home}/run
bind-address = {ip}
port = 3306
skip-name-resolve
max_connections = 40
innodb_buffer_pool_size = 16M
innodb_log_file_size = 8M
innodb_flush_log_at_trx_commit = 0
innodb_lock_wait_timeout = 2
lock_wait_timeout = 3
"""

MARIADB_SEED = """\
CREATE DATABASE IF NOT EXISTS stock;
CREATE TABLE IF NOT EXISTS stock.items (sku INT PRIMARY KEY, on_hand INT, reserved INT DEFAULT 0);
USE stock;
INSERT IGNORE INTO items (sku, on_hand) SELECT seq, 1000 FROM seq_1_to_200;
GRANT ALL ON *.* TO admin IDENTIFIED BY 'admin' WITH GRANT OPTION;
GRANT ALL ON stock.* TO stock IDENTIFIED BY 'c0rrect-horse';
GRANT ALL ON stock.* TO reports IDENTIFIED BY 'reports';
GRANT PROCESS, SLAVE MONITOR, SELECT ON *.* TO exporter IDENTIFIED BY 'exporter';
GRANT PROCESS, SLAVE MONITOR ON *.* TO {} IDENTIFIED BY '{}';
GRANT PROCESS, CONNECTION ADMIN ON *.* TO {} IDENTIFIED BY '{}';
""".format(*READER, *WRITER)

RABBITMQ = """\
listeners.tcp.1 = {amqp}
prometheus.tcp.ip = {ip}
prometheus.tcp.port = 15692
prometheus.return_per_object_metrics = true
distribution.listener.interface = 127.0.0.1
collect_statistics_interval = 2000
vm_memory_high_watermark.absolute = 512MB
load_definitions = {home}/definitions.json
log.console = true
log.console.use_colors = off
log.file = false
"""


def redis(estate):
    for host in "cache1", "cache2":
        data = estate.folder(f"{host}/redis", UNPRIVILEGED)
        text = f"bind {estate.ip(host)}\nport 6379\ndir {data}\nsave 3600 1\nmaxmemory 20mb\n"
        text += "repl-diskless-sync-delay 0\nshutdown-timeout 0\n"
        if host == "cache2":
            text += f"replicaof {estate.ip('cache1')} 6379\n"
        config = estate.write(f"{host}/redis.conf", text)
        name = f"redis-{host}"
        estate.program(name, host, ["redis-server", config], port=6379, user=UNPRIVILEGED)
        scraped = f"-redis.addr=redis://{estate.at(host, 6379)}"
        estate.exporter("redis", "sessions", host, 9121, scraped, "-connection-timeout=1s")
        estate.registry.process("sessions", name, files=[config])
        ceilings = {"maxmemory_ceiling": "64MiB", "maxclients_ceiling": 10_000}
        estate.registry.database("sessions", "redis", host, 6379, **ceilings)


def postgres(estate):
    home, data = estate.folder("db1"), estate.folder("db1/postgres", UNPRIVILEGED)
    estate.folder("db1/run", UNPRIVILEGED)
    tablespace = estate.folder("db1/data/orders", UNPRIVILEGED)
    estate.run("initdb", "--no-sync", "--username=postgres", "-A", "trust", data, user=UNPRIVILEGED)
    with (data / "postgresql.conf").open("a") as config:
        config.write(POSTGRES.format(ip=estate.ip("db1"), home=home))
    (data / "pg_hba.conf").write_text("local all all trust\nhost all all 127.0.0.0/8 md5\n")
    argv = ["postgres", "-D", data]
    estate.program("postgres", "db1", argv, port=5432, user=UNPRIVILEGED, stop="INT")
    source = f"postgresql://exporter:exporter@{estate.at('db1', 5432)}/shop?sslmode=disable"
    estate.exporter("postgres", "orders-db", "db1", 9187, env={"DATA_SOURCE_NAME": source})
    estate.registry.process("orders-db", "postgres", files=[data / "*.conf"])
    estate.registry.folder("orders-db", "db1", tablespace.parent)
    estate.registry.database("orders-db", "postgresql", "db1", 5432, READER, WRITER)

    def connect():
        with suppress(psycopg.OperationalError):
            return estate.postgres(database="postgres")

    def seed():
        with wait_for(connect, "PostgreSQL") as db:
            for statement in *POSTGRES_ROLES, f"CREATE TABLESPACE orders LOCATION '{tablespace}'":
                db.execute(statement)
        with estate.postgres() as db:
            db.execute(POSTGRES_TABLES)

    return seed


def mariadb(estate):
    home = estate.folder("db2")
    for folder in "mysql", "run":
        estate.folder(f"db2/{folder}", UNPRIVILEGED)
    config = estate.write("db2/my.cnf", MARIADB.format(home=home, ip=estate.ip("db2")))
    seed = estate.write("db2/seed.sql", "FLUSH PRIVILEGES;\n" + MARIADB_SEED)
    defaults = f"--defaults-file={config}"
    options = ["--skip-test-db", "--skip-name-resolve", f"--extra-file={seed}"]
    estate.run("mariadb-install-db", defaults, *options, user=UNPRIVILEGED)
    estate.program("mariadb", "db2", ["mariadbd", defaults], port=3306, user=UNPRIVILEGED)
    source = f"exporter:exporter@tcp({estate.at('db2', 3306)})/"
    estate.exporter("mysqld", "mysql", "db2", 9104, env={"DATA_SOURCE_NAME": source})
    estate.registry.process("mysql", "mariadb", files=[config])
    estate.registry.database("mysql", "mysql", "db2", 3306, READER, WRITER)


def memcached(estate):
    """Neither Debian nor conda-forge has its exporter, so only a TCP probe watches it."""
    listen = ["-l", estate.ip("memo1"), "-p", 11211, "-U", 0]
    argv = ["memcached", *listen, "-m", 8, "-c", 64, "-t", 1, "-v"]
    estate.program("memcached", "memo1", argv, port=11211, user=UNPRIVILEGED)
    estate.probe("tcp", estate.at("memo1", 11211))
    estate.registry.process("memcached", "memcached")
    estate.registry.database("memcached", "memcached", "memo1", 11211)


def rabbitmq(estate):
    home, data = estate.folder("mq1"), estate.folder("mq1/rabbitmq", UNPRIVILEGED)
    text = RABBITMQ.format(amqp=estate.at("mq1", 5672), ip=estate.ip("mq1"), home=home)
    everything = dict.fromkeys(["configure", "write", "read"], ".*")
    queue = {"name": "reservations", "durable": True, "auto_delete": False, "arguments": {}}
    definitions = {
        "vhosts": [{"name": "/"}],
        "users": [{"name": "stock", "password": "battery-st4ple", "tags": ""}],
        "permissions": [{"user": "stock", "vhost": "/", **everything}],
        "queues": [{"vhost": "/", **queue}],
    }
    estate.write("mq1/definitions.json", json.dumps(definitions))
    epmd, distribution = free_ports(2)
    estate.erlang = {
        "HOME": str(data),
        "ERL_EPMD_ADDRESS": LOOPBACK,
        "ERL_EPMD_PORT": str(epmd),
        # Names come from /etc/hosts alone.
        "ERL_INETRC": str(estate.write("mq1/inetrc", "{lookup, [file]}.\n")),
        "RABBITMQ_NODENAME": "rabbit@localhost",
        "RABBITMQ_DIST_PORT": str(distribution),
        "RABBITMQ_CONF_ENV_FILE": str(estate.write("mq1/rabbitmq-env.conf", "")),
        "RABBITMQ_CONFIG_FILE": str(estate.write("mq1/rabbitmq.conf", text)),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(estate.write("mq1/plugins", "[rabbitmq_prometheus].")),
        "RABBITMQ_MNESIA_BASE": str(data),
        "RABBITMQ_LOG_BASE": str(data),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none",
        "RABBITMQ_CTL_ERL_ARGS": "+S 1:1 +sbwt none -kernel inet_dist_use_interface {127,0,0,1}",
    }
    # Left to itself, Erlang would start this as a daemon that outlives the estate.
    argv = ["epmd", "-address", LOOPBACK, "-port", epmd]
    estate.program("epmd", "mq1", argv, user=UNPRIVILEGED)
    argv = ["rabbitmq-server"]
    estate.program("rabbitmq", "mq1", argv, port=5672, user=UNPRIVILEGED, env=estate.erlang)
    estate.scrape("events", "mq1", 15692)
    estate.registry.process("events", "rabbitmq")
