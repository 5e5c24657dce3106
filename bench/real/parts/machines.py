"""The hosts' own file systems and exporters."""

import re

import yaml

from bench.real.hosts import SERVICES
from bench.real.site import IS_ROOT

DISK_MEGABYTES, DISK_INODES = 48, 1024
COLLECTORS = "cpu filefd filesystem loadavg meminfo sockstat stat time uname vmstat"


def _with_data(estate):
    return ["app1", "app2", *(["db1"] if "orders-db" in estate.parts else [])]


def disks(estate):
    if not IS_ROOT:
        raise PermissionError("The part `disks` mounts file systems, which takes root.")
    for host in _with_data(estate):
        data, image = estate.folder(f"{host}/data"), estate.root / host / "disk.img"
        estate.run("mkfs.ext4", "-q", "-m0", "-N", DISK_INODES, image, f"{DISK_MEGABYTES}M")
        estate.run("mount", "-o", "loop", image, data)
        estate.cleanup.callback(estate.run, "umount", "--lazy", data)
        (data / "lost+found").rmdir()
    # Odd from the start, and harmless: this disk is over four fifths full, and stays so.
    estate.fill("app2/data/catalogue-images.tar", share=0.84)


def exporters(estate):
    collectors = [f"--collector.{name}" for name in COLLECTORS.split()]
    for host in _with_data(estate):
        options = ["--collector.disable-defaults", "--web.disable-exporter-metrics", *collectors]
        # Debian's default leaves out /mnt and others; the relabelling below chooses instead.
        options.append("--collector.filesystem.mount-points-exclude=^/(dev|proc|run|sys)($|/)")
        estate.exporter("node", "node", host, 9100, *options)
    for host in SERVICES["shop"]:
        group = {"name": "gunicorn", "cmdline": [re.escape(f"--bind {estate.at(host, 8000)}")]}
        config = estate.write(f"{host}/processes.yml", yaml.safe_dump({"process_names": [group]}))
        options = [f"-config.path={config}", "-threads=false", "-gather-smaps=false"]
        estate.exporter("process", "process", host, 9256, *options)


def own_file_systems(estate):
    """Relabelling that leaves each host the one file system that is its own."""
    own = [f"{host}:9100;{estate.root}/{host}/data" for host in _with_data(estate)]
    regex = "|".join([".*;", *own])
    return [{"source_labels": ["instance", "mountpoint"], "regex": regex, "action": "keep"}]
