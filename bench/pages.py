"""Times every page, list call and audit search on a large database: python -m bench.pages

The database (see `bench.filling`) is made on the server that DATABASE_URL names, and kept there for
the next run; without DATABASE_URL, on a temporary server. Requests go through Django with all its
middleware, one at a time and without a socket: as an admin, and where they are allowed, as an
approver who is confined to one of the 20 teams. The first request to each address is not counted.
Each query is held to one core.

It exits with 1 if an address fails, or takes more than 300 ms at the 95th percentile.
"""

import argparse
import logging
import math
import os
import re
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import django
import psutil
import psycopg
from psycopg import sql

TARGET_MS = 300
# Not pages, or not the database's work.
LEFT_OUT = re.compile("login|logout|oidc|schema|docs|mcp|ingest|export|verify|alert_chart")
INCIDENT_FILTERS = [
    "status=resolved",
    "status=&q=disk",
    "status=&q=连接",
    "status=&q=nothing-has-this",
    "status=&q=rarealert",
    "status=resolved&since=2000-01-01&merged=false",
    "status=&service=service-7&severity=critical",
    "status=&team=team-2",
    "status=&source=source-4",
]
ALERT_FILTERS = [
    "page_size=1000",
    "status=firing",
    "status=expired",
    "status=superseded",
    "source=source-1",
    "source=source-4",
    "name=RareAlert",
    "service=service-7",
    "service=nothing-has-this",
    "severity=info&status=expired",
]
AUDIT_SEARCHES = [
    "q=disk",
    "q=quokka",
    "q=nothinghasthis",
    "q=certif",
    "q=host-1234",
    "q=磁盘",
    "q=证书",
    "q=disk+latency",
    "q=logged+deleted",
    "q=%2342",
    "actor=person-7",
    "actor=nobody",
    "kind=configuration",
    "kind=login&actor=person-7",
    "kind=login&actor=system",
    "kind=approval&q=quokka",
    "kind=login&q=disk",
    "object_type=catalog.service&object_id=7",
    "until={long_ago}",
    "since={long_ago}&until={long_ago}&q=磁盘",
    "before=1000",
    "before=1000&q=disk",
]


def prepare(name, scale, refill):
    """Point Django at the filled database."""
    if not (server := os.environ.get("DATABASE_URL")):
        from tests.database import start_database

        server = start_database()
    database = sql.Identifier(name)
    with psycopg.connect(server, autocommit=True) as admin:
        note = admin.execute(
            "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s",
            [name],
        ).fetchone()
        if note and not (note[0] or "").startswith("bench.pages"):
            sys.exit(f"The database {name} was not made by this benchmark. Name another.")
        filled = f"bench.pages at scale {scale}"
        comment = sql.SQL("COMMENT ON DATABASE {} IS {}")
        if refill := refill or note != (filled,):
            admin.execute(sql.SQL("DROP DATABASE IF EXISTS {}").format(database))
            admin.execute(sql.SQL("CREATE DATABASE {}").format(database))
            admin.execute(comment.format(database, "bench.pages, being filled"))
            # As on the server that `aiops up` starts.
            for setting in ("jit = off", "random_page_cost = 1.1"):
                admin.execute(sql.SQL("ALTER DATABASE {} SET " + setting).format(database))
        os.environ["DATABASE_URL"] = re.sub(r"(://[^/]*)/[^?]*", rf"\1/{name}", server, count=1)
        os.environ.setdefault("AIOPS_SECRET_KEY", "only-for-the-benchmark")
        os.environ["DJANGO_SETTINGS_MODULE"] = "aiops.settings"
        django.setup()
        from django.core.management import call_command

        from bench.bulk_sql import execute
        from bench.filling import fill

        call_command("migrate", verbosity=0)
        if refill:
            started = time.monotonic()
            fill(scale)
            execute("VACUUM ANALYZE")
            admin.execute(comment.format(database, filled))
            print(f"Filled in {time.monotonic() - started:.0f} s", flush=True)


def client_of(name, role, teams):
    from django.contrib.auth.models import User
    from django.test import Client

    from aiops.accounts.models import ApiToken, Profile
    from aiops.accounts.tokens import issue_token
    from aiops.core.roles import SYSTEM

    user, _ = User.objects.get_or_create(username=name)
    Profile.objects.update_or_create(user=user, defaults={"role": role, "confined": bool(teams)})
    user.teams.set(teams)
    ApiToken.objects.filter(name=name).delete()
    token = issue_token(name, role, actor=SYSTEM, user=user)
    client = Client(headers={"Authorization": f"Bearer {token}", "Host": "127.0.0.1"})
    client.force_login(user)
    return client


