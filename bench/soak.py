"""Shows each process's memory and connections under a steady load, and judges them flat.

    python -m bench.soak --minutes 30

It starts what `aiops up` starts, in a temporary folder. Alerts stream in, half of them repeats.
Every 10 s a service breaks: most are fixed by a runbook, and the rest go to the agent and escalate.
Someone reads the console, the API and the metrics all the while. The model and the embeddings are
a local stand-in, reached through the real clients.

The first third is the warm-up, in which threads start and code is loaded. A figure is flat if its
median in the last third is within a small allowance of that in the middle third. Memory is what a
process has to itself (USS). It exits with 1 unless all is flat, no process was restarted, no
request failed and every kind of load was there.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress
from itertools import cycle
from pathlib import Path

import httpx2
import psutil

from aiops.local.foreground import exit_on_signal
from aiops.local.ports import LOOPBACK, free_ports
from aiops.local.stack import QUEUES, running_stack
from bench.estate import Estate
from bench.intake import Product
from bench.monitor import Monitor

BREAK_SECONDS, SAMPLE_SECONDS, VIEW_SECONDS = 10, 10, 1.5
# How much each may rise from the middle third to the last.
ALLOWANCE = {"MB": 4, "database connections": 1, "open files": 3, "threads": 2}
PAGES = [
    "/",
    "/incidents/{incident}/",
    "/api/v1/alerts",
    "/incidents/",
    "/api/v1/incidents/{incident}",
    "/metrics",
    "/insights/",
    "/admin/",
]


class EstateWithModel(Estate):
    """Its model has three ideas, looks at the service once, and gives up."""

    model_calls = 0

    def post(self, path, body, caller):
        if not path.startswith("/v1/"):
            return super().post(path, body, caller)
        self.model_calls += 1
        if path == "/v1/embeddings":
            vectors = [list(random.Random(text).randbytes(32)) for text in body["input"]]
            return 200, {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)]}
        message = {"role": "assistant", "content": json.dumps(self._turn())}
        return 200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]}

    def _turn(self):
        domains = dict(enumerate(["application", "network", "load"], start=1))
        idea = {"component": self.broken[-1], "failure_mode": "stuck", "prior": 0.3}
        verdict = {"status": "insufficient_evidence", "reason": "No sign.", "confidence": 0.1}
        return {
            "hypotheses": [
                idea | {"number": n, "fault_domain": d, "description": d, "evidence_needed": d}
                for n, d in domains.items()
            ],
            "probes": [{"probe": "http", "hypothesis": 1}],
            "verdicts": [verdict | {"hypothesis": number} for number in domains],
        }


def parts():
    """The running processes by name. The web server's is its worker."""
    found = {}
    for process in psutil.Process().children(recursive=True):
        try:
            words = process.cmdline()
            if "granian" in " ".join(words[:4]) and not process.children():
                found["web"] = process
            elif "aiops" in words[:4]:
                found |= {name: process for name in ["scheduler", *QUEUES] if name in words}
            elif words and "valkey-server" in words[0]:
                found["valkey"] = process
        except psutil.Error:
            continue
    return found


def sample(processes, database):
    sessions = "SELECT application_name FROM pg_stat_activity WHERE backend_type = 'client backend'"
    clients = Counter(name for (name,) in database.execute(sessions))
    for name, process in processes.items():
        yield name, "MB", process.memory_full_info().uss / 2**20
        yield name, "database connections", clients[f"aiops {process.pid}"]
        yield name, "open files", process.num_fds()
        yield name, "threads", process.num_threads()
    yield "all", "database connections", clients.total()
    yield "postgres", "MB", _private_to_postgres(database) / 2**20


def _private_to_postgres(database):
    """Summed over its processes. Its shared buffers have a fixed size, and fill slowly."""
    total = 0
    for process in psutil.Process(database.info.backend_pid).parent().children():
        with suppress(psutil.NoSuchProcess):
            memory = process.memory_info()
            total += memory.rss - memory.shared
    return total


def medians(values, spans):
    size = len(values) / spans
    return [statistics.median(values[int(n * size) : int((n + 1) * size)]) for n in range(spans)]


