"""Breaks small real services, one for each instrumentation library, and scores the look.

    python -m bench.instrumented [--only go otel-java/heap ...] > results.jsonl

Each case has a process of its own, which gets three requests a second and which Prometheus scrapes
every two. After a healthy minute, a false alarm on it must get no cause: that is its control. Then
it is broken, and looked at 15 seconds after its rule fires, by its metrics and then with its log.

It needs npm, javac 17, micromamba and the Debian packages that docs/benchmarks.md lists. The
http-probe cases take root, for port 53 on loopback and a resolv.conf of their own.
"""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
os.environ.setdefault("AIOPS_SECRET_KEY", "only-for-this-benchmark-" * 3)
django.setup()

from bench.instrumented.cases import CASES, FAULTS, HEAVY, Case, rules  # noqa: E402
from bench.instrumented.looking import look  # noqa: E402
from bench.instrumented.services import Service, start  # noqa: E402
from bench.instrumented.traffic import visitors  # noqa: E402
from tests.support.prometheus import query, running_prometheus  # noqa: E402

# In seconds.
WARMING, HEALTHY, UNTIL_ALERT, UNTIL_LOOK = 10, 60, 75, 15
Result = dict[str, Any]


def control(url: str, case: Case, service: Service) -> Result:
    address, labels = service.targets[0]
    alert = {"alertname": FAULTS[case.fault][0], "job": case.job}
    alert["instance"] = labels.get("instance", address)
    said = look(url, alert, time.time() - UNTIL_LOOK, time.time(), service.log)
    return said | {"right": not said["failure_mode"]}


def broken(url: str, services: dict[Case, Service]) -> Iterator[tuple[Case, Result]]:
    for service in services.values():
        service.break_it()
    waiting, fired = dict(services), dict[Case, tuple[float, dict[str, str]]]()
    deadline = time.time() + UNTIL_ALERT
    while waiting:
        time.sleep(1)
        firing = [it["metric"] for it in query(url, 'ALERTS{alertstate="firing"}')]
        seen = time.time()
        for case, service in list(waiting.items()):
            alert, right = FAULTS[case.fault]
            for it in firing:
                if (it["alertname"], it["job"]) == (alert, case.job):
                    labels = {name: it[name] for name in it.keys() - {"__name__", "alertstate"}}
                    fired.setdefault(case, (seen, labels))
            if case not in fired and seen > deadline:
                del waiting[case]
                yield case, {"alert": None}
            elif case in fired and seen > fired[case][0] + UNTIL_LOOK:
                del waiting[case]
                (since, labels), now = fired[case], time.time()
                result: Result = {"alert": labels, "since": since, "now": now}
                for name, log in (("metrics", None), ("with_log", service.log)):
                    said = look(url, labels, since, now, log)
                    result[name] = said | {"right": bool(re.fullmatch(right, said["failure_mode"]))}
                yield case, result


def results(cases: list[Case], folder: Path, libraries: Path) -> Iterator[Result]:
    with ExitStack() as stack:
        ends = {case: stack.enter_context(ExitStack()) for case in cases}
        services = {it: start(it, folder / it.job, libraries, ends[it]) for it in cases}
        stack.enter_context(visitors([it.port for it in services.values() if it.port]))
        time.sleep(WARMING)
        jobs = {case.job: it.targets for case, it in services.items()}
        url = stack.enter_context(
            running_prometheus(folder / "prometheus", jobs, rules(cases), "2s")
        )
        time.sleep(HEALTHY)
        controls = {case: control(url, case, it) for case, it in services.items()}
        light = [it for it in cases if it.fault not in HEAVY]
        for wave in [light, *([it] for it in cases if it.fault in HEAVY)]:
            for case, result in broken(url, {it: services[it] for it in wave}):
                ends[case].close()
                load = round(os.getloadavg()[0], 1)
                yield {"case": case.name, "control": controls[case], **result, "load": load}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", default=[], help="libraries, faults, or LIBRARY/FAULT")
    parser.add_argument("--libraries", type=Path, default=Path.home() / ".cache/aiops-bench")
    parser.add_argument("--keep", type=Path, help="a new folder, for the logs and the series")
    options = parser.parse_args()
    names = {it: {it.name, it.library, it.fault} for it in CASES}
    if unknown := set(options.only).difference(*names.values()):
        parser.error(f"{unknown.pop()} is none of {', '.join(it.name for it in CASES)}")
    cases = [it for it in CASES if not options.only or names[it] & set(options.only)]
    if os.geteuid() and any(it.library == "http-probe" for it in cases):
        parser.error("http-probe takes root; name the other libraries")

    found = []
    with tempfile.TemporaryDirectory() as temporary:
        folder, libraries = Path(options.keep or temporary).resolve(), options.libraries.resolve()
        for it in (folder, libraries):
            it.mkdir(parents=True, exist_ok=True)
        for result in results(cases, folder, libraries):
            print(json.dumps(result), flush=True)
            found.append(result)
    for name in ("metrics", "with_log", "control"):
        missed = [it["case"] for it in found if not it.get(name, {}).get("right")]
        print(f"{name}: {len(found) - len(missed)} of {len(found)}", *missed, file=sys.stderr)


if __name__ == "__main__":
    main()