def addresses(storm, old):
    """Each route that needs no argument but an incident, and the filters that could be slow."""
    from django.contrib import admin
    from django.urls import NoReverseMatch, get_resolver, reverse

    from aiops.commands import INCIDENT_COMMANDS

    root = get_resolver()
    names = [name for name in root.reverse_dict if isinstance(name, str)]
    console = root.namespace_dict["console"][1].reverse_dict
    names += [f"console:{name}" for name in console if isinstance(name, str)]
    for name in sorted(names):
        if LEFT_OUT.search(name) or re.sub("^api-|^console:", "", name) in INCIDENT_COMMANDS:
            continue
        for arguments in ({}, {"id": storm}, {"id": old}):
            try:
                url = reverse(name, kwargs=arguments)
            except NoReverseMatch:
                continue
            if not arguments or "/incidents/" in url:
                yield url
    yield from (f"/incidents/{storm}/all/{part}/" for part in ("alerts", "evidence", "timeline"))
    yield f"/incidents/{storm}/split/"
    yield "/runbooks/disk-full/"
    yield reverse("console:runbook_backtest", args=["disk-full", 1])
    yield from (f"/incidents/?{query}" for query in [*INCIDENT_FILTERS, "status=&before=100"])
    yield from (f"/api/v1/incidents?{query}" for query in [*INCIDENT_FILTERS, "page_size=1000"])
    yield from (f"/api/v1/alerts?{query}" for query in [*ALERT_FILTERS, f"incident={storm}"])
    # A cursor at id 100: the last pages.
    yield from (f"/api/v1/{rows}?cursor=cD0xMDA%3D" for rows in ("incidents", "alerts"))
    yield from (f"{page}?days=90" for page in ("/insights/", "/api/v1/insights"))
    yield "/admin/"
    admin.autodiscover()
    for model in admin.site._registry:
        yield reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
    for query in ("q=nothing-has-this", "status__exact=escalated", "p=900"):
        yield f"/admin/incidents/incident/?{query}"
    yield f"/admin/incidents/incident/{storm}/change/"
    yield "/admin/alerts/source/104/change/"
    for search in AUDIT_SEARCHES:
        yield "/admin/core/auditentry/?" + search.format(
            long_ago=datetime.now(UTC).date() - timedelta(200)
        )
    yield from (f"/api/v1/audit?{search}" for search in ("q=disk", "q=证书", "actor=person-7"))


def cpu_seconds():
    """Django's, and that of its database process if that is on this machine."""
    from django.db import connection

    with suppress(psutil.Error):
        backend = psutil.Process(connection.connection.info.backend_pid)
        if backend.name() == "postgres":
            return time.process_time() + sum(backend.cpu_times()[:2])
    return time.process_time()


def measure(client, url, runs):
    """Milliseconds of each request, the least CPU time, and the last one's queries."""
    from django.db import connection

    queries, times, cpu = [], [], []

    def note(execute, statement, parameters, many, context):
        started = time.perf_counter()
        result = execute(statement, parameters, many, context)
        queries.append(((time.perf_counter() - started) * 1000, statement, parameters))
        return result

    with connection.execute_wrapper(note):
        for _ in range(runs):
            queries.clear()
            started, worked = time.perf_counter(), cpu_seconds()
            client.get(url, follow=True)
            times.append((time.perf_counter() - started) * 1000)
            cpu.append((cpu_seconds() - worked) * 1000)
    return sorted(times), min(cpu), queries


def explain(queries):
    from bench.bulk_sql import execute

    _, statement, parameters = max(queries, key=lambda query: query[0])
    for (line,) in execute(f"EXPLAIN ANALYZE {statement}", parameters):
        print("       ", line[:200])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--database", default="bench_pages")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--refill", action="store_true", help="even if it is filled already")
    parser.add_argument("--runs", type=int, default=20, help="for each address; 0 only fills")
    parser.add_argument("--only", default="", help="a pattern that addresses must contain")
    parser.add_argument("--explain", action="store_true", help="show each slowest query's plan")
    options = parser.parse_args()
    prepare(options.database, options.scale, options.refill)
    if not options.runs:
        return 0
    from aiops.core.memory import settle_heap
    from aiops.core.roles import Role
    from bench.bulk_sql import execute
    from incidents.models import Incident
    from learning.reports.versions import write_report

    # All the work is then in one process, whose CPU time says what a noisy clock cannot.
    execute("SET max_parallel_workers_per_gather = 0")
    storm = Incident.objects.latest("pk")
    old = Incident.objects.filter(team=storm.team_id).earliest("pk")
    for incident in (storm, old):
        write_report(incident.pk)
    # As the web server does.
    settle_heap()
    # Each refused request would log a warning.
    logging.disable(logging.WARNING)
    clients = {
        "admin": client_of("bench-admin", Role.ADMIN, []),
        "team": client_of("bench-team", Role.APPROVER, [storm.team_id]),
    }
    print(f"{'p50 ms':>7} {'p95 ms':>7} {'cpu ms':>7} {'queries':>7}  as     address")
    results, missed = [], []
    for url in filter(re.compile(options.only).search, addresses(storm.pk, old.pk)):
        for who, client in clients.items():
            if who == "team" and url.startswith(("/admin/", "/api/v1/audit")):
                continue
            client.raise_request_exception = False
            status = client.get(url, follow=True).status_code
            if status == 405 or (status == 403 and who == "team"):
                continue
            times, cpu, queries = measure(client, url, options.runs)
            p50, p95 = (times[math.ceil(len(times) * share) - 1] for share in (0.5, 0.95))
            verdict = f"  HTTP {status}" if status != 200 else "  SLOW" if p95 > TARGET_MS else ""
            print(f"{p50:7.0f} {p95:7.0f} {cpu:7.0f} {len(queries):7}  {who:5}  {url}{verdict}")
            results.append((p95, url))
            missed += [url] if verdict else []
            if options.explain and queries:
                explain(queries)
    slowest, url = max(results)
    print(f"{len(results)} measured, {len(missed)} missed. Slowest: {slowest:.0f} ms, {url}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
