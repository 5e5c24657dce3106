"""The short form of `python -m bench.faults`, and the proof that its verdict can be "broken"."""

import sys

import psutil
import pytest

from bench.faults import parts
from bench.faults.verdict import violations
from tests.support.fault_records import SOUND
from tests.support.paths import ROOT
from tests.support.servers import running


@pytest.mark.long
def test_every_promise_holds_through_every_kind_of_fault(tmp_path):
    argv = [sys.executable, "-m", "bench.faults", "--seed=1", "--faults=25", "--lease=4"]
    log = tmp_path / "run.log"
    with running(argv, log, cwd=ROOT) as run:
        status = run.wait(900)

    assert status == 0, log.read_text()
    assert log.read_text().count("\nheld ") == len(violations(SOUND))


def test_only_a_descendant_is_signalled(tmp_path):
    with running(["sleep", "60"], tmp_path / "log") as child:
        ours = psutil.Process(child.pid)
        # Signal 0 is delivered to nobody, and this process is not its own descendant.
        assert parts._send(0, [psutil.Process(), ours]) == [ours]
