"""Real programs with their real exporters, and a service of a site's own."""

from contextlib import contextmanager
from types import SimpleNamespace

import redis

from tests.support.servers import free_port, running, system_program
from tests.support.webserver import web_server


@contextmanager
def exported_redis(folder):
    """Yields its `client`, its `port`, and the `target` that Prometheus is to scrape."""
    server = system_program("redis-server", package="redis-server")
    exporter = system_program("prometheus-redis-exporter", package="prometheus-redis-exporter")
    port, scraped = free_port(), free_port()
    serving = [server, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", folder]
    exporting = [exporter, f"--redis.addr=127.0.0.1:{port}"]
    exporting.append(f"--web.listen-address=127.0.0.1:{scraped}")
    with (
        running(serving, folder / "redis.log", port),
        running(exporting, folder / "exporter.log", scraped),
        redis.Redis("127.0.0.1", port) as client,
    ):
        yield SimpleNamespace(client=client, port=port, target=f"127.0.0.1:{scraped}")


@contextmanager
def full(client):
    """Redis is at its memory limit, and refuses writes."""
    client.config_set("maxmemory", 1)
    try:
        yield
    finally:
        client.config_set("maxmemory", 0)


def exposing(metrics):
    """A server with these lines on every path. `metrics` may be a function that gives them."""
    headers = {"Content-Type": "text/plain; version=0.0.4"}
    return web_server(lambda _: (200, metrics() if callable(metrics) else metrics, headers))
