import os
import sys

import pytest

from tests.support.probing import observe
from tests.support.servers import running

pytestmark = pytest.mark.django_db
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@needs_proc
def test_a_deleted_file_that_is_held_open_is_found(machine, tmp_path):
    machine.target("folder", path=str(tmp_path))
    with (tmp_path / "held.log").open("wb") as held:
        held.truncate(1 << 30)
        (tmp_path / "held.log").unlink()

        rows = observe("deleted_open_files").data["rows"]

    assert [f"{tmp_path}/held.log (deleted)", 1 << 30, os.getpid()] in [
        [path, size, pid] for path, size, _, pid in rows
    ]


@needs_proc
def test_a_machine_tells_its_memory_and_its_busy_process(local_machine, tmp_path):
    local_machine.target("host")
    name = f"spin) {os.getpid()}"
    with running([local_machine.install(name, "while True: pass")], tmp_path / "log") as process:
        busy = observe("processes", named=name)

    assert (busy.values["top"], busy.data["rows"][0][0]) == (name, process.pid)
    assert busy.values["cpu_percent"] > 0
    assert busy.component == ""
    assert 0 < observe("memory").values["used_percent"] < 100
