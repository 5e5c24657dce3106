"""Measures the time from the webhook's answer to the start of an unattended action.

    python -m bench.reaction

It starts what `aiops up` starts, in a temporary folder, with the group wait at 0 and the shipped
runbook `service-down` on the allow-list. Each sample is one alert for a service of its own, which
is a stopped program under a real supervisord. The clock stops when the intent is recorded, just
before supervisord is called; the restart must then succeed, or the run fails.

A storm is 10,000 new alerts on 50 other services, from the same source, over 8 connections. The
measured alert is posted after half of them or after all of them, in turn, and waits behind those.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from aiops.local.ports import free_ports
from aiops.local.stack import running_stack
from bench import storm
from bench.intake import Product

STORM_ALERTS, PER_REQUEST = 10_000, 100


@contextmanager
def stopped_programs(folder, names):
    """Yields the socket of a supervisord that has not started any of `names`."""
    socket, config = folder / "s.sock", folder / "supervisord.conf"
    config.write_text(
        f"[supervisord]\nnodaemon=true\nsilent=true\nchildlogdir={folder}\n"
        f"[unix_http_server]\nfile={socket}\n"
        "[rpcinterface:supervisor]\n"
        "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n"
        + "".join(
            f"[program:{name}]\ncommand=sleep 3600\nautostart=false\nstartsecs=0\n"
            for name in names
        )
    )
    argv = [sys.executable, "-m", "supervisor.supervisord", "-c", config]
    server = subprocess.Popen(argv, cwd=folder)
    try:
        yield socket
    finally:
        server.terminate()
        server.wait()


def configuration(names, socket):
    return {
        "connections": [
            {"name": "read", "kind": "local"},
            {"name": "write", "kind": "local", "access": "write"},
        ],
        "targets": [
            {
                "name": name,
                "kind": "process",
                "service": name,
                "connection": "read",
                "write_connection": "write",
                "config": {"manager": "supervisor", "name": name, "socket": str(socket)},
            }
            for name in names
        ],
        "allowed_runbooks": [{"name": "service-down"}],
        "settings": {
            "triage": {"group_wait": "0s"},
            # Or each sample would wait minutes for the watch after the one before.
            "policy": {"max_actions_per_hour": len(names), "longest_watch": "0s"},
        },
    }


def react(product, service):
    """Seconds from the answer to the intent."""
    alert = {
        "status": "firing",
        "labels": {"alertname": "ServiceDown", "service": service, "severity": "critical"},
        "startsAt": datetime.now(UTC).isoformat(),
    }

    def post(**changes):
        body = {"receiver": "aiops", "groupKey": service, "alerts": [alert | changes]}
        assert product.post([(1, json.dumps(body).encode())]), "the webhook refused the alert"

    post()
    answered = time.time()
    done = "SELECT started_at FROM remediation_step WHERE target_name = %s AND state = 'done'"
    while not (row := product.database.execute(done, [service]).fetchone()):
        if time.time() > answered + 120:
            why = "SELECT status, status_reason FROM incidents_incident WHERE service = %s"
            found = product.database.execute(why, [service]).fetchall()
            raise SystemExit(f"{service} was not restarted: {found}")
        time.sleep(0.2)
    post(status="resolved", endsAt=datetime.now(UTC).isoformat())
    return row[0].timestamp() - answered


def react_in_storm(product, service, after_share):
    requests = list(storm.bodies(STORM_ALERTS, PER_REQUEST, repeat_share=0, prefix=f"x{service}"))
    reached = Event()

    def counted():
        for number, request in enumerate(requests, start=1):
            if number >= len(requests) * after_share:
                reached.set()
            yield request

    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(product.post, counted())
        reached.wait()
        seconds = react(product, service)
        assert taken.result() == STORM_ALERTS, "part of the storm was refused"
    product.wait_until_triaged()
    return seconds


def wait_until_idle(product):
    busy = (
        "SELECT FROM core_job WHERE due_at <= now() OR lease_token IS NOT NULL "
        "UNION SELECT FROM remediation_execution WHERE settled_at IS NULL"
    )
    while product.database.execute(busy).rowcount:
        time.sleep(0.2)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--idle", type=int, default=30, help="samples with nothing else to do")
    parser.add_argument("--storms", type=int, default=4)
    options = parser.parse_args()
    if options.idle < 2 or options.storms < 1:
        parser.error("give at least 2 idle samples and 1 storm")

    names, port = [f"app-{n}" for n in range(1 + options.idle + options.storms)], free_ports(1)[0]
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        socket = held.enter_context(stopped_programs(folder, names))
        stack = held.enter_context(running_stack(folder / "data", "127.0.0.1", port, given={}))
        (folder / "site.yaml").write_text(json.dumps(configuration(names, socket)))
        stack.run(
            "aiops", "apply", str(folder / "site.yaml"), check=True, stdout=subprocess.DEVNULL
        )
        product, services = Product(stack, port), iter(names)

        def sample(measure, *arguments):
            wait_until_idle(product)
            return measure(product, next(services), *arguments)

        print(f"The first fix after a start: {sample(react):.2f} s")
        idle = [sample(react) for _ in range(options.idle)]
        cuts = statistics.quantiles(idle, n=20, method="inclusive")
        print(f"Idle, {len(idle)} samples: p50 {cuts[9]:.2f} s, p95 {cuts[18]:.2f} s")
        storms = [sample(react_in_storm, (0.5, 1)[n % 2]) for n in range(options.storms)]
        print(f"In a storm of {STORM_ALERTS:,}: {', '.join(f'{s:.2f} s' for s in storms)}")
        print(f"{os.cpu_count()} cores; load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
