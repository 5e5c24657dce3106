"""Runs the demo shop: its services, its Valkey, its customers and its Prometheus."""

import json
import shutil
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from aiops.demo.shop.carts import CARTS, Carts, carts_server
from aiops.demo.shop.faults import Fault
from aiops.demo.shop.service import CARTS_SOCKET, SERVICES, VOLUME
from aiops.local import programs
from aiops.local.launch import PYTHON_MODULE, Program
from aiops.local.ports import LOOPBACK, fetch
from aiops.local.supervisor import Supervisor, short_path

CUSTOMERS_A_SECOND = 5
SOURCE = "shop-prometheus"


@dataclass
class Shop:
    folder: Path
    # Of each service, and of "prometheus".
    ports: dict[str, int]
    supervisor: Supervisor
    carts: Carts
    calm_since: float = field(default_factory=time.monotonic)

    @property
    def volume(self) -> Path:
        return self.folder / VOLUME

    @property
    def token_file(self) -> Path:
        """Prometheus reads the source's token from here each time that it sends."""
        return self.folder / "source-token"

    def visit(self) -> int:
        """The status that a customer gets; 0 for no answer."""
        return fetch(self.ports["storefront"], "/")[0]

    def state(self, service: str) -> dict[str, Any] | None:
        """What the service says of itself; None if it is down."""
        status, body = fetch(self.ports[service], "/healthz")
        return json.loads(body) if status else None

    def cause(self, fault: Fault) -> None:
        if fault.service == CARTS:
            self.carts.fill()
        else:
            fetch(self.ports[fault.service], f"/faults/{fault.kind}", "POST")

    def mend(self) -> None:
        self.supervisor.start(CARTS)
        self.carts.mend()
        for service in SERVICES:
            if not fetch(self.ports[service], "/mend", "POST")[0]:
                self.supervisor.start(service)
        self.calm_since = time.monotonic()


@contextmanager
def running_shop(folder: Path, ports: dict[str, int], aiops_port: int) -> Iterator[Shop]:
    folder = folder.resolve()
    shutil.rmtree(folder / VOLUME, ignore_errors=True)
    shutil.rmtree(folder / "data", ignore_errors=True)
    (folder / VOLUME).mkdir(parents=True)
    # Nothing restarts a service that crashes: that is left for AIOps to do.
    serve = [*PYTHON_MODULE, "aiops.demo.shop.service"]
    services = [
        Program(name, [*serve, name, json.dumps(ports)], str(folder), restart=False)
        for name in SERVICES
    ]
    prometheus = _prometheus(folder, ports, aiops_port)
    with (
        short_path(folder) as short,
        Supervisor(short, [*services, carts_server(folder), prometheus], {}) as supervisor,
    ):
        shop = Shop(folder, ports, supervisor, Carts(short / CARTS_SOCKET))
        supervisor.start(CARTS, *reversed(SERVICES), "prometheus")
        supervisor.wait_for(CARTS, shop.carts.memory)
        for name in SERVICES:
            supervisor.wait_for(name, partial(shop.state, name))
        with _customers(shop):
            yield shop


def _prometheus(folder: Path, ports: dict[str, int], aiops_port: int) -> Program:
    targets = [
        {"targets": [f"{LOOPBACK}:{ports[name]}"], "labels": {"service": name}} for name in SERVICES
    ]
    aiops = {
        "static_configs": [{"targets": [f"{LOOPBACK}:{aiops_port}"]}],
        "path_prefix": f"/api/v1/ingest/{SOURCE}",
        "authorization": {"credentials_file": "source-token"},
    }
    configuration = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "scrape_configs": [{"job_name": "shop", "static_configs": targets}],
        "rule_files": ["rules.yml"],
        "alerting": {"alertmanagers": [aiops]},
    }
    (folder / "prometheus.yml").write_text(yaml.safe_dump(configuration))
    shutil.copy(Path(__file__).with_name("rules.yml"), folder)
    options = [
        f"--web.listen-address={LOOPBACK}:{ports['prometheus']}",
        f"--web.external-url=http://{LOOPBACK}:{ports['prometheus']}",
        "--rules.alert.resend-delay=15s",
    ]
    return Program("prometheus", [str(programs.prometheus()), *options], str(folder))


@contextmanager
def _customers(shop: Shop) -> Iterator[None]:
    """They come at a steady rate, however slow the shop is."""
    closed = threading.Event()

    def arrive() -> None:
        with ThreadPoolExecutor(4 * CUSTOMERS_A_SECOND) as visits:
            while not closed.wait(1 / CUSTOMERS_A_SECOND):
                visits.submit(shop.visit)

    door = threading.Thread(target=arrive)
    door.start()
    try:
        yield
    finally:
        closed.set()
        door.join()
