"""The third ten blind trials."""

import pickle

import pika
from pymemcache.client.base import Client

from bench.real.fault import fault
from bench.real.mechanisms import RELEASE
from bench.real.scoring import Cause, Mechanism

SITE = r"storefront|shop\.example\.com"


@fault(
    "mysql",
    Mechanism(
        r"\btable\b|\b1146\b",
        r"missing|not exist|n't exist|renamed|dropped|no such|not found|\bgone\b|\b1146\b|absent",
    ),
    alias="stock",
    prometheus=False,
)
def mariadb_table_swap_half_done(estate):
    """The table items on db2 is missing: a schema change renamed it and went no further."""
    with estate.mariadb() as db:
        db.query("RENAME TABLE items TO _items_old")
    yield
    with estate.mariadb() as db:
        db.query("RENAME TABLE _items_old TO items")


@fault("nginx", Mechanism(r"redirect|\b301\b"), alias=SITE)
def nginx_redirect_loop(estate):
    """nginx on web1 redirects every request to itself, in a loop."""
    line = "        location / {\n"
    rule = (
        '            if ($http_x_forwarded_proto != "https") {\n'
        f"                return 301 https://{estate.at('web1', 8443)}$request_uri;\n"
        "            }\n"
    )
    with estate.edited("web1/nginx.conf", line, line + rule, lambda: estate.reload("nginx")):
        yield


@fault(
    "sessions",
    Mechanism(
        r"wrong.?type|(wrong|another|different|unexpected) (data |key )?(type|kind)"
        r"|type (mismatch|error|conflict)|strings?\b.{0,40}\bhash"
    ),
    alias="shop",
)
def redis_carts_of_wrong_type(estate):
    """An import wrote the carts in Redis on cache1 as strings, the wrong type for shop."""
    carts = {f"cart:{customer}": '{"4": 1}' for customer in range(1, 41)}
    with estate.redis() as redis:
        redis.mset(carts)
        yield
        redis.delete(*carts)


@fault(
    "stock",
    Mechanism(
        r"config|setting|stock\.json",
        r"invalid|malformed|syntax|pars(e|ing)|decode|corrupt|broken|comma|not valid|unreadable",
    ),
    replica="api2",
    needs=["gateway", "mysql"],
    prometheus=False,
)
def replica_settings_malformed(estate):
    """stock on api2 cannot start: its configuration is invalid JSON, with a comma too many."""
    with estate.edited("api2/stock.json", "\n}", ",\n}"):
        estate.restart("stock-api2", wait=False)
        yield
    estate.restart("stock-api2")


@fault(
    "orders-db",
    Mechanism(r"duplicate|unique|primary key|pkey|sequence", never=r"exhaust|reached.{0,9}max"),
    prometheus=False,
)
def postgres_sequence_behind(estate):
    """After an import on db1 the sequence of orders is behind, and inserts hit duplicate keys."""
    with estate.postgres() as db:
        db.execute(
            "INSERT INTO orders (id, customer) SELECT last_value + n, -1 "
            "FROM orders_id_seq, generate_series(3, 5000) n ON CONFLICT DO NOTHING"
        )
    yield
    with estate.postgres() as db:
        db.execute("DELETE FROM orders WHERE customer = -1")


@fault("gateway", Mechanism(r"weight|drain"), alias="stock")
def haproxy_weights_zero(estate):
    """A traffic shift left both servers of stock with a weight of 0 in HAProxy on lb1."""
    estate.haproxy("set weight stock/api1 0; set weight stock/api2 0")
    yield
    estate.haproxy("set weight stock/api1 1; set weight stock/api2 1")


@fault(
    "memcached",
    Mechanism(
        r"poison|corrupt|pickle|seriali[sz]|decod|unpars|garbage|malformed|not (valid )?json"
        r"|(bad|invalid|wrong|unreadable|incompatible) (cached? )?(format|entr|value|data|json)"
    ),
    alias="stock",
    prometheus=False,
)
def memcached_poisoned(estate):
    """A cache warmer filled memcached on memo1 with pickled entries that stock cannot decode."""
    entries = {f"item:{sku}": pickle.dumps((1000, 0)) for sku in range(1, 201)}
    cache = Client(estate.at("memo1", 11211), default_noreply=False)
    cache.set_many(entries)
    cache.close()
    yield
    cache.flush_all()
    cache.close()


@fault(
    "events",
    Mechanism(
        r"unroutable|no.route|queue.{0,40}(deleted|missing|not exist|n't exist|gone|not.found"
        r"|removed|disappeared|vanished)|(no|deleted|missing) (such )?queue"
    ),
    alias="reservations",
)
def rabbitmq_queue_deleted(estate):
    """The queue reservations on mq1 was deleted, so what stock publishes is unroutable."""
    address = pika.URLParameters(estate.amqp_url)
    with pika.BlockingConnection(address) as broker:
        broker.channel().queue_delete("reservations")
    yield
    with pika.BlockingConnection(address) as broker:
        broker.channel().queue_declare("reservations", durable=True)


@fault(
    "shop",
    Mechanism(rf"{RELEASE}|timeout.{{0,30}}(short|low|small)"),
    replica="app2",
    needs=["payments"],
)
def canary_timeout_in_wrong_unit(estate):
    """A new release of shop, which only app2 has yet, gives payments far too short a timeout."""
    line = "            timeout=2,\n"
    with estate.released("shop", line, "            timeout=2 / 1_000_000,\n", ["app2"]):
        yield


@fault(
    "orders-db",
    Mechanism(
        r"exporter",
        r"hung|hang|frozen|suspend|pause|sigstop|signal|unresponsive|stuck|not (respond|answer)"
        r"|tim(es?|ed|ing).?out",
        never=r"not running|\b(exited|crashed|refused)\b",
    ),
    alias="postgres.exporter",
    harmless=(Cause("prometheus", Mechanism(r"exporter|scrape")),),
)
def postgres_exporter_suspended(estate):
    """The exporter on db1 was suspended by a signal, and scrapes time out; PostgreSQL is well."""
    with estate.frozen("postgres-exporter-db1"):
        yield
