"""Each case takes the running site, and gives one line: what it measured, and the target."""

import json
import resource
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from aiops.local import postgres
from bench.neighbours import disk
from tests.support.bad_servers import trickling
from tests.support.servers import wait_until
from tests.support.webserver import web_server

_NOTHING = {"status": "success", "data": {"resultType": "vector", "result": []}}
_FIND_TARGETS = """
import statistics, time, psutil
from aiops.connectors.models import Connection
from incidents.catalog.models import Host, Target
from incidents.catalog.resource import Resource
from incidents.catalog.targets import find_target
from django.db import connection, transaction
with transaction.atomic():
    here = Connection.objects.create(name="many", kind="local")
    Host.objects.bulk_create(Host(name=f"h{n}", aliases=[f"a{n}"]) for n in range(10_000))
    Target.objects.bulk_create(
        Target(name=f"t{n}", kind="process", service=f"s{n}", host=f"h{n}", connection=here)
        for n in range(10_000))
    both = psutil.Process(), psutil.Process(connection.connection.info.backend_pid)
    times, before = [], sum(sum(it.cpu_times()[:2]) for it in both)
    for n in range(0, 10_000, 100):
        began = time.perf_counter()
        assert find_target("", Resource(service=f"s{n}", host=f"a{n}"), ["process"]).name == f"t{n}"
        times.append(time.perf_counter() - began)
    cpu = (sum(sum(it.cpu_times()[:2]) for it in both) - before) / len(times)
    transaction.set_rollback(True)
print(statistics.median(times), cpu)
"""


@contextmanager
def _prometheus(site, name, answer):
    """It begins to `answer` so only once it is connected."""
    begun = threading.Event()

    def answering(request):
        if begun.is_set():
            return answer(request)
        return 200, _NOTHING

    with web_server(answering) as server:
        server.handle_error = lambda *_: None
        site.add_prometheus(name, server.url)
        begun.set()
        yield


def _token(site):
    return site.last_line("token", "add", f"bench-{time.time_ns()}", "--role", "responder")


def _probe(site, token, incident, prometheus):
    body = {"probe": "promql", "args": {"query": "up", "prometheus": prometheus}}
    headers = {"Authorization": f"Bearer {token}"}
    return site.web.post(f"/api/v1/incidents/{incident}/run-probe", json=body, headers=headers)


def _timed(call, *arguments):
    began = time.monotonic()
    return call(*arguments), time.monotonic() - began


def trickle(site, _):
    site.investigate("plain", "trickled")
    with trickling(b"HTTP/1.1 200 OK\r\nX-Padding: ") as port:
        config = {"url": f"http://127.0.0.1:{port}", "timeout": "2s"}
        site.apply(connections=[{"name": "trickles", "kind": "prometheus", "config": config}])
        asked = site, _token(site), site.incident_of("trickled"), "trickles"
        # The first call loads the code.
        _probe(*asked[:-1], "none")
        reply, seconds = _timed(_probe, *asked)
    assert "answer" in reply.json()["error"]
    return f"given up after {seconds:.1f} s (target: its time limit, 2 s)"


def hung(site, _):
    over = threading.Event()
    with _prometheus(site, "hangs", lambda _: over.wait() and None):
        alone, stuck = site.investigate("plain", "alone"), [f"stuck-{n}" for n in range(12)]
        site.send("plain", *(well := [f"well-{n}" for n in range(12)]))
        usual = site.investigate("plain", "behind")
        site.wait_for_investigations(*well)
        site.send("hangs", *stuck)
        beside = site.investigate("plain", "beside")
        site.wait_for_investigations(*stuck)
        same = site.investigate("hangs", "same")
        over.set()
    return (
        f"an incident behind 12 that read it takes {beside:.1f} s, and a later one of its own "
        f"{same:.1f} s (target: not slowed; {usual:.1f} s behind 12 others, {alone:.1f} s alone)"
    )


def huge(site, _):
    def series(count, **sample):
        rows = [{"metric": {"job": "big", "instance": f"i{n}"}} | sample for n in range(count)]
        kind = "matrix" if "values" in sample else "vector"
        return json.dumps({"status": "success", "data": {"resultType": kind, "result": rows}})

    points = [[1_800_000_000 + 15 * n, "0.12345678"] for n in range(120)]
    ranges, values = (
        series(8_500, values=points).encode(),
        series(330_000, value=points[0]).encode(),
    )

    def answer(request):
        # With no length, so that it has to be read to be refused.
        return 200, ranges if "range" in request.path else values, {"Content-Length": None}

    with _prometheus(site, "huge", answer):
        site.investigate("huge", *(f"big-{n}" for n in range(8)))
    status = Path(f"/proc/{site.part('investigation')[0].pid}/status").read_text()
    peak = int(status.partition("VmHWM:")[2].split()[0]) / 1024
    size = len(ranges) / 1e6
    return f"replies of {size:.0f} MB: the worker peaks at {peak:.0f} MB (target: under 400)"


