"""Only a folder on the alert's machine and file system is measured and cleaned."""

import os

import pytest

from aiops.core.errors import RefusedError
from aiops.integrations.hosts.actions.clean_disk import CleanDisk
from incidents.catalog.models import Host
from incidents.catalog.resource import Resource
from incidents.states import Status
from runbooks.versions import install_library
from tests.support.mountpoints import OTHER_FILE_SYSTEM, mountpoint, register, usage
from tests.support.probing import observe


def old_file(folder, size):
    folder.mkdir(exist_ok=True)
    (file := folder / "app.log.1").write_bytes(b"x" * size)
    os.utime(file, (0, 0))
    return file


@pytest.mark.parametrize(
    "labels",
    [
        {"MountPath": "/data"},
        {"fs_name": "/data"},
        {"device": "/data"},
        {"device": "/dev/sdb1", "path": "/data"},
    ],
)
def test_other_senders_names_for_a_mount_point_count(local_machine, tmp_path, labels):
    register(local_machine, "logs", tmp_path)
    scope = {"resource": Resource(host="web1"), "labels": labels}
    assert "not on /data" in observe("disk_usage", scope).error


def test_of_several_there_the_one_with_most_to_delete_is_chosen(local_machine, tmp_path):
    for name, size in ("a", 10), ("b", 500), ("c", 20):
        register(local_machine, name, old_file(tmp_path / name, size).parent)
    assert usage(mountpoint(tmp_path)).target == "b"


def test_a_named_folder_must_be_on_the_alerts_machine(local_machine, elsewhere):
    Host.objects.create(name="web1", aliases=["10.0.0.1"])
    register(local_machine, "logs", elsewhere)

    assert usage(OTHER_FILE_SYSTEM, "10.0.0.1").target == "logs"
    assert usage(OTHER_FILE_SYSTEM, "web1.example.com", target="logs").target == "logs"
    assert "logs is on web1" in usage(OTHER_FILE_SYSTEM, "web2", target="logs").error


def test_a_volume_alert_does_not_reach_its_nodes_folders(local_machine, tmp_path):
    register(local_machine, "logs", tmp_path)
    scope = {"resource": Resource(host="web1"), "labels": {"persistentvolumeclaim": "data-0"}}
    assert "the volume data-0" in observe("disk_usage", scope).error


def test_the_action_itself_refuses_another_file_system(local_machine, tmp_path):
    target = register(local_machine, "logs", old_file(tmp_path / "logs", 10).parent)
    assert CleanDisk(mountpoint=mountpoint(tmp_path)).snapshot(target).detail["files"]
    for other in (OTHER_FILE_SYSTEM, str(tmp_path / "bin")):
        with pytest.raises(RefusedError, match=f"not on {other}"):
            CleanDisk(mountpoint=other).snapshot(target)


def test_the_runbook_cleans_only_where_the_alert_points(estate):
    install_library()
    spared, doomed = estate.fill("cart"), estate.fill("search")

    wrong = estate.alert("DiskFull", "cart", mountpoint=OTHER_FILE_SYSTEM)
    right = estate.alert("DiskFull", "search", mountpoint=str(doomed.parent))

    assert (wrong.status, wrong.plans.count()) == (Status.ESCALATED, 0)
    assert right.plans.get().steps.get().args == {"mountpoint": str(doomed.parent)}
    estate.approve(right)
    assert spared.exists()
    assert not doomed.exists()
