from aiops.integrations.hosts.actions.run_script import RunScript
from tests.support.host_files import register_pool
from tests.support.probing import approved

grow = RunScript(script="script", parameters={"by": "5"})


def test_a_script_runs_as_previewed_and_is_undone(machine):
    target, size = register_pool(machine)
    attempt = approved(grow, target)
    preview = grow.preview(target, attempt.approved)
    assert preview.change.endswith("/pool grow 5")
    assert preview.undo.endswith("/pool shrink 5")

    result = grow.apply(attempt)
    assert size.read_text() == "15"
    grow.undo(attempt, result)
    assert size.read_text() == "10"
