import pytest

from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.roles import SYSTEM, Actor, Role
from incidents import stages
from incidents.states import Status
from remediation import approvals
from runbooks import flags, records, versions
from runbooks.models import AllowedRunbook
from tests.support.fixes import (
    FIXING,
    RUNBOOK,
    allow_unattended,
    diagnosed,
    execution_of,
    fresh,
    reads,
    set_policy,
    turn,
)
from tests.support.jobs import run_jobs
from tests.support.runbooks import definition

BY_THE_RUNBOOK = {"runbook_version": 1}


@pytest.fixture(autouse=True)
def runbook(dials):
    set_policy(cooldown="0:00:00")
    versions.publish(definition(RUNBOOK), actor=SYSTEM)
    return [dials.add(name) for name in "ab"]


def record():
    return records.records()[RUNBOOK]


def test_a_failed_gate_stops_even_a_plan_that_was_already_let_through(dials, timeline):
    allow_unattended()
    diagnosed(turn("a"), verify=[reads("a", 7)], **BY_THE_RUNBOOK)
    run_jobs(*FIXING)
    timeline.jump(minutes=10)
    second = diagnosed(turn("b"), **BY_THE_RUNBOOK)
    run_jobs(stages.PLAN)
    assert execution_of(second).unattended

    # No job of the investigation queue runs.
    run_jobs(stages.VERIFY)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "undo a 0"]
    assert "flagged" in fresh(second).status_reason
    assert (record().hits, record().verified, record().failures) == (2, 0, 1)
    assert "failed verification" in record().flag_reason

    with pytest.raises(ForbiddenError):
        flags.clear_flag(RUNBOOK, actor=Actor("ann", Role.APPROVER))
    flags.clear_flag(RUNBOOK, actor=SYSTEM)
    third = diagnosed(turn("b"))
    run_jobs(*FIXING)
    assert fresh(third).status == Status.RESOLVED


def test_needing_the_same_fix_again_and_again_takes_auto_away(timeline):
    allow_unattended()
    set_policy(repeat_fixes=2)

    def asks_first(target):
        incident = diagnosed(turn(target))
        run_jobs(*FIXING)
        return approvals.pending_request(incident.pk) is not None

    assert not asks_first("a")
    timeline.jump(hours=25)
    assert [asks_first(target) for target in "abaa"] == [False, False, False, True]
    assert "needed 2 times on a" in record().flag_reason


def test_a_good_record_only_suggests_auto_and_only_where_it_was_earned(approver, monkeypatch):
    monkeypatch.setattr(records, "FIXES_FOR_A_SUGGESTION", 2)

    def fix():
        incident = diagnosed(turn("a"), **BY_THE_RUNBOOK)
        run_jobs(*FIXING)
        approvals.approve(approvals.pending_request(incident.pk).pk, actor=approver)
        run_jobs(*FIXING)

    fix()
    with pytest.raises(ConflictError):
        records.allow_unattended(RUNBOOK, actor=SYSTEM)
    fix()
    assert [each.name for each in records.suggestions()] == [RUNBOOK]
    assert not AllowedRunbook.objects.exists()
    with pytest.raises(ForbiddenError):
        records.allow_unattended(RUNBOOK, actor=approver)

    assert records.allow_unattended(RUNBOOK, actor=SYSTEM).targets == ["a"]
    versions.publish(definition(RUNBOOK, title="Changed"), actor=SYSTEM)
    assert (record().verified, record().streak) == (2, 0)


@pytest.mark.parametrize(
    ("change", "flagged"),
    [({"title": "Reworded"}, False), ({"action": [{"action": "restart_service"}]}, True)],
)
def test_an_upgrade_that_changes_an_allowed_fix_needs_an_admins_look(db, change, flagged):
    versions.publish(definition(RUNBOOK), actor=SYSTEM, from_library=True)
    allow_unattended()
    updated = versions.publish(definition(RUNBOOK, **change), actor=SYSTEM, from_library=True)
    assert bool(updated.runbook.flag_reason) == flagged
