"""Measures what one slow, large or broken party costs everybody else.

    python -m bench.neighbours [CASE ...]

It runs `aiops up` in a temporary folder, and prints a line for each case. `full-disk` mounts a file
system, which takes root. `--services 10000` applies a file of full size.
"""

import argparse
import os
import tempfile
from pathlib import Path

from django.conf import settings

from bench.neighbours import disk
from bench.neighbours.cases import CASES
from bench.neighbours.site import running_site


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--services", type=int, default=1000)
    options = parser.parse_args()
    chosen = options.cases or list(CASES)
    if unknown := set(chosen) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()}")
    if "full-disk" in chosen and os.geteuid():
        parser.error("full-disk takes root; name the other cases")

    # The fake servers look for a database connection to close.
    settings.configure()
    megabytes = disk.MEGABYTES if "full-disk" in chosen else 0
    with tempfile.TemporaryDirectory() as folder, running_site(Path(folder), megabytes) as site:
        for name in filter(chosen.__contains__, CASES):
            print(f"{name}: {CASES[name](site, options)}", flush=True)
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
