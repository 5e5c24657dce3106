"""Which shipped runbook wins an alert, in a world that a test describes."""

from datetime import timedelta

import pytest

from incidents.evidence.probes import PROBES
from incidents.evidence.probes.base import Reading
from runbooks import versions
from runbooks.matching import known_faults
from tests.support.alerts import triage_settings

# What each probe reads where nothing is wrong. PromQL is never staged.
HEALTHY = {
    "certificate": {"days_left": 80},
    "database_locks": {
        "longest_wait_seconds": 0,
        "blockers": 0,
        "idle_blockers": 0,
        "statements_blocking_replication": 0,
    },
    "database_replication": {"is_replica": True, "running": True, "lag_seconds": 0},
    "disk_usage": {"used_percent": 40, "inodes_used_percent": 5},
    "dns": {"resolves": True},
    "journal_logs": {"text": "started"},
    "memory": {"used_percent": 40, "oom_kills": 0},
    "process_status": {"running": True},
    "processes": {"cpu_percent": 95, "memory_bytes": 2**31},
}


def runbooks_for_alerts(with_promql):
    return {
        each.name
        for each in versions.library()
        if each.detect.alerts
        and any(check.probe.startswith("promql") for check in each.diagnose.checks) == with_promql
    }


def staged(name, world):
    """A `run` for the real probe, which may give only values that the probe declares."""
    values = HEALTHY[name] | world.get(name, {})

    def run(probe, scope):
        given = values
        if name.endswith("_logs"):
            given = {"lines": int(probe.contains.casefold() in values["text"].casefold())}
        assert given.keys() <= probe.gives.keys()
        return Reading("Staged.", given)

    return run


@pytest.fixture
def winner(source, monkeypatch):
    triage_settings(group_wait=timedelta(0))
    versions.install_library()

    def win(alert, world):
        for name in HEALTHY:
            monkeypatch.setattr(PROBES[name], "run", staged(name, world))
        for finding in known_faults(alert.incident, [alert]):
            assert not [check.evidence.error for check in finding.checks if check.evidence.error]
            if finding.confidence >= 0.8:
                assert "${" not in " ".join([finding.summary, *finding.reasons])
                return finding.reference.split()[1]
        return None

    return win
