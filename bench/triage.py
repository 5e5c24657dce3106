"""Measures triage: many rules, one more alert into a large incident, and more workers.

    python -m bench.triage [rules] [incident] [workers] [--alerts 60000]

It starts a PostgreSQL in a temporary folder, and runs the webhook and the jobs in its own process.
`rules` and `incident` give CPU time, the database's included, so other work hardly changes them.
`workers` is the wall-clock time in which that many processes empty a full inbox, all of one
source. It needs a quiet machine, and cannot gain more than there are cores.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from aiops.local.database import reachable_database
from bench import storm

RULES = 1000
LARGE = 11_000
# None matches an alert of the storm on both sides, so that every alert is placed, as without them.
SILENCES = {
    "equality": 'severity="warning", service="quiet-{n}"',
    "regex": 'severity=~"warning|critical", instance=~".*quiet-{n}(-.*)?"',
}
INHIBIT_RULES = {
    "equality": ('alertname="Down{n}"', 'service="quiet-{n}"'),
    "regex": ('alertname=~"Down{n}.*"', 'instance=~".*quiet-{n}(-.*)?"'),
    "one target side": ('alertname="Down{n}"', 'severity="warning"'),
    "one source side": ('severity="critical"', 'service=~"quiet-{n}-.*"'),
}


class Site:
    def __init__(self):
        from django.db import connection

        from aiops.core.roles import SYSTEM
        from incidents.alerts.ingest.sources import add_source
        from incidents.alerts.models import Source, TriageSettings

        self.connection = connection
        self.source = Source(name=f"bench-{Source.objects.count()}", kind="alertmanager")
        self.token = add_source(self.source, actor=SYSTEM)
        TriageSettings(pk=1, source_rate_limit=10**9).save()

    def execute(self, statement):
        with self.connection.cursor() as cursor:
            cursor.execute(statement)

    def empty(self):
        """Earlier incidents stay, but nothing leads a new alert to them."""
        self.execute("TRUNCATE alerts_alert, alerts_correlationkey, alerts_inhibitor, core_job")
        self.execute("DELETE FROM alerts_inhibitrule; DELETE FROM alerts_silence")

    def post(self, bodies):
        from incidents.alerts.ingest import webhook

        headers = {"authorization": f"Bearer {self.token}"}
        for _, body in bodies:
            request = webhook.Request(self.source.name, "", "", headers, body)
            assert webhook.receive([request])[0][0] == 202

    def triage(self):
        from aiops.jobs.queue import Queue
        from aiops.jobs.runner import run_due

        run_due(Queue.TRIAGE)

    def cpu(self):
        backend = Path(f"/proc/{self.connection.connection.info.backend_pid}/schedstat")
        return Counter(ours=time.process_time(), database=int(backend.read_text().split()[0]) / 1e9)

    def cost_of(self, bodies):
        bodies, before = list(bodies), self.cpu()
        self.post(bodies)
        self.triage()
        return self.cpu() - before


def rules(site, _alerts):
    from incidents.alerts.models import InhibitRule, Silence

    def cost(rows=()):
        site.empty()
        for model in {type(row) for row in rows}:
            model.objects.bulk_create(rows)
        # This opens the incident, and reads the rules.
        site.cost_of(storm.bodies(200, 100))
        return site.cost_of(storm.bodies(4000, 100, repeat_share=0)).total() / 4

    cost()
    base, end = cost(), datetime.now(UTC) + timedelta(days=1)
    print(f"No rules: {base:.3f} ms a new alert")
    cases = {
        f"silences, {name}": [Silence(matchers=text.format(n=n), ends_at=end) for n in range(RULES)]
        for name, text in SILENCES.items()
    }
    for name, (source, target) in INHIBIT_RULES.items():
        cases[f"inhibit rules, {name}"] = [
            InhibitRule(
                name=f"rule-{n}",
                source_matchers=source.format(n=n),
                target_matchers=target.format(n=n),
                equal=["service"],
            )
            for n in range(RULES)
        ]
    for name, rows in cases.items():
        spent = cost(rows)
        print(f"{RULES:,} {name}: {spent:.3f} ms, {spent / base:.2f} times (target: under 2)")


def one_more(site, number, **labels):
    """The cost of the webhook, and of all triage jobs that follow, however long they would wait."""
    body = json.loads(next(storm.bodies(1, 1))[1])
    body["alerts"][0]["labels"] |= {name: text.format(n=number) for name, text in labels.items()}
    spent = site.cost_of([(1, json.dumps(body).encode())])
    soon = "kind = 'incident.triage' AND due_at < now() + '6s'"
    site.execute(f"UPDATE core_job SET due_at = now() WHERE {soon}")
    return spent + site.cost_of([])


def incident(site, _alerts):
    site.empty()
    site.cost_of(storm.bodies(LARGE, 100, repeat_share=0))
    site.execute("ANALYZE")
    one_more(site, 0)
    for name, labels in {
        "like its others": {},
        "with a new name": {"alertname": "New{n}"},
        "of a new service": {"service": "new-{n}"},
    }.items():
        costs = [one_more(site, number, **labels) for number in range(15)]
        total = statistics.median(cost.total() for cost in costs) * 1000
        database = statistics.median(cost["database"] for cost in costs) * 1000
        print(
            f"One more alert into {LARGE:,}, {name}: {total:.1f} ms, of which PostgreSQL "
            f"{database:.1f}"
        )


@contextmanager
def working(site, processes):
    """Each polls for jobs as often as the scheduler would wake it."""
    from aiops.jobs.scheduler import POLL_SECONDS

    def work():
        while not over.wait(POLL_SECONDS):
            site.triage()

    forking = multiprocessing.get_context("fork")
    over = forking.Event()
    site.connection.close()
    started = [forking.Process(target=work) for _ in range(processes)]
    for process in started:
        process.start()
    try:
        yield
    finally:
        over.set()
        for process in started:
            process.join()


def workers(site, alerts):
    from incidents.alerts.ingest import inbox

    bodies, rates = list(storm.bodies(alerts, 100)), {}
    for processes in 1, 2, 4:
        site.empty()
        site.cost_of(storm.bodies(200, 100))
        site.post(bodies)
        began = time.perf_counter()
        with working(site, processes):
            while inbox.inbox_pending():
                time.sleep(0.05)
            rates[processes] = alerts / (time.perf_counter() - began)
        print(
            f"Workers: {processes}, on {os.cpu_count()} cores: {rates[processes]:,.0f} alerts/s, "
            f"{rates[processes] / rates[1]:.2f} times one (target: more with more)"
        )


def main():
    cases = {case.__name__: case for case in (rules, incident, workers)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", help=", ".join(cases))
    parser.add_argument("--alerts", type=int, default=60_000, help="in the inbox, for `workers`")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {min(unknown)}")

    with tempfile.TemporaryDirectory() as folder:
        os.environ.pop("DATABASE_URL", None)
        os.environ.update(AIOPS_DATA_DIR=f"{folder}/data", AIOPS_EMBEDDING_MODEL="none")
        with reachable_database(create=True):
            from django.core.management import call_command

            from aiops.core.memory import settle_heap
            from aiops.jobs.registry import handlers

            call_command("migrate", verbosity=0)
            site = Site()
            handlers()
            settle_heap()
            for name in options.cases or cases:
                cases[name](site, options.alerts)


if __name__ == "__main__":
    main()