def probes(site, _):
    site.investigate("plain", "probed")
    over, asked = threading.Event(), (site, _token(site), site.incident_of("probed"), "stalls")
    with (
        _prometheus(site, "stalls", lambda _: over.wait() and None),
        ThreadPoolExecutor(20) as pool,
    ):
        calls = [pool.submit(_probe, *asked) for _ in range(20)]
        time.sleep(1.5)
        reply, seconds = _timed(site.send, "plain", "meanwhile")
        over.set()
    assert reply.is_success
    refused = sum(call.result().status_code == 503 for call in calls)
    return (
        f"beside 20 that hang, of which {refused} were refused, an alert is taken in "
        f"{seconds * 1000:.0f} ms (target: under 1 s)"
    )


def polls(site, _):
    site.investigate("plain", "watched")
    site.log_in()
    parts, figures = [*site.part("web"), *site.part("postgres")], []

    def used():
        return sum(sum(it.cpu_times()[:2]) for it in parts if it.is_running())

    page = f"/incidents/{site.incident_of('watched')}/"
    for name, path in {"home": "/", "list": "/incidents/", "incident": page}.items():
        each = []
        for _round in range(5):
            before = used()
            for _poll in range(30):
                assert site.web.get(path, headers={"HX-Request": "true"}).status_code == 200
            each.append((used() - before) / 30)
        figures.append(f"{name} {statistics.median(each) * 1000:.1f} ms")
    return f"CPU a poll, with the database's: {', '.join(figures)} (target: under 5)"


def targets(site, _):
    variables = site.variables | {"DATABASE_URL": postgres.url(site.folder / "postgres")}
    argv = [site.process.args[0], "-m", "django", "shell", "-v0", "-c", _FIND_TARGETS]
    variables["DJANGO_SETTINGS_MODULE"] = "aiops.settings"
    told = subprocess.run(argv, env=variables, stdout=subprocess.PIPE, check=True).stdout
    wall, cpu = (float(seconds) * 1000 for seconds in told.split())
    return f"one of 10,000 is found in {wall:.1f} ms, with {cpu:.1f} ms of CPU (target: under 10)"


def services(site, options):
    def cpu():
        server = site.part("postgres")[0]
        # The server's figure includes the backends that have ended.
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + sum(server.cpu_times()[:4])

    def seconds_for(count):
        names, before = [f"of-{count}-{n}" for n in range(count)], cpu()
        site.apply(
            hosts=[{"name": name} for name in names[::10]],
            services=[
                {"name": name, "hosts": [names[n // 10 * 10]], "depends_on": [names[n - 1]]}
                for n, name in enumerate(names)
            ],
        )
        time.sleep(0.2)
        return cpu() - before

    start, counts = seconds_for(0), (options.services // 4, options.services)
    each = [f"{(seconds_for(n) - start) / n * 1000:.1f} ms in a file of {n:,}" for n in counts]
    return f"CPU a service: {', '.join(each)} (target: no more in the larger)"


def clock(site, _):
    """The machine's clock is left alone: to the jobs, it is the same if they all move ahead."""
    sealing = "SELECT FROM core_job WHERE kind = 'audit.seal' AND attempts = 0"
    wait_until(lambda: site.rows(sealing), "the periodic jobs", pause=0.1)
    moved = site.rows("UPDATE core_job SET due_at = due_at + '1 hour' RETURNING id, kind")
    watched = [pk for pk, kind in moved if kind in ("audit.seal", "alerts.sweep")]
    left, began = "SELECT FROM core_job WHERE id = ANY(%s)", time.monotonic()
    wait_until(lambda: not site.rows(left, watched), "them to run again", 120, pause=0.1)
    seconds = time.monotonic() - began
    site.investigate("plain", "after-the-step")
    return f"set back an hour, a job of each 15 s runs after {seconds:.1f} s (target: it goes on)"


def full_disk(site, _):
    seconds = disk.fill_and_free(site)
    return f"paged, then 503 with the cause; ready {seconds:.1f} s after it had room (target: all)"


# Memory comes first, since its figure is the peak of the whole run.
CASES = {
    it.__name__.replace("_", "-"): it
    for it in (huge, polls, hung, trickle, probes, clock, full_disk, targets, services)
}
