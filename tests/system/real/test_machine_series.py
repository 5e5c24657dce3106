"""The look on series in the shapes that real faults gave in bench.machine's guest."""

import subprocess
from collections import defaultdict

import pytest

from aiops.connectors.models import Connection
from aiops.connectors.prometheus import Prometheus
from tests.support import looks
from tests.support.prometheus import running_prometheus
from tests.support.servers import system_program
from tests.system.real.test_backfilled import ONSET, host, looked, samples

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
    folder, families = tmp_path_factory.mktemp("machine"), defaultdict(list)
    for job, (found, *_) in CASES.items():
        for series, values in (found | {"up": (1, 1)}).items():
            name, _, labels = series.removesuffix("}").partition("{")
            labels = ",".join(filter(None, [f'job="{job}",instance="{job}1:80"', labels]))
            families[name] += [f"{name}{{{labels}}} {it}\n" for it in scraped(job, series, values)]
    (folder / "series").write_text("".join(map("".join, families.values())) + "# EOF\n")
    promtool = system_program("promtool", package="prometheus")
    argv = [promtool, "tsdb", "create-blocks-from", "openmetrics", "series", "data"]
    subprocess.run(argv, cwd=folder, check=True, capture_output=True)
    with running_prometheus(folder) as url:
        yield Prometheus(Connection(name="p", kind="prometheus", config={"url": url}))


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
