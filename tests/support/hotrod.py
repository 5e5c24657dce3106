"""A real Jaeger, and its HotROD shop as four programs that can be broken one by one."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest

from aiops.core import clock
from aiops.local.ports import free_ports
from aiops.local.programs import install
from tests.support.probing import make_connection
from tests.support.servers import listening, running, wait_until

_LISTENERS = (
    "query.http-server.host-port",
    "collector.http-server.host-port",
    "admin.http.host-port",
    "collector.grpc-server.host-port",
    "query.grpc-server.host-port",
    "http-server.host-port",
    "processor.jaeger-binary.server-host-port",
    "processor.jaeger-compact.server-host-port",
    "processor.zipkin-compact.server-host-port",
)
# The frontend is last, or it would back off from a driver that is not there yet.
SERVICES = ("customer", "driver", "route", "frontend")


class Hotrod:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.running = folder, stack, {}
        self.programs = install("jaeger", ["jaeger-all-in-one", "jaeger-example-hotrod"]) / "bin"
        ports = free_ports(len(SERVICES) + len(_LISTENERS))
        self.ports = dict(zip((*SERVICES, *_LISTENERS), ports, strict=True))
        self.url, self.collector, self.sampler = (
            f"http://127.0.0.1:{self.ports[it]}" for it in (*_LISTENERS[:2], _LISTENERS[5])
        )
        flags = [f"--{it}=127.0.0.1:{self.ports[it]}" for it in _LISTENERS]
        flags.append(f"--reporter.grpc.host-port=127.0.0.1:{self.ports[_LISTENERS[3]]}")
        argv, environment = (
            [self.programs / "jaeger-all-in-one", *flags],
            {"JAEGER_DISABLED": "true"},
        )
        port = self.ports[_LISTENERS[0]]
        stack.enter_context(running(argv, folder / "jaeger.log", port, env=environment))
        for name in SERVICES:
            self.start(name)

    def start(self, name, *flags):
        """Again, if it runs. Later flags replace the usual ones."""
        self.stop(name)
        ports = [f"--{it}-service-port={self.ports[it]}" for it in SERVICES]
        argv = [self.programs / "example-hotrod", name, *ports, "-D20ms", "-M", "-W100", *flags]
        environment = {
            "PATH": os.defpath,
            "JAEGER_ENDPOINT": f"{self.collector}/api/traces",
            "JAEGER_SAMPLING_ENDPOINT": f"{self.sampler}/sampling",
            "JAEGER_REPORTER_FLUSH_INTERVAL": "100ms",
        }
        self.running[name] = self.stack.enter_context(ExitStack())
        self.running[name].enter_context(
            running(argv, self.folder / f"{name}.log", self.ports[name], env=environment)
        )

    def stop(self, name):
        if name in self.running:
            self.running.pop(name).close()
            wait_until(lambda: not listening(self.ports[name]), f"{name} to end")

    def order(self, count, customer=123, at_once=2):
        """Send requests, wait until Jaeger has all their spans, and return when they began.

        Its Redis fails every fifth call, so with many at once, a few run out of retries.
        """
        began = clock.now()
        url = f"http://127.0.0.1:{self.ports['frontend']}/dispatch?customer={customer}"
        with (
            httpx2.Client(trust_env=False, timeout=60) as client,
            ThreadPoolExecutor(at_once) as pool,
        ):
            list(pool.map(client.get, [url] * count))
            params = {"service": "frontend", "start": round(began.timestamp() * 1e6), "limit": 100}
            seen = [None]

            def settled():
                traces = client.get(f"{self.url}/api/traces", params=params).json()["data"] or []
                seen.append(sum(len(it["spans"]) for it in traces))
                return len(traces) >= count and seen[-1] == seen[-2]

            wait_until(settled, "the traces", pause=0.3)
        return began


@pytest.fixture
def hotrod(db, tmp_path):
    """With a connection to it, and a dozen good requests behind it."""
    with ExitStack() as stack:
        shop = Hotrod(tmp_path, stack)
        make_connection("jaeger", "jaeger", {"url": shop.url})
        shop.order(12)
        yield shop
