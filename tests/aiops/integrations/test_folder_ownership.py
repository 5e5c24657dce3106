from tests.support.probing import observe


def test_a_folders_owner_and_mode_are_read(local_machine, tmp_path):
    (folder := tmp_path / "spool").mkdir(mode=0o500)
    local_machine.target("folder", path=str(folder))

    summary = observe("disk_usage").summary

    assert f"belongs to {folder.owner()}:{folder.group()}, with mode dr-x------." in summary
