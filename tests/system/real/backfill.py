"""Series that change at an onset, in a real Prometheus."""

import re
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from incidents.alerts.senders.labels import LabelMapping
from incidents.investigation.look import run
from incidents.investigation.look.explanation import explain
from incidents.investigation.look.question import Alarm, Question
from incidents.investigation.look.telling import tell
from tests.support.prometheus import running_prometheus
from tests.support.servers import system_program

NOW = int(time.time()) // 7200 * 7200 - 4 * 3600 - 60
ONSET = NOW - 180
TIMES = range(NOW - 1500, NOW + 1, 15)
NAMED_LIKE_COUNTERS = r"jvm_thread_count|system_cpu_count|\w+_active_"
COUNTER = re.compile(rf"(?!{NAMED_LIKE_COUNTERS})\w+_(total|sum|count)\b|node_(netstat|vmstat)")


def exposed(name):
    lines = (Path(__file__).parent / "expositions" / f"{name}.prom").read_text().splitlines()
    return {series: float(value) for series, value in (it.rsplit(" ", 1) for it in lines)}


def target(name, **changes):
    """Each change is (pattern, before the onset, after it): a gauge's value, a counter's rate."""
    found = {
        it: (0, 0) if COUNTER.match(it) else (value, value) for it, value in exposed(name).items()
    }
    for pattern, *values in changes.values():
        fitting = [series for series in found if re.search(pattern, series)]
        assert fitting, pattern
        found |= dict.fromkeys(fitting, tuple(values))
    return found


def host(**changes):
    idle = {"idle": ('mode="idle"', 0.9, 0.9), "clock": ("node_time_seconds", 0, 0)}
    return target("node", **idle | {"synchronised": ("sync_status", 1, 1)} | changes)


def samples(series, before, after):
    for at in TIMES:
        # Backfilling cannot mark a series as ended, so it lingers for five minutes.
        if after is None and at > ONSET - 300:
            return
        if (value := after if at > ONSET else before) is None:
            continue
        if COUNTER.match(series):
            value = before * (min(at, ONSET) - TIMES[0]) + after * max(at - ONSET, 0)
        yield f"{value + at * (series == 'node_time_seconds')} {at}"


@contextmanager
def backfilled(folder, jobs, scraped=lambda job, series, values: samples(series, *values)):
    families = defaultdict(list)
    for job, found in jobs.items():
        for series, values in ({"up": (1, 1)} | found).items():
            name, _, labels = series.removesuffix("}").partition("{")
            labels = ",".join(filter(None, [f'job="{job}",instance="{job}1:80"', labels]))
            families[name] += [f"{name}{{{labels}}} {it}\n" for it in scraped(job, series, values)]
    (folder / "series").write_text("".join(map("".join, families.values())) + "# EOF\n")
    promtool = system_program("promtool", package="prometheus")
    argv = [promtool, "tsdb", "create-blocks-from", "openmetrics", "series", "data"]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    with running_prometheus(folder) as url:
        yield Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))


def looked(prometheus, job, alert, *beside, **more):
    labels, resource_of = {"job": job, "instance": f"{job}1:80"}, LabelMapping().resource
    alarms = [Alarm(alert, resource_of(labels), ONSET + 30, labels)]
    more["includes"] = lambda labels: labels["job"] in (job, *beside)
    sight = run.look(Question(NOW, alarms, resource_of, prometheus, **more))
    return explain(sight), tell(sight, explain(sight)).summary
