"""Changes that the run makes to the product from outside. The product has no switch for them."""

import os
import time
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

REMOVABLE = {
    "single-call": "a worker that finds a lost worker's intent makes the call again",
    "durable-commit": "PostgreSQL confirms a commit before it is on disk",
}


OVERLAPS = "overlaps"
PARTITION_ALERTS = 8


def _dawdling(apply):
    """Half of the time a partition takes as long as a large one, and the other worker joins in."""

    def slow(deliveries):
        if time.monotonic() % 6 < 3:
            time.sleep(1)
        apply(deliveries)

    return slow


def _noting(apply):
    """Leaves a byte for each partition that was begun before an earlier one had ended."""

    def noted(partition):
        with Path(os.environ["AIOPS_DATA_DIR"], OVERLAPS).open("ab") as file:
            file.write(b".")
        return apply(partition)

    return noted


@dataclass(frozen=True)
class Alterations:
    without: str | None = None
    lease_seconds: float | None = None

    def database_settings(self):
        if self.without == "durable-commit":
            return {"synchronous_commit": "off", "wal_writer_delay": "10s"}
        return {"fsync": "on", "synchronous_commit": "on"}

    def apply(self):
        """Called in each process of the product, before it starts."""
        from aiops.jobs import queue
        from incidents.alerts.ingest import draining, inbox
        from incidents.catalog import discovery
        from remediation.execution import intents

        # So that what waits is often several partitions, and both workers triage at once.
        inbox.BATCH_ALERTS = PARTITION_ALERTS
        draining._apply = _dawdling(draining._apply)
        draining._apply_overlapping = _noting(draining._apply_overlapping)
        # Often enough for faults to land in it. A kind of job is frozen.
        object.__setattr__(discovery.DISCOVER_ALL, "every", timedelta(seconds=5))
        # A paused worker would take Prometheus for slow, and leave it alone for minutes.
        discovery._REST = 1
        if self.lease_seconds:
            queue.LEASE = timedelta(seconds=self.lease_seconds)
        if self.without == "single-call":
            intents.recover = intents.carry_out
