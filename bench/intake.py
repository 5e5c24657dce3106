"""Measures intake beside Alerta, in one run on one machine.

    python -m venv /tmp/alerta
    /tmp/alerta/bin/pip install alerta-server==9.1.0 gunicorn==27.0.1 psycopg2-binary Flask==3.1.3
    python -m bench.intake --alerta /tmp/alerta

It starts what `aiops up` starts, with its defaults, in a temporary folder. Alerta runs under
gunicorn with two workers, no authentication and its default plugins, in the same PostgreSQL.
Client, servers and database share the machine, so keep it otherwise quiet.

The load is that of `bench.storm`: 8 connections, 50 services, half of the alerts repeats. Bodies
are made beforehand. AIOps's clock runs from the first post until `aiops_inbox_pending` is 0, when
every alert is stored and in its incident; Alerta's, until the last answer. Only alerts answered
with 2xx count. Each figure is the median of its rounds, which alternate between the two products
and each start with no alert stored.

Then `--stored` different alerts go in through the webhook, all into one incident, and AIOps's
rounds are run again, into that incident. Last come the wait of one alert for another service
behind 10,000 of the same source, and the time of a transition, commit included, while the workers
handle what follows from it. Memory is each process's largest resident size, shared pages included.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import django
import psutil
import psycopg
from psycopg.conninfo import conninfo_to_dict

from aiops.local.ports import free_ports
from aiops.local.stack import running_stack
from bench import storm

# Alerts a request, to the alerts of one round for (AIOps, Alerta): about ten seconds each.
ROUND = {100: (120_000, 3_200), 1: (15_000, 1_000)}
# Each escalation sets off a page and a report. At the last pace those fill two cores.
TRANSITION_PAUSES = (0.2, 0.1, 0.03)


class Product:
    """The running stack, with a source and an API token."""

    def __init__(self, stack, port):
        os.environ.update(stack.variables)
        django.setup()
        from aiops.accounts.tokens import issue_token
        from aiops.core.roles import SYSTEM, Role
        from incidents.alerts.ingest.sources import add_source
        from incidents.alerts.models import Source

        source = Source(name="bench", kind="alertmanager")
        self.token, self.path = add_source(source, actor=SYSTEM), source.webhook_path
        self.api_token = issue_token("bench", Role.ADMIN, actor=SYSTEM)
        self.url, self.port, self.failures = stack.url, port, 0
        self.database = psycopg.connect(stack.variables["DATABASE_URL"], autocommit=True)

    def post(self, requests):
        taken, failures = storm.post_all(self.port, self.path, requests, self.token)
        self.failures += failures
        return taken

    def wait_until_triaged(self, pause=0.1):
        headers = {"Authorization": f"Bearer {self.api_token}"}
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while True:
            with opener.open(
                urllib.request.Request(f"{self.url}/metrics", headers=headers)
            ) as page:
                if not float(re.search(rb"^aiops_inbox_pending (\S+)", page.read(), re.M)[1]):
                    return
            time.sleep(pause)

    def rate(self, alerts, per_request):
        requests, before = list(storm.bodies(alerts, per_request)), self.placed()
        began = time.perf_counter()
        taken = self.post(requests)
        self.wait_until_triaged()
        seconds = time.perf_counter() - began
        different = {host for _, body in requests for host in re.findall(rb'"(host-.*?)"', body)}
        assert self.failures or self.placed() - before == len(different), "alerts are missing"
        return taken / seconds

    def placed(self):
        return self.database.execute("SELECT count(incident_id) FROM alerts_alert").fetchone()[0]

    def empty(self):
        """Earlier incidents stay, but nothing leads a new alert to them."""
        with self.database.transaction():
            self.database.execute("SELECT pg_advisory_xact_lock(hashtextextended('triage', 0))")
            self.database.execute("TRUNCATE alerts_alert, alerts_correlationkey")

    def fill(self, alerts):
        while (missing := alerts - self.placed()) > 0:
            self.post(storm.bodies(min(missing + 99, 250_000), 100, repeat_share=0))
            self.wait_until_triaged(pause=1)

    def wait_behind_storm(self):
        self.post(list(storm.bodies(10_000, 100, repeat_share=0)))
        began = time.perf_counter()
        self.post(storm.bodies(1, 1, prefix="other"))
        self.wait_until_triaged(pause=0.02)
        return time.perf_counter() - began


def transition_times(count, pause):
    from aiops.core import clock
    from aiops.core.memory import settle_heap
    from incidents import lifecycle
    from incidents.models import Incident
    from incidents.states import Event

    # As a worker does.
    settle_heap()
    for _ in range(count):
        now = clock.now()
        incident = Incident.objects.create(title="Bench", created_at=now, status_since=now)
        began = time.perf_counter()
        lifecycle.transition(incident.pk, Event.HUMAN_TOOK_OVER)
        yield time.perf_counter() - began
        time.sleep(pause)


@contextmanager
def running_alerta(venv, product, folder):
    """Yields a function that measures one round."""
    product.database.execute("CREATE DATABASE alerta")
    ours = conninfo_to_dict(os.environ["DATABASE_URL"])
    url = f"postgresql://{ours['user']}@/alerta?host={ours['host']}&port={ours['port']}"
    port = free_ports(1)[0]
    options = ["--workers=2", "--preload", f"--bind=127.0.0.1:{port}", "--no-control-socket"]
    variables = {"DATABASE_URL": url, "SECRET_KEY": "bench", "SENTRY_DSN": ""}
    with (folder / "alerta.log").open("w") as log:
        server = subprocess.Popen(
            [venv / "bin/gunicorn", *options, "alerta.app:create_app()"],
            env=variables,
            stdout=log,
            stderr=log,
        )

    def rate(alerts, per_request):
        with psycopg.connect(url) as database:
            database.execute("TRUNCATE alerts")
        requests = list(storm.bodies(alerts, per_request))
        began = time.perf_counter()
        taken, _ = storm.post_all(port, "/webhooks/prometheus", requests)
        return taken / (time.perf_counter() - began)

    try:
        while not storm.post_all(port, "/webhooks/prometheus", storm.bodies(1, 1))[0]:
            if server.poll() is not None:
                raise SystemExit(f"Alerta did not start:\n{(folder / 'alerta.log').read_text()}")
            time.sleep(0.5)
        yield rate
    finally:
        server.terminate()
        server.wait()


def peak_memory(pid):
    """Linux keeps the high-water mark, so a peak between two looks counts too."""
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0


class Watch(threading.Thread):
    """The peak memory and the processor time of the stack's processes."""

    def __init__(self):
        super().__init__(daemon=True)
        self.peaks, self.names, self.seconds = Counter(), {}, {}

    def run(self):
        while True:
            self.look()
            time.sleep(2)

    def look(self):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, OSError):
                command = " ".join(process.cmdline())
                part = re.search(r"^\S*(postgres|valkey)|(granian|scheduler|worker \w+)", command)
                if part:
                    name = self.names[process.pid] = part[1] or part[2]
                    self.peaks[name] = max(self.peaks[name], peak_memory(process.pid))
                    self.seconds[process.pid] = sum(process.cpu_times()[:2])

    def spent(self):
        self.look()
        totals = Counter()
        for pid, seconds in list(self.seconds.items()):
            totals[self.names[pid]] += seconds
        return totals


