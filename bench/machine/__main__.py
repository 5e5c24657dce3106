"""Breaks an emulated Linux machine for real, and scores the causes that the look names.

    python -m bench.machine PACKAGES RULES [--only NAME...] [--keep FOLDER]

PACKAGES holds Debian's linux-image-*-amd64, busybox-static and mdadm, as `apt-get download` gives
them. The guest borrows this machine's /usr, read-only, for systemd, Python and the node exporter.
One JSON line a fault goes to standard output, and the table to standard error.
docs/benchmarks.md gives the method.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import django

from aiops.local.foreground import exit_on_signal
from bench.machine.faults import FAULTS


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m bench.machine",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    add = parser.add_argument
    add("packages", type=Path)
    add("rules", type=Path, help="a folder with the node exporter's public rules")
    add("--only", nargs="+", choices=FAULTS, default=FAULTS, metavar="NAME")
    add("--keep", type=Path, metavar="FOLDER", help="a new folder for the console and the series")
    options = parser.parse_args()
    if not any(options.packages.glob("linux-image-*.deb")):
        parser.error(f"{options.packages} holds no linux-image-*.deb")
    if not any(options.rules.glob("*node-exporter*.yml")):
        parser.error(f"{options.rules} holds no *node-exporter*.yml")

    os.environ.setdefault("DATABASE_URL", "postgresql:///unused")
    os.environ.setdefault("AIOPS_SECRET_KEY", "unused")
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "aiops.settings")
    django.setup()
    from bench.machine.run import run

    exit_on_signal(1)
    faults, verdicts = [FAULTS[name] for name in options.only], Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        with closing(run(faults, options.packages, options.rules, folder)) as results:
            for it in results:
                verdicts[it["verdict"]] += 1
                print(json.dumps(it), flush=True)
                row = f"{it['fault']:<24}{it['verdict']:<20}{it.get('failure_mode', '')}"
                print(row, file=sys.stderr)
    print(*(f"{name}: {count}" for name, count in verdicts.items()), sep=", ", file=sys.stderr)


main()
