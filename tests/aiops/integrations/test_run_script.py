import pytest

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.core.roles import Role
from aiops.integrations.hosts.actions.run_script import RunScript
from incidents import stages
from remediation.actions.base import NotAppliedError
from remediation.approvals import approve
from remediation.execution.tasks import complete_task, waiting_tasks
from remediation.scripts.models import Command
from tests.support.fixes import awaiting_approval
from tests.support.host_files import POOL, register, register_pool
from tests.support.jobs import run_jobs
from tests.support.probing import approved

grow = RunScript(script="script", parameters={"by": "5"})
plain = RunScript(script="script")


def test_the_undo_leaves_someone_elses_change_alone(local_machine):
    target, size = register_pool(local_machine)
    attempt = approved(grow, target)
    result = grow.apply(attempt)
    size.write_text("40")

    with pytest.raises(NotAppliedError, match="Someone else"):
        grow.undo(attempt, result)
    assert size.read_text() == "40"


def test_editing_a_script_after_its_approval_is_drift(local_machine):
    target, _ = register_pool(local_machine)
    attempt = approved(grow, target)
    Command.objects.update(argv=["/opt/other", "{by}"])

    assert "/opt/other" in grow.drift(attempt.approved, grow.snapshot(target))[0]


def test_a_script_runs_only_on_its_own_targets(local_machine):
    target, _ = register_pool(local_machine)
    target.commands.clear()

    with pytest.raises(RefusedError, match="has no script"):
        grow.snapshot(target)


@pytest.mark.parametrize(("danger", "role"), [("medium", Role.APPROVER), ("high", Role.ADMIN)])
def test_the_danger_decides_who_may_approve(local_machine, danger, role):
    target = register(local_machine, argv=["/opt/x"], danger=danger)

    assert (plain.risk(target), plain.required_role(target)) == (danger, role)


@pytest.mark.parametrize(
    ("source", "cause"),
    [("sys.exit('no pool')", "status 1. no pool"), ("import time; time.sleep(99)", "within 1 s")],
)
def test_a_script_that_fails_or_hangs_may_have_changed_something(local_machine, source, cause):
    seconds = 1 if "sleep" in source else 60
    program = local_machine.install("resize", source)
    target = register(local_machine, argv=[program], timeout_seconds=seconds)

    with pytest.raises(ConnectorError, match=cause):
        plain.apply(approved(plain, target))


def test_a_script_that_is_missing_has_changed_nothing(local_machine):
    target = register(local_machine, argv=[f"{local_machine.programs}/missing"])

    with pytest.raises(NotAppliedError, match="Cannot start"):
        plain.apply(approved(plain, target))


def test_a_script_does_not_inherit_the_workers_keys(local_machine, monkeypatch):
    monkeypatch.setenv("AIOPS_LLM_API_KEY", "planted")
    target = register(local_machine, argv=[local_machine.install("show", "print(*os.environ)")])

    summary = plain.apply(approved(plain, target)).summary

    assert "PATH" in summary
    assert "AIOPS" not in summary


@pytest.mark.parametrize("edited", [False, True])
def test_the_second_script_of_a_plan_is_the_one_that_was_approved(local_machine, approver, edited):
    target, first = register_pool(local_machine)
    other = local_machine.install("other", POOL)
    (second := local_machine.programs / "other.size").write_text("70")
    target.commands.create(name="other", argv=[other, "grow", "1"], status_argv=[other, "show"])
    steps = [{"action": "run_script", "target": "cart", "args": grow.model_dump()}]
    steps += [{"human": "Look."}, steps[0] | {"args": {"script": "other"}}]
    incident, request = awaiting_approval(
        steps[0], checked=[], diagnosis={"proposal": {"steps": steps}}
    )
    approve(request.pk, actor=approver)
    run_jobs(stages.EXECUTE)
    if edited:
        target.commands.filter(name="other").update(argv=[other, "grow", "9"])
    complete_task(waiting_tasks(incident.pk)[0].pk, actor=approver)
    run_jobs(stages.EXECUTE)

    assert (first.read_text(), second.read_text()) == (("10", "70") if edited else ("15", "71"))
