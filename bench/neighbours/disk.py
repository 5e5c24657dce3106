"""Fills the site's own disk to the last byte, and frees it again."""

import re
import shutil
import time
from contextlib import suppress

from aiops.core import disk
from aiops.local import reserve
from tests.support.installation import PATIENCE, kill
from tests.support.servers import wait_until

MEGABYTES = 600


def fill(site, leaving):
    mount = site.folder.parent
    assert mount.is_mount(), "only a disk of the site's own may be filled"
    with (mount / "filler").open("ab", buffering=0) as file, suppress(OSError):
        while shutil.disk_usage(mount).free > leaving:
            file.write(bytes(disk.MB))


def fill_and_free(site):
    """Seconds from when there is room until it is ready again."""
    kept = site.folder / "reserve"
    wait_until(lambda: kept.exists() and kept.stat().st_size == reserve.BYTES, "the reserve")
    assert site.send("plain", "before-it-fills").is_success

    fill(site, leaving=100 * disk.MB)
    wait_until(
        lambda: any(b"AIOpsDiskAlmostFull" in it.body for it in site.phone.requests),
        "the page",
        PATIENCE,
    )
    assert site.web.get("/readyz").status_code == 200

    fill(site, leaving=0)
    wait_until(lambda: not kept.exists(), "the reserve to be given up")
    # Whatever filled the disk takes that room too. A PostgreSQL that ends now cannot start again.
    fill(site, leaving=0)
    kill(site.part("postgres"))
    starts = set()

    def keeps_failing():
        # One that takes over a second to fail counts as started, and never as backing off.
        fill(site, leaving=0)
        state = site.supervisorctl("status", "postgres")
        starts.update(re.findall(r"pid (\d+)", state))
        return "BACKOFF" in state or len(starts) > 2

    wait_until(keeps_failing, "PostgreSQL to fail")
    for answer in site.web.get("/readyz"), site.send("plain", "while-it-is-full"):
        assert (answer.status_code, "disk is full" in answer.text) == (503, True), answer.text
    assert site.process.poll() is None

    (site.folder.parent / "filler").unlink()
    freed = time.monotonic()
    wait_until(lambda: site.web.get("/readyz").status_code == 200, "it to be ready", PATIENCE)
    seconds = time.monotonic() - freed
    site.investigate("plain", "afterwards")
    site.wait_for_investigations("before-it-fills")
    firing = "SELECT FROM alerts_alert WHERE name = 'AIOpsDiskAlmostFull' AND status = 'firing'"
    wait_until(lambda: not site.rows(firing), "the alert to end", PATIENCE, pause=0.5)
    return seconds
