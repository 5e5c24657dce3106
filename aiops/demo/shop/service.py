"""One service of the demo shop: `python -m aiops.local.shop.service NAME PORTS_AS_JSON`.

It is an ordinary small web service, and knows nothing of AIOps. Its faults live in its memory, so
a restart ends them.
"""

import json
import logging
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from uuid import uuid4

from prometheus_client import Counter, Gauge, Histogram, generate_latest

from aiops.local.ports import LOOPBACK, fetch

MEGABYTE = 2**20
VOLUME = Path("volume")
VOLUME_QUOTA = 20 * MEGABYTE
# No other account can enter that folder, so the server needs no password.
CARTS_SOCKET = Path("run/carts.sock")
CART_SECONDS = 60

log = logging.getLogger("shop")
_BUCKETS = [0.025, 0.1, 0.25, 0.5, 1, 2.5]
_served = Histogram("http_request_duration_seconds", "Served", ["status"], buckets=_BUCKETS)
_called = Histogram("http_client_request_duration_seconds", "Made", ["server"], buckets=_BUCKETS)


class Service:
    def __init__(self, ports: dict[str, int]) -> None:
        self.ports = ports
        self.faults: set[str] = set()

    def work(self) -> int:
        """Serve one customer, and return the HTTP status."""
        raise NotImplementedError

    def state(self) -> dict[str, object]:
        return {"pid": os.getpid(), "faults": sorted(self.faults)}

    def start_fault(self, fault: str) -> None:
        self.faults.add(fault)
        if fault == "crash":
            log.critical("unhandled error in the connection pool; exiting")
            threading.Timer(0.1, os._exit, [70]).start()

    def mend(self) -> None:
        self.faults.clear()

    def call(self, server: str) -> int:
        with _called.labels(server).time():
            status, _ = fetch(self.ports[server], "/")
        if not status or status >= 500:
            log.error("call to %s failed with %s", server, status or "no answer")
            return HTTPStatus.BAD_GATEWAY
        return status


class Storefront(Service):
    def __init__(self, ports: dict[str, int]) -> None:
        # Imported here, so that the other services restart without the wait for it.
        import redis

        super().__init__(ports)
        self.carts = redis.Redis(unix_socket_path=str(CARTS_SOCKET), socket_timeout=5)
        self.cart_error = redis.RedisError

    def work(self) -> int:
        try:
            self.carts.set(f"cart:{uuid4()}", json.dumps({"teapot": 1}), ex=CART_SECONDS)
        except self.cart_error as error:
            log.error("cannot save the cart: %s: %s", type(error).__name__, error)
            return HTTPStatus.INTERNAL_SERVER_ERROR
        # A page without recommendations is still a page.
        self.call("recommendations")
        return self.call("checkout")


class Recommendations(Service):
    def __init__(self, ports: dict[str, int]) -> None:
        super().__init__(ports)
        self.cache: list[bytes] = []
        self.unindexed = Gauge("visits_unindexed", "Visits that wait for the indexer")
        self.indexer_alive = Gauge("indexer_alive", "Whether the indexer's thread runs")
        self.indexer_alive.set_function(lambda: "indexer-died" not in self.faults)

    def start_fault(self, fault: str) -> None:
        super().start_fault(fault)
        if fault == "indexer-died":
            log.error("the indexer's thread ended with an unhandled error")

    def work(self) -> int:
        if "indexer-died" in self.faults:
            self.unindexed.inc()
        if "leak" in self.faults and len(self.cache) < 30:
            self.cache.append(b"x" * 5 * MEGABYTE)
            log.warning("cache holds %d entries and evicts none", len(self.cache))
        return HTTPStatus.OK

    def mend(self) -> None:
        super().mend()
        self.cache.clear()
        self.unindexed.set(0)


