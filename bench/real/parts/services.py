"""The two Flask services, and the outside one."""

import json
import os
import sys
import time
from pathlib import Path

from bench.real.hosts import SERVICES
from bench.real.site import IS_ROOT

APPS = Path(__file__).parent.parent / "apps"
FIRST_RELEASE = "1.4.0"
# A leak ends at this limit, and never in the machine's memory.
LIMITS = ["prlimit", f"--data={2**30}", "--nofile=1024"]
# Root may be the only account that can reach this Python; it gives up its privileges instead.
POWERLESS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if IS_ROOT else []


def _flask(estate, service, host, settings):
    source = (APPS / f"{service}.py").read_text()
    release = estate.write(f"{host}/releases/{FIRST_RELEASE}/{service}.py", source).parent
    current = estate.root / host / "current"
    current.symlink_to(release)
    # Or the first fault would come right after a deploy.
    os.utime(current, (time.time() - 86_400,) * 2, follow_symlinks=False)
    config = estate.write(f"{host}/{service}.json", json.dumps(settings, indent=2))
    name = f"{service}-{host}"
    gunicorn = [sys.executable, "-m", "gunicorn", "--bind", estate.at(host, 8000), "--threads=16"]
    options = ["--graceful-timeout=1", "--no-control-socket", "--pythonpath", current]
    argv = [*LIMITS, *POWERLESS, *gunicorn, *options, f"{service}:app"]
    estate.program(name, host, argv, port=8000, path="/healthz")
    estate.scrape(service, host, 8000)
    releases = {"release_link": str(current), "releases_folder": str(release.parent)}
    estate.registry.process(service, name, files=[config], **releases)
    estate.entrances.setdefault(service, []).append(f"http://{estate.at(host, 8000)}")
    estate.registry.endpoint(name, service, estate.entrances[service][-1], "/healthz", host=host)


def shop(estate):
    settings = {}
    if "sessions" in estate.parts:
        settings["REDIS_URL"] = f"redis://{estate.at('cache1', 6379)}/0"
    if "orders-db" in estate.parts:
        settings["DATABASE_URL"] = f"postgresql://shop:tr0ub4dor@{estate.at('db1', 5432)}/shop"
    if "payments" in estate.parts:
        settings |= {"PAYMENTS_URL": f"http://{estate.at('pay1', 8090)}", "PAYMENTS_KEY": "k-2291"}
    for host in SERVICES["shop"]:
        receipts = estate.folder(f"{host}/data/receipts")
        _flask(estate, "shop", host, settings | {"RECEIPTS_DIR": str(receipts)})
        estate.registry.folder("shop", host, receipts.parent)


def stock(estate):
    settings = {}
    if "mysql" in estate.parts:
        account = {"user": "stock", "password": "c0rrect-horse", "database": "stock"}
        settings["MYSQL"] = {"host": estate.ip("db2"), "port": 3306, **account}
    if "memcached" in estate.parts:
        settings["MEMCACHED"] = estate.at("memo1", 11211)
    if "events" in estate.parts:
        settings["AMQP_URL"] = estate.amqp_url + "?heartbeat=0&blocked_connection_timeout=2"
    for host in SERVICES["stock"]:
        _flask(estate, "stock", host, settings)


def mailer(estate):
    script = estate.write("worker1/mailer.py", (APPS / "mailer.py").read_text())
    estate.program("mailer", "worker1", [sys.executable, script], env={"AMQP_URL": estate.amqp_url})
    estate.registry.process("mailer", "mailer")


def payments(estate):
    estate.write("pay1/behaviour.json", json.dumps({"delay": 0, "status": 200, "charges": 201}))
    argv = [sys.executable, APPS / "payments.py", estate.ip("pay1"), 8090]
    estate.program("payments", "pay1", argv, port=8090)
    url = f"http://{estate.at('pay1', 8090)}"
    estate.probe("http", f"{url}/status")
    estate.registry.endpoint("payments", "payments", url, "/status")


def visitors(estate):
    authority = estate.root / "ca.pem"
    argv = [sys.executable, APPS / "visitors.py", authority, json.dumps(estate.entrances)]
    estate.program("visitors", "mon1", argv)
