from tests.support.mountpoints import OTHER_FILE_SYSTEM, mountpoint, register, usage


def test_of_a_hosts_folders_the_one_on_that_file_system_is_read(machine, tmp_path, elsewhere):
    register(machine, "disk", tmp_path)
    register(machine, "memory", elsewhere)

    assert usage(OTHER_FILE_SYSTEM).target == "memory"
    assert usage(mountpoint(tmp_path)).target == "disk"
    assert "not on /dev/shm" in usage(OTHER_FILE_SYSTEM, target="disk").error
    assert "not on /data" in usage("/data").error
