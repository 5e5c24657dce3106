"""Kills, pauses and restarts every part of AIOps during a storm, and judges what it did.

    python -m bench.faults --seed 1

It starts a PostgreSQL and a Valkey of its own, two web processes, two schedulers and two workers
for each queue. Alerts storm in, services break, and a runbook fixes them unattended. The seed fixes
the faults and their order; where each one lands also depends on the machine's speed. It exits with
1 if a promise was broken. See docs/benchmarks.md.
"""

import argparse
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from aiops.local.foreground import exit_on_signal
from bench.faults.run import run
from bench.faults.safeguards import REMOVABLE, Alterations
from bench.faults.schedule import schedule
from bench.faults.verdict import exposure, overruns, violations

_USUAL_LEASE_SECONDS = 30
_MOST_SHOWN = 5


def options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=200, help="each 25 hold every kind")
    parser.add_argument("--lease", type=float, help="seconds; a shorter one speeds the run up")
    parser.add_argument(
        "--without",
        choices=REMOVABLE,
        help="; ".join(f"{name}: {effect}" for name, effect in REMOVABLE.items()),
    )
    parser.add_argument("--minutes", type=float, default="inf", help="begin no fault after these")
    parser.add_argument("--keep", type=Path, help="a new folder, for the logs and the database")
    return parser.parse_args()


def report(records):
    """Returns whether every promise held."""

    def listed(counts):
        return ", ".join(f"{number:,} {what}" for what, number in counts.items())

    print(f"\n{len(records.blows)} faults: {listed(Counter(b.kind for b in records.blows))}")
    print(listed(exposure(records)))
    print(f"Incidents by their last event: {listed(records.endings)}")
    if late := overruns(records):
        print(f"{len(late)} deadlines passed. The latest was met after {max(late)[0]:.0f} s.")
    print(f"Steps by state: {listed(Counter(records.steps.values()))}\n")
    verdict = violations(records)
    for promise, broken in verdict.items():
        print(f"BROKEN {promise} ({len(broken):,} times)" if broken else f"held   {promise}")
        for instance in broken[:_MOST_SHOWN]:
            print(f"         {instance}")
    return not any(verdict.values())


def main():
    given, began = options(), time.monotonic()
    exit_on_signal(1)
    if given.keep:
        given.keep.mkdir(parents=True)
    faults = schedule(given.seed, given.faults, given.lease or _USUAL_LEASE_SECONDS)

    def say(news):
        print(f"{time.monotonic() - began:5.0f} s  {news}", flush=True)

    with nullcontext(given.keep) if given.keep else tempfile.TemporaryDirectory() as folder:
        alterations = Alterations(given.without, given.lease)
        records = run(Path(folder).resolve(), faults, alterations, say, 60 * given.minutes)
    say("Done.")
    raise SystemExit(not report(records))


if __name__ == "__main__":
    main()
