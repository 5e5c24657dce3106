"""Real worker processes are killed and frozen; the targets' own record is the judge."""

import os
import signal
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from django.db import connection, connections

from aiops.audit.models import AuditEntry
from aiops.core.roles import SYSTEM
from aiops.jobs import queue
from incidents import stages
from incidents.states import Status
from remediation.models import Reservation
from runbooks.flags import clear_flag
from tests.support.fixes import (
    FIXING,
    RUNBOOK,
    allow_unattended,
    diagnosed,
    events,
    execution_of,
    fresh,
    reads,
    run_out_the_gates,
    set_policy,
    turn,
)
from tests.support.jobs import run_jobs
from tests.support.servers import wait_until

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.filterwarnings("ignore:.*use of fork"),
]

PAST_THE_LEASE = queue.LEASE.total_seconds() + 1
LEASE_LOST = 3


@contextmanager
def worker(prepare):
    """A forked process that runs the due jobs; yields its id."""
    connections.close_all()
    pid = os.fork()
    if pid == 0:
        code = 1
        try:
            prepare()
            run_jobs(stages.PLAN, stages.EXECUTE, stages.VERIFY)
            code = 0
        except queue.LeaseLostError:
            code = LEASE_LOST
        finally:
            os._exit(code)
    try:
        yield pid
    finally:
        with suppress(ChildProcessError):
            if os.waitpid(pid, os.WNOHANG) == (0, 0):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def exit_code(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def die_at(boundary, dials):
    """The boundaries: before and after each commit, and after each call to a target."""
    passed, commit = count(), connection.commit

    def cross():
        if next(passed) == boundary:
            os.kill(os.getpid(), signal.SIGKILL)

    def commit_between_boundaries():
        cross()
        commit()
        cross()

    connection.commit = commit_between_boundaries
    dials.watch(lambda moment, _: cross() if moment == "after" else None)


def wait_for_rollback():
    def alone():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                " AND backend_type = 'client backend' AND xact_start IS NOT NULL"
            )
            return cursor.fetchone() == (1,)

    wait_until(alone, "PostgreSQL to notice that the worker is gone")


@pytest.mark.parametrize("fix_works", [True, False], ids=["plan", "undo"])
def test_killing_the_worker_at_any_boundary_repeats_no_call(dials, timeline, fix_works):
    allow_unattended()
    set_policy(max_actions_per_hour=1000)
    endings = []
    for boundary in count():
        clear_flag(RUNBOOK, actor=SYSTEM)
        abc = [dials.add(f"{letter}{boundary}") for letter in "abc"]
        names = [dial.target.name for dial in abc]
        whole = [f"turn {name} 1" for name in names]
        incident = diagnosed(*map(turn, names), verify=[reads(names[0], 1 if fix_works else 7)])
        if not fix_works:
            whole += [f"undo {name} 0" for name in reversed(names)]
            run_jobs(*FIXING)
            timeline.jump(minutes=10)

        with worker(lambda boundary=boundary: die_at(boundary, dials)) as pid:
            code = exit_code(pid)
        assert code in (0, -signal.SIGKILL)
        wait_for_rollback()
        timeline.jump(seconds=PAST_THE_LEASE)
        run_jobs(*FIXING)

        calls = [line for line in dials.record if line.split()[1] in names]
        execution = execution_of(incident)
        steps = list(execution.plan.steps.all())
        endings.append(execution.state)
        if execution.state == "uncertain":
            assert calls == whole[: len(calls)]
            assert [step.state.endswith("unknown") for step in steps].count(True) == 1
            assert fresh(incident).status == Status.ESCALATED
            assert execution.reservations.count() == 3
        else:
            assert calls == whole
            assert fresh(incident).status == (Status.RESOLVED if fix_works else Status.ESCALATED)
            assert not execution.reservations.exists()
        told = {"planned": 0, "done": 1, "undone": 0}
        for step, dial in zip(steps, abc, strict=True):
            assert step.state.endswith("unknown") or dial.value == told[step.state]
        if code == 0:
            break

    # Only a death between an intent and its call leaves something that cannot be proved.
    assert endings.count("uncertain") == 3
    assert set(endings) == {"uncertain", "verified" if fix_works else "undone"}
    assert len(endings) > 5 * 3


@contextmanager
def frozen_worker(dials, moment, line):
    def freeze():
        dials.at(moment, line, lambda: os.kill(os.getpid(), signal.SIGSTOP))

    with worker(freeze) as pid:
        assert os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1])
        yield pid


@pytest.fixture
def incident(dials):
    allow_unattended()
    return diagnosed(*(turn(dials.add(name).target.name) for name in "abc"))


def test_a_worker_frozen_before_its_call_is_not_doubled_and_its_result_is_kept(
    dials, incident, timeline
):
    with frozen_worker(dials, "before", "turn b 1") as pid:
        run_jobs(*FIXING)
        assert fresh(incident).status == Status.REMEDIATING
        timeline.jump(seconds=PAST_THE_LEASE)
        run_jobs(*FIXING)
        assert fresh(incident).status == Status.ESCALATED
        assert dials.record == ["turn a 1"]
        os.kill(pid, signal.SIGCONT)
        assert exit_code(pid) in (0, LEASE_LOST)
    run_jobs(*FIXING)

    assert dials.record == ["turn a 1", "turn b 1"]
    assert [step.state for step in incident.plans.get().steps.all()] == ["done", "done", "planned"]
    assert "step_late_result" in events(incident, AuditEntry.Kind.ACTION)
    assert Reservation.objects.count() == 3


def test_a_worker_that_wakes_while_another_carries_on_goes_no_further(dials, incident, timeline):
    with frozen_worker(dials, "after", "turn b 1") as pid:

        def wake_it():
            os.kill(pid, signal.SIGCONT)
            assert exit_code(pid) == LEASE_LOST

        dials.at("before", "turn c 1", wake_it)
        timeline.jump(seconds=PAST_THE_LEASE)
        run_jobs(stages.EXECUTE, stages.VERIFY)

    assert dials.record == ["turn a 1", "turn b 1", "turn c 1"]
    assert events(incident) == ["autonomy_auto", "execution_done", "verify_passed"]
    assert "step_late_result" in events(incident, AuditEntry.Kind.ACTION)


@pytest.mark.parametrize(
    ("moment", "ending", "rest"),
    [("before", "uncertain", []), ("after", "rolled_back", ["undo b 0", "undo a 0", "turn c 9"])],
)
def test_a_death_among_parallel_calls_repeats_neither(dials, timeline, moment, ending, rest):
    allow_unattended()
    for name in "abc":
        dials.add(name)
    incident = diagnosed(turn("a"), checked="abc", verify=[reads("a", 7)], rollback=[turn("c", 9)])
    diagnosis = incident.diagnoses.get()
    diagnosis.proposal["steps"] = [{"parallel": [turn("a"), turn("b")]}]
    diagnosis.save()

    def die_once_a_has_turned():
        wait_until(lambda: "turn a 1" in dials.record, "the other branch")
        os.kill(os.getpid(), signal.SIGKILL)

    with worker(lambda: dials.at(moment, "turn b 1", die_once_a_has_turned)) as pid:
        assert exit_code(pid) == -signal.SIGKILL
    wait_for_rollback()
    timeline.jump(seconds=PAST_THE_LEASE)
    run_out_the_gates(timeline)

    turns = ["turn a 1", "turn b 1"] if rest else ["turn a 1"]
    assert (sorted(dials.record[:2]), dials.record[2:]) == (turns, rest)
    assert execution_of(incident).state == ending
