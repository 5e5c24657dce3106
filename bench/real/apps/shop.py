"""The web shop."""

import json
import logging
import threading
import time
import uuid
from pathlib import Path

import psycopg
import redis
import requests
from flask import Flask, request
from prometheus_flask_exporter import PrometheusMetrics
from redis.backoff import NoBackoff
from redis.retry import Retry

logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s [%(name)s] %(message)s")
app = Flask("shop")
app.config.from_file(str(Path("shop.json").absolute()), load=json.load)
metrics = PrometheusMetrics(app, group_by="endpoint", excluded_paths=["/healthz"])
metrics.info("app_info", "Application info", version=Path(__file__).resolve().parent.name)

carts = None
if "REDIS_URL" in app.config:
    carts = redis.from_url(
        app.config["REDIS_URL"],
        socket_timeout=2,
        decode_responses=True,
        retry=Retry(NoBackoff(), 1),
    )


def query(sql, *params):
    if "DATABASE_URL" not in app.config:
        return []
    with psycopg.connect(app.config["DATABASE_URL"], connect_timeout=2) as db:
        return db.execute(sql, params).fetchall()


def charge(customer, cents):
    if "PAYMENTS_URL" in app.config:
        reply = requests.post(
            app.config["PAYMENTS_URL"] + "/v1/charges",
            json={"customer": customer, "amount": cents},
            headers={"Authorization": "Bearer " + app.config["PAYMENTS_KEY"]},
            timeout=2,
        )
        reply.raise_for_status()


def save_receipt(customer, order):
    folder = Path(app.config["RECEIPTS_DIR"])
    draft = folder / f"{uuid.uuid4().hex}.tmp"
    try:
        draft.write_text(json.dumps(order) + "\n" + "Thank you for your order.\n" * 200)
        draft.replace(folder / f"latest-{customer}.txt")
    finally:
        draft.unlink(missing_ok=True)


def refresh_geoip():
    while True:
        try:
            app.config["GEOIP"] = Path("GeoLite2-City.mmdb").read_bytes()
        except OSError as error:
            app.logger.error("Could not refresh the GeoIP database: %s", error)
        time.sleep(7)


threading.Thread(target=refresh_geoip, daemon=True).start()


@app.get("/healthz")
def healthz():
    return "ok\n"


@app.get("/products")
def products():
    rows = query("SELECT id, name, price FROM products ORDER BY id LIMIT 20")
    return [{"id": row[0], "name": row[1], "price": row[2]} for row in rows]


@app.post("/cart")
def add_to_cart():
    item = request.get_json()
    if carts:
        key = f"cart:{item['customer']}"
        carts.hincrby(key, item["product"], 1)
        carts.expire(key, 3600)
    return {"added": item["product"]}


@app.post("/checkout")
def checkout():
    order = request.get_json()
    customer = order["customer"]
    order["items"] = carts.hgetall(f"cart:{customer}") if carts else {}
    charge(customer, 499 * (1 + len(order["items"])))
    query(
        "WITH sold AS (UPDATE products SET sold = sold + 1 WHERE id = %s RETURNING id) "
        "INSERT INTO orders (customer, product, details) SELECT %s, id, %s FROM sold RETURNING id",
        order["product"],
        customer,
        json.dumps(order),
    )
    save_receipt(customer, order)
    app.logger.info("Order placed for customer %s", customer)
    return {"status": "placed"}, 201
