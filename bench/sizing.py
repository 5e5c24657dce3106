"""Measures what an alert and an incident cost: CPU time, queries, WAL and bytes stored.

    python -m bench.sizing [--alerts 20000] [--incidents 30]

It starts what `aiops up` starts, in a temporary folder, with no model and no embeddings. These are
counts and CPU seconds, so other work on the machine hardly changes them. What the idle
installation uses in the same time is taken off. Stored bytes are the growth of all tables and
indexes, after a vacuum. The measuring's own queries are not counted.

An incident is counted with all that it sets off: its pages, its second look, and the whole watch
after a fix. The look's readings grow with the estate, so incidents escalate once with no targets
and once with them. A fix needs targets, and its readings are shown apart: their time in the
worker, taken again alone, and that of the programs which the investigation ran on the hosts. Of
those, one for each incident is its runbook's check.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import psycopg

from aiops.local import postgres
from aiops.local.ports import LOOPBACK, free_ports
from aiops.local.stack import QUEUES, running_stack
from bench import storm

PARTS = ["web", "scheduler", *QUEUES, "postgres", "valkey"]
IDLE_SECONDS = 60
LONE_SECONDS = 0.25
WARM_UP = 12
QUOTA = 10_000
_TOTALS = """
SELECT (SELECT sum(calls) FROM pg_stat_statements WHERE userid = 'aiops'::regrole),
       (SELECT sum(calls) FROM pg_stat_statements
        WHERE userid = 'aiops'::regrole AND query LIKE '%count(DISTINCT key)%'),
       pg_current_wal_insert_lsn() - '0/0',
       (SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables)
