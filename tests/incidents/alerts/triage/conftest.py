import pytest

from aiops.jobs import queue
from incidents import stages
from incidents.alerts import sweeping
from incidents.alerts.ingest import inbox


@pytest.fixture
def wait(db, timeline):
    """Let time pass for triage alone: the clock jumps, and then the sweep runs."""

    def wait(**span):
        timeline.run_for(inbox.DRAIN, stages.TRIAGE, **span)
        queue.enqueue(sweeping.SWEEP)
        timeline.run_for(sweeping.SWEEP, inbox.DRAIN, stages.TRIAGE, seconds=1)

    return wait
