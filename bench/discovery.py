"""Times discovery through a real Prometheus: python -m bench.discovery [--targets N] [--series N]

Each target is a service of its own, on a host of its own; every third is a Redis exporter. One
local server plays them all. It gives the time by the clock, and the CPU time of AIOps, which
says more on a busy machine and leaves PostgreSQL's out, and the time that Prometheus evaluated.
"""

import argparse
import tempfile
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

from tests.support.installation import Installation
from tests.support.prometheus import query, running_prometheus
from tests.support.servers import wait_until

REDIS = "redis_up 1\nredis_connected_clients 3\nredis_exporter_scrapes_total 9\n"
_CONNECT = """
import sys, time, django
django.setup()
from aiops.commands.catalog import Connect
from aiops.core.roles import COMMAND_LINE
began = time.monotonic(), time.process_time()
found = Connect(url=sys.argv[1]).run(COMMAND_LINE).found
took = time.monotonic() - began[0], time.process_time() - began[1]
print(*took, len(found.services), sum(it.technology == "redis" for it in found.services))
"""


def _scraped(stack, folder, targets, series):
    filler = "".join(f'requests_total{{path="/{n}"}} {n}\n' for n in range(series)).encode()
    pages = {"/app": filler, "/redis": REDIS.encode() + filler}

    class Targets(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(pages[self.path])

        def log_message(self, *_):
            pass

    server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Targets))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    stack.callback(server.shutdown)
    labels = [
        {"job": f"service{n}", "instance": f"host{n}:9121"}
        | {"__metrics_path__": "/app" if n % 3 else "/redis"}
        for n in range(targets)
    ]
    jobs = {"all": [(f"127.0.0.1:{server.server_port}", it) for it in labels]}
    url = stack.enter_context(running_prometheus(folder, jobs, interval=f"{10 + targets // 100}s"))

    def all_are_scraped():
        time.sleep(2)
        return [it["value"][1] for it in query(url, "sum(up)")] == [str(targets)]

    wait_until(all_are_scraped, "a scrape of every target", seconds=900)
    return url


def _seconds_in_queries(url):
    lines = httpx2.get(f"{url}/metrics").text.splitlines()
    timed = 'prometheus_engine_query_duration_seconds_sum{slice="inner_eval"}'
    return next(float(line.split()[-1]) for line in lines if line.startswith(timed))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--targets", type=int, default=500)
    parser.add_argument("--series", type=int, default=500, help="of each target")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.chmod(0o755)
        site = Installation(folder / "data", AIOPS_EMBEDDING_MODEL="none")
        site.start()
        stack.callback(site.stop)
        url = _scraped(stack, folder / "prometheus", options.targets, options.series)
        for title in ("First discovery", "Again"):
            before = _seconds_in_queries(url)
            done = site.python("-c", _CONNECT, url, DJANGO_SETTINGS_MODULE="aiops.settings")
            assert done.returncode == 0, done.stderr
            clock, cpu, services, redis = map(float, done.stdout.split())
            assert (services, redis) == (options.targets, -(-options.targets // 3)), done.stdout
            queries = _seconds_in_queries(url) - before
            print(f"{title}: {clock:.1f} s; our CPU {cpu:.1f} s; in queries {queries:.2f} s")


if __name__ == "__main__":
    main()
