"""The look on series in the shapes that real faults gave in bench.machine's guest."""

import pytest

from tests.support import looks
from tests.system.real.backfill import ONSET, backfilled, host, looked, samples

pytestmark = pytest.mark.xdist_group("machine-series")


def disk(waiting, busy, writes):
    """Shares of the time, and writes a second, after the onset."""
    cpu = host(idle=('mode="idle"', 0.9, max(0.9 - waiting, 0)), a=("iowait", 0, waiting))
    return cpu | {
        'node_disk_io_time_seconds_total{device="vda"}': (0, busy),
        'node_disk_write_time_seconds_total{device="vda"}': (0, busy),
        'node_disk_writes_completed_total{device="vda"}': (0, writes),
    }


RAID = {
    'node_md_disks_required{device="md0"}': (2, 2),
    'node_md_disks{device="md0",state="active"}': (2, 1),
    'node_md_disks{device="md0",state="failed"}': (0, 0),
}
SWAP = {"node_memory_SwapTotal_bytes": (1e8, 1e8), "node_memory_SwapFree_bytes": (1e8, 1.5e7)}
# By job: its series, its alert, and all that must be found, the cause first.
CASES = {
    "busy": (disk(0.85, 1, 18), "HostHighCpuLoad", ["disk saturated", "waiting for disks"]),
    "slow": (disk(0.25, 0.3, 1), "HostCpuHighIowait", ["disk slow", "waiting for disks"]),
    "stray": (disk(0, 0.01, 0.05), "HostUnusualDiskWriteLatency", []),
    "raid": (host() | RAID, "HostSoftwareRaidInsufficientDrives", ["RAID degraded"]),
    "swap": (host() | SWAP, "HostSwapIsFillingUp", ["swap nearly full"]),
    "silent-kill": (host(), "HostOomKillDetected", ["out of memory"]),
    "silent": (host(), "HostOomKillDetected", []),
}
SILENCE = range(ONSET - 240, ONSET + 1)


def scraped(job, series, values):
    for sample in samples(series, *values):
        at = int(sample.split()[1])
        if job.startswith("silent") and at in SILENCE:
            yield from [f"0 {at}"] if series == "up" else []
        elif series == "node_vmstat_oom_kill":
            yield f"{3 + (job == 'silent-kill' and at > ONSET)} {at}"
        else:
            yield sample


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    jobs = {job: it[0] for job, it in CASES.items()}
    with backfilled(tmp_path_factory.mktemp("machine"), jobs, scraped) as server:
        yield server


@pytest.mark.parametrize("job", CASES)
def test_a_machines_fault_is_named_and_nothing_untrue_beside_it(prometheus, job):
    _, alert, failure_modes = CASES[job]

    found, summary = looked(prometheus, job, alert)

    findings = filter(None, [found.cause, *found.effects, *found.others])
    assert [it.failure_mode for it in findings] == failure_modes, summary


def test_a_program_that_dies_of_its_disk_says_so_only_once():
    line = 0, "OSError: [Errno 5] Input/output error"

    found, _ = looks.looked(looks.process("shop", "app1", line, running=0, exited=1, exit_code=1))

    assert found.cause.failure_mode == "disk errors"


@pytest.mark.parametrize("said", ["ERROR GET /socket.io/?EIO=4 500", "Error: write EIO"])
def test_a_stray_mention_of_eio_is_no_disk_error(said):
    lines = (0, said), (30, "KeyError: 'sku'")

    found, _ = looks.looked(looks.process("shop", "app1", *lines, running=0, exited=1, exit_code=1))

    assert found.cause.failure_mode == "process crashed"
