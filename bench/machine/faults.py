"""Each fault as shell commands in the guest. guest.py has `work`, `rest`, `table`, `in_step`."""

from dataclasses import dataclass

from bench.real.scoring import Mechanism

REBOOT = "reboot"


@dataclass(frozen=True)
class Fault:
    name: str
    # The alert to wait for. With none, its unit is a process target, and is said to be slow.
    alert: str
    # What a right failure mode says. None where nothing is wrong.
    truth: Mechanism | None
    break_: str
    mend: str = "rest"


def _unit(name: str, truth: str, properties: str, work: str) -> Fault:
    options = " ".join(f"-p {it}" for it in properties.split())
    return Fault(name, "", Mechanism(truth), f"with='{options}'; work {work}")


def _in_slice(name: str, truth: str, properties: str, work: str) -> Fault:
    """The limit is its parent's, as with a pod or a user's slice."""
    unit = "\\n".join(["[Slice]", *properties.split()])
    setup = f"printf %b '{unit}\\n' > /units/{name}.slice; with='--slice {name}'; work {work}"
    return Fault(f"slice-{name}", "", Mechanism(truth), setup)


_LINEAR = "table linear /dev/vda 0"
_TUNNEL = """
ip link set tunl0 up
ip route add 10.8.0.0/24 via 10.7.0.2 dev tunl0 onlink
ip route add 10.8.1.0/24 via 10.9.0.2 dev tunl0 onlink
work tunnel
"""
_SWAP = "swapon /dev/vdd; with='-p MemoryMax=30M'; work"

