"""Folders on two file systems of one machine."""

import tempfile
from pathlib import Path

import pytest

from incidents.catalog.resource import Resource
from tests.support.probing import make_target, observe

OTHER_FILE_SYSTEM = "/dev/shm"


def mountpoint(path):
    return str(next(each for each in (path, *path.parents) if each.is_mount()))


@pytest.fixture
def elsewhere():
    with tempfile.TemporaryDirectory(dir=OTHER_FILE_SYSTEM) as folder:
        yield Path(folder)


def register(machine, name, folder, host="web1"):
    config = {"path": str(folder), "deletable": ["*.log.*"]}
    return make_target(name, "folder", machine.reader, machine.writer, config, host=host)


def usage(mountpoint, host="web1", **args):
    scope = {"resource": Resource(host=host), "labels": {"mountpoint": mountpoint}}
    return observe("disk_usage", scope, **args)
