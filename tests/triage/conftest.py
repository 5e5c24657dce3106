import pytest

from aiops.core import jobs
from incidents import stages
from incidents.alerts import inbox, sweeping


@pytest.fixture
def wait(db, timeline):
    """Let time pass for triage alone: the clock jumps, and then the sweep runs."""

    def wait(**span):
        timeline.run_for(inbox.DRAIN, stages.TRIAGE, **span)
        jobs.enqueue(sweeping.SWEEP)
        timeline.run_for(sweeping.SWEEP, inbox.DRAIN, stages.TRIAGE, seconds=1)

    return wait