_ALL = [
    Fault("healthy", "HostMemoryIsUnderutilized", None, "true"),
    Fault("cpu-saturated", "HostHighCpuLoad", Mechanism("cpu saturated"), "work spin"),
    Fault(
        "disk-saturated",
        "HostUnusualDiskIo",
        Mechanism("disk", "saturated|slow"),
        "table delay /dev/vda 0 50; work write 0",
        f"rest; {_LINEAR}",
    ),
    Fault(
        "raid-disk-failed",
        "HostSoftwareRaidDiskFailure",
        Mechanism("raid"),
        "mdadm /dev/md0 --fail /dev/vdc",
        "mdadm /dev/md0 --remove /dev/vdc --add /dev/vdc",
    ),
    Fault(
        "bond-degraded",
        "HostNetworkBondDegraded",
        Mechanism("bond|link down"),
        "ip -n switch link set port2 down",
        "ip -n switch link set port2 up",
    ),
    Fault(
        "disk-full",
        "HostOutOfDiskSpace",
        Mechanism("disk full"),
        "! cat /dev/zero > /srv/fill",
        "rm /srv/fill",
    ),
    Fault("unit-failed", "HostSystemdServiceCrashed", Mechanism("crash"), "work unknown"),
    Fault(
        "conntrack-full",
        "HostConntrackLimit",
        Mechanism("tracking full"),
        "sysctl net.netfilter.nf_conntrack_max=128; work flows",
        "rest; sysctl net.netfilter.nf_conntrack_max=65536",
    ),
    Fault(
        "clock-drifts",
        "HostClockSkew",
        Mechanism("skew"),
        "work discipline 200 99",
        "rest; in_step",
    ),
    Fault(
        "inodes-exhausted",
        "HostOutOfInodes",
        Mechanism("inodes exhausted"),
        "mkdir /srv/many; cd /srv/many; ! touch $(seq 600) 2>/dev/null",
        "rm -r /srv/many",
    ),
    Fault(
        "transmit-errors",
        "HostNetworkTransmitErrors",
        Mechanism("network errors"),
        _TUNNEL,
        "rest; ip link set tunl0 down",
    ),
    Fault(
        "raid-disk-gone",
        "HostSoftwareRaidInsufficientDrives",
        Mechanism("raid"),
        "mdadm /dev/md0 --fail /dev/vdc --remove /dev/vdc",
        "mdadm /dev/md0 --add /dev/vdc",
    ),
    Fault(
        "disk-slow",
        "HostUnusualDiskWriteLatency",
        Mechanism("disk", "slow"),
        "table delay /dev/vda 0 300; work write 1000",
        f"rest; {_LINEAR}",
    ),
    Fault(
        "link-down",
        "InterfaceDown",
        Mechanism("link down"),
        "ip -n switch link set port1 down",
        "ip -n switch link set port1 up",
    ),
    Fault(
        "time-server-lost",
        "HostClockNotSynchronising",
        Mechanism("not synchronised"),
        "work lose_time_server",
        "rest; in_step",
    ),
    Fault(
        "packet-loss",
        "TcpRetransmissions",
        Mechanism("packet loss"),
        "work talk; tc qdisc add dev lo root netem loss 20%",
        "rest; tc qdisc del dev lo root",
    ),
    Fault(
        "file-table-full",
        "FileDescriptorLimit",
        Mechanism("file table"),
        "work open_files 3000; sysctl fs.file-max=3200",
        "sysctl fs.file-max=1000000; rest",
    ),
    Fault("listen-overflow", "ListenDrops", Mechanism("listen queue"), "work never_accept"),
    Fault(
        "disk-unmounted",
        "MountMissing",
        Mechanism("not mounted"),
        "umount /srv",
        "mount -o errors=remount-ro /dev/dm-0 /srv",
    ),
    Fault("memory-exhausted", "HostOutOfMemory", Mechanism("memory exhausted"), "work leave 60"),
    Fault(
        "read-only",
        "FilesystemReadOnly",
        Mechanism("read-only"),
        "mount -o remount,ro /srv",
        "mount -o remount,rw /srv",
    ),
    Fault(
        "swap-full",
        "HostSwapIsFillingUp",
        Mechanism("swap"),
        f"{_SWAP} hold 105",
        "rest; swapoff /dev/vdd",
    ),
    Fault(
        "swapping",
        "HostMemoryUnderMemoryPressure",
        Mechanism("swapping"),
        f"{_SWAP} thrash 70",
        "rest; swapoff /dev/vdd",
    ),
    Fault(
        "clock-stepped",
        "HostClockNotSynchronising",
        Mechanism("skew"),
        "date -s '+90 seconds'",
        "date -s '-90 seconds'; in_step",
    ),
    Fault(
        "oom-kill",
        "HostOomKillDetected",
        Mechanism("out of memory"),
        "with='-p OOMPolicy=continue'; work lose_worker 2000",
    ),
    Fault("rebooted", "HostRebooted", Mechanism("reboot"), REBOOT),
    Fault("unit-healthy", "", None, "with='-p MemoryMax=100M -p CPUQuota=50%'; work idle"),
    _unit("memory-max", "memory limit", "MemoryMax=100M", "fill_cgroup 98"),
    _unit("memory-high", "memory limit", "MemoryHigh=40M", "outgrow 80; sleep 4"),
    _unit("killed-at-memory-max", "lack of memory|out of memory", "MemoryMax=30M", "hold 80"),
    _unit("killed-and-restarted", "of memory", "MemoryMax=30M Restart=on-failure", "burst_once 80"),
    _unit("worker-killed", "of memory", "MemoryMax=30M OOMPolicy=continue", "lose_worker 80"),
    _unit("cpu-max", "throttled", "CPUQuota=20%", "spin"),
    _unit("pids-max", "threads", "TasksMax=8", "threads"),
    _in_slice("memory", "memory limit", "MemoryMax=100M", "fill_cgroup 98"),
    _in_slice("cpu", "throttled", "CPUQuota=20%", "spin"),
    _in_slice("pids", "threads", "TasksMax=8", "threads"),
    _unit("file-lock", "file lock", "", "lock"),
    Fault(
        "cgroup-frozen",
        "",
        Mechanism("frozen"),
        "work idle; echo 1 > /sys/fs/cgroup/system.slice/$unit.service/cgroup.freeze",
    ),
    Fault(
        "file-system-frozen",
        "",
        Mechanism("file system"),
        "work write 100; fsfreeze -f /srv; sleep 1",
        "fsfreeze -u /srv; rest",
    ),
    Fault(
        "disk-fails",
        "",
        Mechanism("read-only|disk errors"),
        "work write 100; table error; sleep 4",
        f"rest; umount /srv; {_LINEAR}; mount -o errors=remount-ro /dev/dm-0 /srv",
    ),
]
FAULTS = {fault.name: fault for fault in _ALL}
