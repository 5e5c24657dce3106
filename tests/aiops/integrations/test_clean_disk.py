import os
from contextlib import nullcontext

import pytest

from aiops.connectors.errors import ConnectorError
from aiops.core.errors import RefusedError
from aiops.integrations.hosts.actions.clean_disk import CleanDisk
from aiops.integrations.hosts.onhost import files
from remediation.actions.base import Effect, NotAppliedError
from tests.support.host_files import write
from tests.support.probing import approved

clean = CleanDisk()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def target(local_machine, folder):
    return local_machine.target("folder", path=str(folder), deletable=["*.log"])


def test_arguments_narrow_what_the_target_allows_and_never_widen_it(target, folder):
    for name, days_old in {"a.log": 10, "a2.log": 3, "b.log": 10, "a.db": 10}.items():
        write(folder / name, days_old)
    narrow = CleanDisk(pattern="a*", older_than="7d")

    narrow.apply(approved(narrow, target))

    assert sorted(path.name for path in folder.iterdir()) == ["a.db", "a2.log", "b.log"]
    with pytest.raises(RefusedError, match="no deletable file"):
        CleanDisk(pattern="*.db").snapshot(target)
    with pytest.raises(ValueError, match="no '/'"):
        CleanDisk(pattern="../*")


def test_a_folder_allows_no_deletion_until_an_admin_says_what(local_machine, folder):
    write(folder / "a.log")

    with pytest.raises(RefusedError, match="lists no deletable files"):
        clean.snapshot(local_machine.target("folder", path=str(folder)))


def test_a_file_that_appears_after_the_listing_is_no_drift_and_stays(target, folder):
    write(folder / "seen.log")
    attempt = approved(clean, target)
    unseen = write(folder / "unseen.log")

    assert clean.drift(attempt.approved, clean.snapshot(target)) == []
    clean.apply(attempt)

    assert list(folder.iterdir()) == [unseen]


def move_the_folder_out_and_link_it(path, outside):
    path.parent.rename(outside)
    path.parent.symlink_to(outside)


def put_a_link_in_its_place(path, outside):
    path.rename(outside)
    path.symlink_to(outside)


def put_a_twin_in_its_place(path, outside):
    before = path.stat()
    write(outside).replace(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    "swap",
    [
        move_the_folder_out_and_link_it,
        put_a_link_in_its_place,
        put_a_twin_in_its_place,
        pytest.param(lambda path, _: write(path, days_old=0), id="write_to_it"),
        pytest.param(lambda path, _: path.open(), id="open_it"),
    ],
)
def test_what_is_swapped_between_listing_and_deleting_survives(target, folder, tmp_path, swap):
    swapped, other = write(folder / "sub/a.log"), write(folder / "b.log")
    attempt = approved(clean, target)

    held = swap(swapped, tmp_path / "outside")
    with held if hasattr(held, "close") else nullcontext():
        result = clean.apply(attempt)

    assert swapped.read_bytes()
    assert not other.exists()
    assert "Left 1 alone: sub/a.log" in result.summary
    assert clean.effect(attempt)[0] is Effect.UNKNOWN


@pytest.mark.parametrize("linked", [True, False])
def test_nothing_is_deleted_if_the_folder_itself_is_swapped(target, folder, tmp_path, linked):
    write(folder / "a.log")
    attempt = approved(clean, target)
    moved = folder.rename(tmp_path / "moved")
    if linked:
        folder.symlink_to(moved)
    else:
        write(folder / "a.log")

    with pytest.raises(NotAppliedError, match=r"symbolic link|not the folder"):
        clean.apply(attempt)
    assert (folder / "a.log").exists()
    assert (moved / "a.log").exists()


def test_a_folder_registered_through_a_link_is_refused(local_machine, folder, tmp_path):
    write(folder / "sub/a.log")
    (tmp_path / "link").symlink_to(folder)
    target = local_machine.target("folder", path=f"{tmp_path}/link/sub", deletable=["*"])

    with pytest.raises(ConnectorError, match="symbolic link"):
        clean.snapshot(target)


def test_a_mount_point_is_entered_neither_to_list_nor_to_delete(folder, monkeypatch):
    """Mounting needs root, so the folder only reports another mount."""
    behind = write(folder / "volume/a.log")
    listed = files.candidates(str(folder), [["*"]], 0, 10)
    assert len(listed["files"]) == 1
    volume = behind.parent.stat().st_ino
    monkeypatch.setattr(files, "_mount", lambda opened: os.fstat(opened).st_ino == volume)

    assert files.candidates(str(folder), [["*"]], 0, 10)["files"] == []
    done = files.delete(str(folder), listed["folder"], listed["files"])
    assert [why for _, why in done["kept"]] == ["it is behind a mount point"]
    assert behind.exists()


def test_no_process_is_looked_into_while_leases_show_every_file_closed(folder, monkeypatch):
    walks = []
    monkeypatch.setattr(files, "open_files", lambda: walks.append(1) or ([], 0))
    log = write(folder / "a.log", 10)

    assert files.candidates(str(folder), [["*"]], 0, 10)["files"] and not walks
    with log.open():
        files.candidates(str(folder), [["*"]], 0, 10)
    assert walks
