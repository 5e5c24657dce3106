import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiops.core.errors import RefusedError
from aiops.integrations.hosts.onhost.releases import rank, releases
from remediation.scripts.models import Command
from tests.support.probing import prepared


def test_a_registered_script_does_it_in_place_of_a_link(local_machine, tmp_path):
    argv = [local_machine.install("go-back", f"open('{tmp_path}/done', 'x')")]
    target = local_machine.target("process", manager="systemd", name="cart", rollback_script="back")
    with pytest.raises(RefusedError, match="no script 'back'"):
        prepared("rollback_release", target)
    Command.objects.create(name="back", argv=argv, danger="high").targets.add(target)
    action, attempt = prepared("rollback_release", target)
    assert argv[0] in action.preview(target, attempt.approved).change

    action.apply(attempt)

    assert (tmp_path / "done").exists()
    assert action.required_role(target) == "admin"


@pytest.mark.parametrize(
    ("times", "previous"), [((1, 2, 3), "0be91f2"), ((2, 1, 3), "f3a9c01"), ((1, 1, 3), None)]
)
def test_releases_named_for_commits_go_by_their_times_and_a_tie_is_not_guessed(
    tmp_path, times, previous
):
    for name, time in zip(("f3a9c01", "0be91f2", "7c44d1e"), times, strict=True):
        (tmp_path / name).mkdir()
        os.utime(tmp_path / name, (time, time))
    (link := tmp_path / "current").symlink_to(tmp_path / "7c44d1e")

    assert releases(str(link), str(tmp_path))["previous"] == previous


@given(st.lists(st.tuples(*[st.integers(0, 120)] * 3), min_size=2, unique=True))
def test_versions_are_ordered_by_their_numbers_whatever_their_times(versions):
    names = {"v{}.{}.{}-g1f3".format(*version): version for version in versions}
    ranks = rank({name: time for time, name in enumerate(names)})

    assert sorted(names, key=ranks.get) == sorted(names, key=names.get)