def is_flat(figure, values):
    _, middle, last = medians(values, 3)
    return last - middle <= ALLOWANCE[figure]


def reader(product):
    from django.contrib.auth.models import User
    from django.test import Client

    browser = Client()
    browser.force_login(User.objects.get(username="admin"))
    return httpx2.Client(
        base_url=product.url,
        cookies={name: cookie.value for name, cookie in browser.cookies.items()},
        headers={"Authorization": f"Bearer {product.api_token}"},
        timeout=120,
        trust_env=False,
    )


def watch(product, client, minutes):
    """Read pages and take samples. Returns the series and the pages' statuses."""
    series, views, processes = defaultdict(list), Counter(), parts()
    end, due, pages = time.monotonic() + minutes * 60, 0, cycle(PAGES)
    while time.monotonic() < end:
        (newest,) = product.database.execute("SELECT max(id) FROM incidents_incident").fetchone()
        if newest:
            views[client.get(next(pages).format(incident=newest)).status_code] += 1
        if time.monotonic() >= due:
            due = time.monotonic() + SAMPLE_SECONDS
            if ended := [name for name, process in processes.items() if not process.is_running()]:
                raise SystemExit(f"Restarted during the soak: {', '.join(ended)}")
            for name, figure, value in sample(processes, product.database):
                series[figure, name].append(value)
        time.sleep(VIEW_SECONDS)
    return series, views


def report(series, minutes):
    """Returns what is not flat."""
    for figure in ALLOWANCE:
        print(f"\n{figure}, median of each {minutes / 6:g} minutes")
        for (measured, name), values in sorted(series.items()):
            if measured == figure:
                row = "".join(f"{value:8.1f}" for value in medians(values, 6))
                print(f"  {name:14}{row}  {'flat' if is_flat(figure, values) else 'GROWS'}")
    return [f"{name}: {f} grow" for (f, name), values in series.items() if not is_flat(f, values)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=30)
    minutes, (port,) = parser.parse_args().minutes, free_ports(1)
    if minutes < 2:
        parser.error("give at least 2 minutes")

    exit_on_signal(1)
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        estate = held.enter_context(EstateWithModel(int(minutes * 60 / BREAK_SECONDS) + 1))
        for name in [name for name in os.environ if "_LLM_" in name or "_EMBEDDING_" in name]:
            del os.environ[name]
        for prefix in "AIOPS_LLM", "AIOPS_EMBEDDING":
            os.environ.update({f"{prefix}_BASE_URL": f"{estate.url}/v1", f"{prefix}_MODEL": "any"})
        stack = held.enter_context(running_stack(folder / "data", LOOPBACK, port, given={}))
        site = folder / "site.yaml"
        site.write_text(json.dumps(estate.configuration()))
        stack.run("aiops", "apply", str(site), check=True, stdout=subprocess.DEVNULL)
        product = Product(stack, port)
        monitor = held.enter_context(Monitor(estate, [port], product.token))
        monitor.start_storm(per_request=20, pause=2, repeat_share=0.5)
        monitor.start_breaking(BREAK_SECONDS, most_at_once=20)
        series, views = watch(product, held.enter_context(reader(product)), minutes)

    load = {
        "different alerts": len(monitor.acknowledged),
        "services fixed": len(estate.mended),
        "escalations": len(estate.handed_over),
        "model calls": estate.model_calls,
        "pages sent": len(estate.pages),
        "page views": views.total(),
    }
    print(", ".join(f"{number:,} {what}" for what, number in load.items()))
    problems = report(series, minutes) + [f"no {what}" for what in load if not load[what]]
    if failed := {s: n for s, n in (views + monitor.answers).items() if s not in (200, 202)}:
        problems.append(f"requests failed, by status: {failed}")
    if not all(max(series["database connections", name]) for name in ["web", "scheduler", *QUEUES]):
        problems.append("the connections of some process were never seen")
    print("\n" + ("\n".join(problems) or "All is flat."))
    raise SystemExit(bool(problems))


if __name__ == "__main__":
    main()