"""
# Deadlines and periodic jobs lie ahead; anything else is work that is still to be counted.
_BUSY = """
SELECT 1 FROM core_job WHERE key <> '' AND (due_at < now() + '5s' OR lease_token IS NOT NULL)
UNION ALL SELECT 1 FROM alerts_delivery WHERE outcome = 'pending' LIMIT 1
"""
_SOON = """
UPDATE core_job SET due_at = now()
WHERE key <> '' AND due_at BETWEEN now() AND now() + '5s' AND lease_token IS NULL
"""


class Site:
    def __init__(self, stack, folder, port):
        self.stack, self.folder, self.port = stack, folder, port
        url = stack.variables["DATABASE_URL"]
        with psycopg.connect(url, autocommit=True) as owner:
            owner.execute("CREATE EXTENSION pg_stat_statements; CREATE USER meter SUPERUSER")
        self.database = psycopg.connect(url, user="meter", autocommit=True)
        self.meter = psutil.Process(self.database.info.backend_pid)
        self.source = self.aiops("source", "add", "bench", "--kind=alertmanager")
        self.token = self.aiops("token", "add", "bench", "--role=admin")
        self.idle = Counter()

    def aiops(self, *argv):
        return self.stack.run("aiops", *argv, capture_output=True, check=True).stdout.split()[-1]

    def post(self, requests, path="ingest/bench", token=""):
        _, failures = storm.post_all(self.port, f"/api/v1/{path}", requests, token or self.source)
        assert not failures, f"{path} refused {failures} requests"

    def wait_for(self, statement, rows):
        deadline = time.monotonic() + 600
        while len(found := self.database.execute(statement).fetchall()) != rows:
            assert time.monotonic() < deadline, f"{len(found)} rows, not {rows}: {statement}"
            time.sleep(0.5)
        return found

    def totals(self):
        self.wait_for(_BUSY, 0)
        used = Counter(seconds=time.monotonic())
        for part in PARTS:
            leader = psutil.Process(json.loads(self._record(part))[0])
            for process in {leader, *leader.children(recursive=True)} - {self.meter}:
                with suppress(psutil.NoSuchProcess):
                    times = process.cpu_times()
                    used[part] += sum(times[:4])
                    # A program's time passes to its parent when it ends.
                    used[f"{part} programs"] += sum(times[2 if process is leader else 0 : 4])
        row = self.database.execute(_TOTALS).fetchone()
        used.update(dict(zip(["queries", "polls", "wal", "stored"], map(float, row), strict=True)))
        return used

    def cost(self, work):
        self.database.execute("VACUUM")
        before = self.totals()
        work()
        used = self.totals()
        used.subtract(before)
        if self.idle:
            # The scheduler polls less often on a busy machine, so its polls are counted out.
            used["queries"] -= used["polls"]
        used.subtract({name: rate * used["seconds"] for name, rate in self.idle.items()})
        self.database.execute("VACUUM")
        used["stored"] = float(self.database.execute(_TOTALS).fetchone()[3]) - before["stored"]
        return used

    def _record(self, part):
        return (self.folder / "run" / f"{part}.process").read_text()


def fill(site, services):
    for name in services:
        (folder := site.folder / "estate" / name).mkdir(parents=True, exist_ok=True)
        (folder / "app.log.1").write_bytes(b"x" * QUOTA)
        os.utime(folder / "app.log.1", (0, 0))


def configure(site, services, pager):
    logs = site.folder.resolve() / "estate"
    targets = [
        {"name": name, "kind": "folder", "service": name}
        | {"connection": "here", "write_connection": "here-write"}
        | {"config": {"path": str(logs / name), "quota_bytes": QUOTA, "deletable": ["*.log.*"]}}
        for name in services
    ]
    fill(site, services)
    secrets = {"url": pager, "signing_secret": "sixteen-characters"}
    configuration = {
        "connections": [
            {"name": "here", "kind": "local"},
            {"name": "here-write", "kind": "local", "access": "write"},
        ],
        "targets": targets,
        "channels": [{"name": "pager", "kind": "webhook", "secrets": secrets}],
        "routes": [{"name": "all", "min_severity": "warning", "levels": [{"channels": ["pager"]}]}],
        "settings": {
            "triage": {"group_wait": "0s", "storm_incidents": 10_000},
            # The gates are tried as often as in the usual five minutes: at its start and its end.
            "policy": {"max_actions_per_hour": 10_000, "longest_watch": "30s"},
        },
    }
    (site.folder / "site.yaml").write_text(json.dumps(configuration))
    site.aiops("apply", str(site.folder / "site.yaml"))


def one_alert_each(services, name, started, status="firing"):
    for service in services:
        labels = {"alertname": name, "service": service, "severity": "warning"}
        ends = datetime.now(UTC).isoformat() if status == "resolved" else "0001-01-01T00:00:00Z"
        alert = {"status": status, "labels": labels, "startsAt": started, "endsAt": ends}
        yield 1, json.dumps({"groupKey": service, "alerts": [alert]}).encode()


def escalate(site, services):
    site.post(one_alert_each(services, "Unheard", datetime.now(UTC).isoformat()))
    site.wait_for(_incidents(services, "escalated"), len(services))
    site.wait_for("SELECT 1 FROM core_job WHERE kind = 'incident.look'", 0)


def fix(site, services):
    started = datetime.now(UTC).isoformat()
    site.post(one_alert_each(services, "DiskFull", started))
    pending = "SELECT id FROM remediation_approvalrequest WHERE state = 'pending'"
    for (request,) in site.wait_for(pending, len(services)):
        site.post([(1, b"{}")], f"approvals/{request}/approve", site.token)
    site.wait_for(_incidents(services, "verifying"), len(services))
    site.post(one_alert_each(services, "DiskFull", started, "resolved"))
    site.wait_for(_incidents(services, "resolved"), len(services))


def _incidents(services, status):
    names = ",".join(services)
    chosen = f"service = ANY('{{{names}}}') AND status = '{status}'"
    return f"SELECT 1 FROM incidents_incident WHERE {chosen}"


@contextmanager
def pager():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


def hasten(site):
    """What news sets off minutes later is part of its cost."""
    later = "kind IN ('incident.triage', 'incident.look') AND lease_token IS NULL"
    long_ago = "now() - '1h'::interval"
    site.database.execute(f"UPDATE alerts_incidenttriage SET investigated_at = {long_ago}")
    while site.database.execute(f"UPDATE core_job SET due_at = now() WHERE {later}").rowcount:
        site.wait_for(_BUSY, 0)


def report(name, used, count):
    cpu = {part: 1000 * used[part] / count for part in PARTS}
    most = sorted(cpu, key=cpu.get, reverse=True)[:3]
    each = [f"{used[figure] / count:,.0f}" for figure in ("wal", "stored")]
    cells = [name, f"{sum(cpu.values()):,.2f}", f"{used['queries'] / count:,.2f}", *each]
    print("|", " | ".join([*cells, ", ".join(f"{p} {cpu[p]:.2f}" for p in most)]), "|", flush=True)


def report_fixes(site, services):
    used = site.cost(lambda: fix(site, services))
    report("Incident, fixed", used, len(services))
    # As the look found them.
    fill(site, services)
    done = site.stack.run(
        "bench.look_cost", "first-0", *services, stdout=subprocess.PIPE, check=True
    )
    seconds, queries = json.loads(done.stdout)
    seconds += used["investigation programs"]
    cells = [f"{1000 * seconds / len(services):,.2f}", f"{queries / len(services):,.2f}"]
    print("| Of which the look's readings |", " | ".join(cells), "| | | |", flush=True)


def report_lone_alerts(site):
    """Each joins the incident that the storms have made, and is done with before the next."""

    def trickle(requests):
        for request in requests:
            site.post([request])
            time.sleep(LONE_SECONDS)
            # To sit out the seconds in which news is gathered would only add the noise of idling.
            if site.database.execute(_SOON).rowcount:
                time.sleep(LONE_SECONDS)
            site.wait_for(_BUSY, 0)
        hasten(site)

    site.database.execute("ANALYZE")
    trickle(storm.bodies(20, 1, repeat_share=0))
    alike = list(storm.bodies(100, 1, repeat_share=0))
    report("New alert, alone", site.cost(lambda: trickle(alike)), len(alike))
    news = [
        (count, body.replace(b"service-", b"new-"))
        for count, body in storm.bodies(30, 1, repeat_share=0)
    ]
    used = site.cost(lambda: trickle(news))
    report("New alert, alone, of a new service", used, len(news))
    print(f"| Of which the one look | {1000 * used['investigation'] / len(news):,.2f} | | | | |")


def measure_idling(site):
    site.idle = Counter()
    idle = site.cost(lambda: time.sleep(IDLE_SECONDS))
    # A vacuum gives back more than idling stores.
    idle["stored"] = max(idle["stored"], 0)
    report("Idle second", idle, idle["seconds"])
    idle["queries"] -= idle["polls"]
    site.idle = {name: idle[name] / idle["seconds"] for name in [*PARTS, "queries", "wal"]}


def numbered(name, count):
    return [f"{name}-{number}" for number in range(count)]


def measure(site, alerts, incidents):
    with pager() as url:
        configure(site, [], url)
        # The first ones pay for imports, and for each database connection's first plans.
        escalate(site, numbered("first", WARM_UP))
        site.post(storm.bodies(1000, 100, repeat_share=0))
        # Or its investigation would pass for idling.
        site.wait_for("SELECT 1 FROM incidents_incident WHERE status = 'escalated'", WARM_UP + 1)
        hasten(site)
        print("| Each | CPU ms | Queries | WAL bytes | Stored bytes | Most CPU ms |")
        print("|---|--:|--:|--:|--:|---|")
        measure_idling(site)

        many = list(storm.bodies(alerts, 100, repeat_share=0))
        report("New alert, 100 a request", site.cost(lambda: site.post(many)), alerts)
        report("Repeated alert, 100 a request", site.cost(lambda: site.post(many)), alerts)
        report_lone_alerts(site)
        used = site.cost(lambda: escalate(site, numbered("unknown", incidents)))
        report("Incident, escalated, with nothing to read", used, incidents)

        disks = numbered("disk", WARM_UP + incidents)
        configure(site, disks, url)
        escalate(site, numbered("second", WARM_UP))
        fix(site, disks[:WARM_UP])
        measure_idling(site)
        used = site.cost(lambda: escalate(site, numbered("unheard", incidents)))
        report(f"Incident, escalated, with {len(disks)} folders to read", used, incidents)
        report_fixes(site, disks[WARM_UP:])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--alerts", type=int, default=20_000)
    parser.add_argument("--incidents", type=int, default=30)
    options = parser.parse_args()
    for name in [name for name in os.environ if re.match("AIOPS_(?!CACHE|CONDA)", name)]:
        del os.environ[name]
    os.environ["AIOPS_EMBEDDING_MODEL"] = "none"
    with tempfile.TemporaryDirectory(prefix="aiops-sizing-") as name:
        folder, (port,) = Path(name), free_ports(1)
        postgres.server(folder / "postgres")
        with (folder / "postgres" / "postgresql.auto.conf").open("a") as settings:
            settings.write("shared_preload_libraries = 'pg_stat_statements'\n")
        with running_stack(folder, LOOPBACK, port, given={}) as stack:
            measure(Site(stack, folder, port), options.alerts, options.incidents)


if __name__ == "__main__":
    main()