class Checkout(Service):
    def __init__(self, ports: dict[str, int]) -> None:
        super().__init__(ports)
        (VOLUME / "prices.json").write_text(json.dumps({"teapot": 18}))
        mount = [str(VOLUME.resolve())]
        size = Gauge("volume_size_bytes", "The quota of the volume", ["mountpoint"])
        size.labels(*mount).set(VOLUME_QUOTA)
        used = Gauge("volume_used_bytes", "What its files take", ["mountpoint"])
        used.labels(*mount).set_function(volume_used)

    def work(self) -> int:
        if volume_used() >= VOLUME_QUOTA:
            log.error("cannot write the order: No space left on device")
            return HTTPStatus.INSUFFICIENT_STORAGE
        status = self.call("payments")
        if status == HTTPStatus.OK:
            (VOLUME / "last-order.json").write_text(json.dumps({"at": time.time()}))
        return status

    def start_fault(self, fault: str) -> None:
        if fault != "debug-logs":
            return super().start_fault(fault)
        log.warning("debug logging was switched on")
        line = b"DEBUG basket recalculated, nothing changed".ljust(63) + b"\n"
        for number in range(1, 20):
            (VOLUME / f"debug.log.{number}").write_bytes(line * (MEGABYTE // len(line)))
        return None

    def mend(self) -> None:
        super().mend()
        for path in VOLUME.glob("debug.log.*"):
            path.unlink(missing_ok=True)


class Payments(Service):
    def __init__(self, ports: dict[str, int]) -> None:
        super().__init__(ports)
        # Every provider that was in use, the present one last.
        self.providers = ["primary"]
        self.charges = Counter("payment_charges", "Attempts to charge a card", ["outcome"])
        for outcome in "accepted", "declined":
            self.charges.labels(outcome)

    def work(self) -> int:
        if "ledger-lost" in self.faults:
            log.error("cannot open the ledger: database disk image is malformed")
            return HTTPStatus.INTERNAL_SERVER_ERROR
        if "slow-ledger" in self.faults:
            time.sleep(random.uniform(0.6, 0.9))
        provider = self.providers[-1]
        if "expired-key" in self.faults or f"{provider}-outage" in self.faults:
            log.warning("the %s provider declined the charge", provider)
            self.charges.labels("declined").inc()
            return HTTPStatus.PAYMENT_REQUIRED
        self.charges.labels("accepted").inc()
        return HTTPStatus.OK

    def state(self) -> dict[str, object]:
        return super().state() | {"providers": self.providers}

    def use_provider(self, provider: str) -> None:
        log.info("switching to the %s provider", provider)
        self.providers.append(provider)

    def mend(self) -> None:
        super().mend()
        self.providers = ["primary"]


SERVICES: dict[str, Callable[[dict[str, int]], Service]] = {
    "storefront": Storefront,
    "recommendations": Recommendations,
    "checkout": Checkout,
    "payments": Payments,
}


def volume_used(volume: Path = VOLUME) -> int:
    used = 0
    for path in volume.iterdir():
        with suppress(FileNotFoundError):
            used += path.stat().st_size
    return used


class _Handler(BaseHTTPRequestHandler):
    service: Service

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self._reply(HTTPStatus.OK, generate_latest(), "text/plain; version=0.0.4")
        elif self.path == "/healthz":
            self._reply(HTTPStatus.OK, json.dumps(self.service.state()).encode())
        else:
            started = time.monotonic()
            time.sleep(random.uniform(0.004, 0.012))
            status = int(self.service.work())
            seconds = time.monotonic() - started
            _served.labels(status).observe(seconds)
            log.info("GET / %d %.0fms", status, seconds * 1000)
            self._reply(status)

    def do_POST(self) -> None:
        match self.path.split("/")[1:], self.service:
            case ["faults", fault], service:
                service.start_fault(fault)
            case ["mend"], service:
                service.mend()
            case ["provider", provider], Payments() as payments:
                payments.use_provider(provider)
            case _:
                return self._reply(HTTPStatus.NOT_FOUND)
        return self._reply(HTTPStatus.OK, json.dumps(self.service.state()).encode())

    def _reply(self, status: int, body: bytes = b"{}", kind: str = "application/json") -> None:
        self.send_response_only(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def _serve(name: str, ports: dict[str, int]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # A rate needs a sample from before the first error.
    for status in 200, 402, 500, 502, 507:
        _served.labels(status)
    _Handler.service = SERVICES[name](ports)
    server = ThreadingHTTPServer((LOOPBACK, ports[name]), _Handler)
    log.info("%s listens on port %d", name, ports[name])
    server.serve_forever()


if __name__ == "__main__":
    _serve(sys.argv[1], json.loads(sys.argv[2]))
