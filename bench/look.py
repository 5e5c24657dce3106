"""Times the look at 50 services, with a real Prometheus and a real supervisord.

    python -m bench.look

Each service is a process target with a log of 5,000 lines, and is scraped for a client library's
metrics. The alerting one depends on all the others. No database is used.
"""

import os
import statistics
import sys
import tempfile
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import django
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, start_http_server

from aiops.local.ports import free_ports
from tests.support.prometheus import running_prometheus
from tests.support.servers import running, wait_until

SERVICES = [f"service{n}" for n in range(50)]
LOOKS, WARM_UP_SECONDS = 20, 25


def _serve_metrics(stack):
    """The address of each service. All count the same requests."""
    registry, ports = CollectorRegistry(), free_ports(len(SERVICES))
    ProcessCollector(registry=registry)
    served = Histogram("http_request_duration_seconds", "Served", ["status"], registry=registry)

    def visit():
        while True:
            served.labels("200").observe(0.02)
            time.sleep(0.1)

    threading.Thread(target=visit, daemon=True).start()
    for port in ports:
        server, _ = start_http_server(port, "127.0.0.1", registry)
        stack.callback(server.server_close)
    return {name: [f"127.0.0.1:{port}"] for name, port in zip(SERVICES, ports, strict=True)}


def _supervise(stack, folder):
    stamp = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
    for name in SERVICES:
        lines = (f"{stamp} INFO GET /cart/{n} 200 {n % 40}ms\n" for n in range(5000))
        (folder / f"{name}.log").write_text("".join(lines))
    (folder / "config").write_text(
        f"[supervisord]\nnodaemon=true\nlogfile={folder}/log\npidfile={folder}/pid\n"
        f"childlogdir={folder}\n[unix_http_server]\nfile={folder}/socket\n"
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        + "".join(f"[program:{name}]\ncommand=sleep 3600\n" for name in SERVICES)
    )
    argv = [sys.executable, "-m", "supervisor.supervisord", "-c", folder / "config"]
    stack.enter_context(running(argv, folder / "output"))
    wait_until((folder / "pid").exists, "supervisord to start")


def _questions(folder, url):
    from aiops.connectors.models import Connection
    from aiops.connectors.prometheus import Prometheus
    from incidents.alerts.senders.labels import LabelMapping
    from incidents.catalog.models import Target
    from incidents.catalog.resource import Resource
    from incidents.investigation.look.question import Alarm, Question, Source, State
    from incidents.investigation.questions import sources_of

    def target(name):
        config = {"manager": "supervisor", "name": name, "socket": f"{folder}/socket"}
        config["log_files"] = [f"{folder}/{name}.log"]
        local = Connection(name="local", kind="local")
        return Target(name=name, kind="process", service=name, connection=local, config=config)

    first = Resource(service=SERVICES[0])
    alone = Question(
        0,
        [Alarm("HighErrorRate", first, time.time() - 10, {"job": first.service})],
        LabelMapping().resource,
        Prometheus(Connection(name="prometheus", kind="prometheus", config={"url": url})),
    )
    sources = list(sources_of(map(target, SERVICES), first, {}))
    calls = frozenset((first.service, name) for name in SERVICES[1:])
    registered = replace(alone, sources=sources, calls=calls)
    hung = Source("hung", "database", first, lambda: time.sleep(10) or State(), "", ("", 0))
    return {
        "Prometheus alone": alone,
        "With 50 process targets": registered,
        "The same, and one target hangs": replace(registered, sources=[*sources, hung]),
    }


def main():
    os.environ.setdefault("DATABASE_URL", "postgresql:///unused")
    os.environ.setdefault("AIOPS_SECRET_KEY", "unused")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
    django.setup()
    from incidents.investigation.look import explanation, run

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        _supervise(stack, folder)
        url = stack.enter_context(running_prometheus(folder, _serve_metrics(stack), interval="5s"))
        time.sleep(WARM_UP_SECONDS)
        for title, question in _questions(folder, url).items():
            seconds = []
            # The first also loads the signs.
            for number in range(LOOKS + 1):
                # One that is known to hang is not waited for again.
                sources = [
                    replace(it, name=f"hung-{number}") if it.name == "hung" else it
                    for it in question.sources
                ]
                began = time.monotonic()
                sight = run.look(replace(question, now=time.time(), sources=sources))
                explanation.explain(sight)
                seconds.append(time.monotonic() - began)
                assert len(sight.serving) == len(SERVICES), sight.unread
            p95 = statistics.quantiles(seconds[1:], n=20, method="inclusive")[-1]
            print(f"{title}: median {statistics.median(seconds[1:]):.2f} s, p95 {p95:.2f} s")


if __name__ == "__main__":
    main()
