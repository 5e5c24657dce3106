import os
import sys

import pytest

from aiops.integrations.hosts.actions.clean_disk import CleanDisk
from remediation.actions.base import Effect
from tests.support.host_files import write
from tests.support.probing import approved, observe

clean = CleanDisk()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


def test_only_old_allowed_closed_files_inside_the_folder_are_listed_and_deleted(
    machine, folder, tmp_path
):
    target = machine.target("folder", path=str(folder), deletable=["*.log"], quota_bytes="1KB")
    doomed = [write(folder / "a.log", size=300), write(folder / "old/b.log", size=200)]
    outside = write(tmp_path / "elsewhere/c.log")
    (folder / "link.log").symlink_to(outside)
    (folder / "linked").symlink_to(outside.parent)
    spared = [write(folder / "new.log", days_old=0), write(folder / "data.db"), outside]
    spared += [folder / "link.log", write(folder / "open.log")]
    assert observe("disk_usage").values["used_percent"] == 80

    with spared[-1].open():
        attempt = approved(clean, target)
        preview = clean.preview(target, attempt.approved)
        assert [item.split()[0] for item in preview.items] == ["a.log", "old/b.log"]
        assert "1 more files match, but are open and will stay." in preview.warnings
        assert clean.effect(attempt)[0] is Effect.NOT_APPLIED
        clean.apply(attempt)

    assert not any(path.exists() for path in doomed)
    assert all(path.exists() for path in spared)
    assert clean.effect(attempt)[0] is Effect.APPLIED
    assert observe("disk_usage").values["used_percent"] == 30


def test_odd_file_names_are_shown_on_one_line_and_stay_names(machine, folder):
    target = machine.target("folder", path=str(folder), deletable=["*.log"])
    names = [
        "two words.log",
        "line\nbreak.log",
        "-rf.log",
        "$(x);'*.log",
        "日志.log",
        "token=a.log",
    ]
    # Other systems refuse names that are not UTF-8.
    names += [os.fsdecode(b"\xff\xfe.log")] * (sys.platform == "linux")
    for name in names:
        write(folder / name)
    keep = write(folder / "break")
    attempt = approved(clean, target)

    items = clean.preview(target, attempt.approved).items
    clean.apply(attempt)

    assert len(items) == len(names)
    assert any(item.startswith("line\\nbreak.log") for item in items)
    assert list(folder.iterdir()) == [keep]
