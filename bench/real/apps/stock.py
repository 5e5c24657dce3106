"""The warehouse's API."""

import json
import logging
import queue
from pathlib import Path

import pika
import pymysql
from flask import Flask, request
from prometheus_flask_exporter import PrometheusMetrics
from pymemcache.client.base import Client

logging.basicConfig(
    level=logging.INFO, format="[%(asctime)s] %(levelname)s in %(name)s: %(message)s"
)
logging.getLogger("pika").setLevel(logging.CRITICAL)
app = Flask("stock")
app.config.from_file(str(Path("stock.json").absolute()), load=json.load)
metrics = PrometheusMetrics(app, group_by="endpoint", excluded_paths=["/healthz"])
metrics.info("app_info", "Application info", version=Path(__file__).resolve().parent.name)

idle_channels = queue.LifoQueue()


def query(sql, *params):
    if "MYSQL" not in app.config:
        return None
    options = {"connect_timeout": 2, "read_timeout": 4, "autocommit": True, "ssl_disabled": True}
    with pymysql.connect(**app.config["MYSQL"], **options) as db, db.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchone()


def cached(key, compute):
    if "MEMCACHED" not in app.config:
        return compute()
    cache = Client(app.config["MEMCACHED"], connect_timeout=1, timeout=2, default_noreply=False)
    try:
        if (hit := cache.get(key)) is not None:
            return json.loads(hit)
        value = compute()
        cache.set(key, json.dumps(value), expire=2)
        return value
    finally:
        cache.close()


def publish(event):
    if "AMQP_URL" not in app.config:
        return
    try:
        channel = idle_channels.get_nowait()
    except queue.Empty:
        channel = pika.BlockingConnection(pika.URLParameters(app.config["AMQP_URL"])).channel()
        channel.confirm_delivery()
    try:
        channel.basic_publish("", "reservations", json.dumps(event), mandatory=True)
    except pika.exceptions.AMQPError:
        if channel.connection.is_open:
            channel.connection.close()
        raise
    idle_channels.put(channel)


@app.get("/healthz")
def healthz():
    return "ok\n"


@app.get("/items/<int:sku>")
def item(sku):
    sql = "SELECT on_hand, reserved FROM items WHERE sku = %s"
    return {"sku": sku, "level": cached(f"item:{sku}", lambda: query(sql, sku))}


@app.post("/reservations")
def reserve():
    wanted = request.get_json()
    query("UPDATE items SET reserved = reserved + 1 WHERE sku = %s", wanted["product"])
    publish(wanted)
    return {"status": "reserved"}, 201
