"""Builds what the guest boots, from Debian packages that are unpacked and never installed."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from pathlib import Path

INSIDE = Path(__file__).parent / "inside"
ONHOST = "aiops/integrations/hosts/onhost"
FOLDERS = "dev etc modules opt/bin proc run srv sys tmp units usr var"
MODULES = """
    virtio_pci virtio_blk virtio_net 9pnet_virtio 9p crc32c_generic ext4 dm_delay raid1
    veth bonding ipip sch_netem nf_conntrack
"""


def build(packages: Path, folder: Path) -> tuple[Path, Path]:
    """The kernel and its initramfs."""
    unpacked, root = folder / "unpacked", folder / "root"
    unpacked.mkdir(parents=True)
    for package in packages.glob("*.deb"):
        subprocess.run(["dpkg-deb", "-x", package, unpacked], check=True)
    for name in FOLDERS.split():
        (root / name).mkdir(parents=True)
    for name in "bin", "sbin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    (root / "var/run").symlink_to("/run")
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\n")
    for program in "busybox", "mdadm":
        shutil.copy(next(unpacked.glob(f"**/*bin/{program}")), root / "opt/bin")
    for script in "init", "lay-out":
        shutil.copy(INSIDE / script, root)
    shutil.copy(INSIDE / "work.py", root / "opt")
    # A new one would pass for a change to the program.
    os.utime(root / "opt/work.py", (0, 0))
    shutil.copytree(INSIDE.parents[2] / ONHOST, root / "opt" / ONHOST)
    modules = {it.stem.replace("-", "_"): it for it in unpacked.rglob("*.ko")}
    for place, name in enumerate(dict.fromkeys(_after_their_needs(MODULES.split(), modules))):
        shutil.copy(modules[name], root / f"modules/{place:02}-{name}.ko")
    with (folder / "initramfs").open("wb") as archive:
        names = "\n".join(str(it.relative_to(root)) for it in sorted(root.rglob("*")))
        argv = [str(root / "opt/bin/busybox"), "cpio", "-o", "-H", "newc"]
        subprocess.run(argv, input=names.encode(), stdout=archive, cwd=root, check=True)
    return next(unpacked.glob("boot/vmlinuz-*")), folder / "initramfs"


def _after_their_needs(names: Iterable[str], modules: dict[str, Path]) -> Iterable[str]:
    for name in filter(None, (it.replace("-", "_") for it in names)):
        needs = re.findall(rb"\0depends=([^\0]*)", modules[name].read_bytes())
        yield from _after_their_needs(b",".join(needs).decode().split(","), modules)
        yield name
