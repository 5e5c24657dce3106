from dataclasses import replace

import pytest

from bench.estate import Act, Page
from bench.faults.schedule import KINDS, ROLES, schedule
from bench.faults.verdict import violations
from bench.faults.watched import Ring
from bench.soak import is_flat
from tests.support.fault_records import DRAIN, RESTART, SOUND

REFUSED = [Act("app-6", "drain"), Act("app-6", "restart")]


@pytest.mark.parametrize(
    ("change", "promise"),
    [
        ({}, None),
        ({"stored": SOUND.stored[1:]}, "alert is missing"),
        ({"stored": [("host-1", "firing"), ("app-0", "firing")]}, "alert is missing"),
        ({"acts": [DRAIN, DRAIN, RESTART]}, "ran twice"),
        ({"acts": [DRAIN]}, "recorded of each step"),
        ({"steps": {DRAIN: "done", RESTART: "unknown"}}, "recorded of each step"),
        ({"steps": {DRAIN: "done", RESTART: "failed"}}, "recorded of each step"),
        ({"acts": REFUSED, "steps": dict.fromkeys(REFUSED, "done")}, "recorded of each step"),
        ({"working": [3]}, "stuck"),
        ({"histories": {2: [("detected", 0), ("rca_ready", 100), ("escalated", 200)]}}, "deadline"),
        ({"stalls": ["remediation, at fault 7"]}, "stood still"),
        ({"unattended": {"app-1"}}, "stuck"),
        ({"pages": [Page(2, "New incident")]}, "escalation was delivered"),
        ({"escalations": {2: 2}}, "escalation was delivered"),
        ({"rings": [Ring(2, "bo", 51)]}, "on call"),
        ({"rings": [Ring(2, "bo", 61)]}, None),
        ({"escalations": {2: 1, 3: 0}}, "on call"),
        ({"looks": {2: True, 3: None}}, "had a look"),
        ({"discovered": ["app-0", "app-0"]}, "discovered once"),
        ({"scraped": ["app-0", "app-1"]}, "discovered once"),
        ({"overlaps": 0}, None),
        ({"overlaps": 0, "blows": SOUND.blows * 50}, "not vacuous"),
        ({"audit_problems": ["Entry 7 was edited."]}, "audit log"),
        ({"mishaps": ["web-a ended by itself"]}, "ended when asked"),
        ({"blows": [replace(blow, interrupted=frozenset()) for blow in SOUND.blows]}, "vacuous"),
    ],
)
def test_the_verdict_names_the_promise_that_was_broken(change, promise):
    broken = [name for name, instances in violations(replace(SOUND, **change)).items() if instances]

    assert [promise in name for name in broken] == ([True] if promise else [])


def test_the_seed_fixes_the_faults_and_one_round_has_every_kind():
    faults = schedule(1, 25, lease_seconds=30)

    assert faults == schedule(1, 25, lease_seconds=30) != schedule(2, 25, lease_seconds=30)
    assert {(fault.role, fault.kind) for fault in faults} == {
        ("broker", "wipe"),
        *((role, kind) for role in ROLES for kind in KINDS),
    }


def test_the_soak_tells_a_leak_from_a_warm_up():
    assert is_flat("MB", [100 + min(sample, 50) for sample in range(180)])
    assert not is_flat("MB", [100 + sample / 10 for sample in range(180)])