def measure(product, watch, label, per_request, scale):
    alerts, before = int(ROUND[per_request][0] * scale), watch.spent()
    rate = product.rate(alerts, per_request)
    spent = (watch.spent() - before).most_common(4)
    costs = ", ".join(f"{name} {seconds / alerts * 1e6:.0f}" for name, seconds in spent)
    print(f"AIOps, {label}, {per_request} a request: {rate:,.0f}/s (µs an alert: {costs})")
    return rate


def summary(rates):
    return f"{statistics.median(rates):,.0f}/s ({min(rates):,.0f} to {max(rates):,.0f})"


def report(rates, stored):
    for per_request in ROUND:
        empty, alerta, full = (rates[label, per_request] for label in ("empty", "alerta", "full"))
        ours = statistics.median(empty)
        print(f"\n{per_request} a request\n  AIOps from empty: {summary(empty)}")
        if alerta:
            print(f"  Alerta: {summary(alerta)}; AIOps is {ours / statistics.median(alerta):.1f}x")
        if full:
            share = statistics.median(full) / ours
            print(f"  AIOps with {stored:,} stored: {summary(full)}, {share:.0%} of empty")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--alerta", type=Path, help="its virtual environment; left out if not given"
    )
    parser.add_argument("--stored", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="the length of a round")
    parser.add_argument("--transitions", type=int, default=500, help="at each pace")
    options = parser.parse_args()

    rates, port, watch = defaultdict(list), free_ports(1)[0], Watch()
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        stack = held.enter_context(running_stack(folder / "data", "127.0.0.1", port, given={}))
        product = Product(stack, port)
        alerta = options.alerta and held.enter_context(
            running_alerta(options.alerta, product, folder)
        )
        watch.start()
        # So that no round pays for a process's first request.
        product.rate(2000, 100)

        for _ in range(options.rounds):
            for per_request, (_, theirs) in ROUND.items():
                product.empty()
                rate = measure(product, watch, "from empty", per_request, options.scale)
                rates["empty", per_request].append(rate)
                if alerta:
                    rate = alerta(int(theirs * options.scale), per_request)
                    rates["alerta", per_request].append(rate)
        product.fill(options.stored)
        for _ in range(options.rounds if options.stored else 0):
            for per_request in ROUND:
                rate = measure(product, watch, "full", per_request, options.scale)
                rates["full", per_request].append(rate)

        report(rates, options.stored)
        print(f"\nRequests to AIOps that failed: {product.failures}")
        print(f"An alert behind 10,000 others: triaged in {product.wait_behind_storm():.2f} s")
        for pause in TRANSITION_PAUSES if options.transitions > 1 else ():
            times = list(transition_times(options.transitions, pause))
            p50, p99 = (statistics.quantiles(times, n=100)[i] for i in (49, 98))
            print(f"A transition every {pause} s: p50 {p50 * 1000:.1f} ms, p99 {p99 * 1000:.1f} ms")
        peaks = ", ".join(f"{name} {size >> 20}" for name, size in watch.peaks.most_common())
        print(f"Peak memory of one process, MB: {peaks}")
        print(f"{os.cpu_count()} cores; load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
