"""The rules that watch the guest, and the alerts that they give."""

import math
import re
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import yaml

from bench.real.parts.monitoring import rule

FASTER, SHORTEST_RANGE = 30, 10
_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 604800}
# What a site writes for itself where the public rules have nothing.
OWN = {
    "InterfaceDown": "node_network_up == 0 and max_over_time(node_network_up[1h]) == 1"
    ' and node_network_up{device="eth1"}',
    "TcpRetransmissions": "rate(node_netstat_Tcp_RetransSegs[5m])"
    " / rate(node_netstat_Tcp_OutSegs[5m]) > 0.03",
    "FileDescriptorLimit": "node_filefd_allocated / node_filefd_maximum > 0.9",
    "ListenDrops": "rate(node_netstat_TcpExt_ListenDrops[5m]) > 0",
    "MountMissing": 'node_uname_info unless on (instance) node_filesystem_files{mountpoint="/srv"}',
    "FilesystemReadOnly": "node_filesystem_readonly == 1",
    "HostRebooted": "node_time_seconds - node_boot_time_seconds < 60"
    " and delta(node_boot_time_seconds[1h]) > 100",
}
# They fire while all is well, or echo a fault long after it has been mended.
MUTED = re.compile(r".*(Underutilized|MayFillIn24Hours|ContextSwitchingHigh)")


class Alert(NamedTuple):
    since: float
    labels: dict[str, str]


def rules(folder: Path) -> list[dict[str, Any]]:
    """Only their times are changed, so that a fault takes seconds."""
    files = (yaml.safe_load(it.read_text()) for it in sorted(folder.glob("*node-exporter*.yml")))
    found = [it for file in files for group in file["groups"] for it in group["rules"]]
    found += [rule(name, expression, "2m", name) for name, expression in OWN.items()]
    return [
        it | {"expr": _hastened(it["expr"]), "for": _shorter(it.get("for", "0m"), 0)}
        for it in found
    ]


def _hastened(expression: str) -> str:
    return re.sub(r"(?<=\[)\d+[mhdw](?=\])", lambda it: _shorter(it[0], SHORTEST_RANGE), expression)


def _shorter(duration: str, least: int) -> str:
    return f"{max(math.ceil(int(duration[:-1]) * _SECONDS[duration[-1]] / FASTER), least)}s"


def firing(url: str) -> list[Alert]:
    """The oldest first, each since it began to fire, as Alertmanager would be told."""
    groups = httpx2.get(f"{url}/api/v1/rules", timeout=30).json()["data"]["groups"]
    alerts = [
        Alert(datetime.fromisoformat(it["activeAt"]).timestamp() + its["duration"], it["labels"])
        for group in groups
        for its in group["rules"]
        for it in its["alerts"]
        if it["state"] == "firing"
    ]
    return sorted(alerts, key=lambda it: it.since)
