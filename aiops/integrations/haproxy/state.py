"""What the look reads of HAProxy's runtime API."""

from aiops.integrations.haproxy import onhost
from aiops.integrations.haproxy.targets import HAPROXY, HaproxyConfig
from aiops.integrations.hosts.calls import on_host
from incidents.catalog.models import Target
from incidents.investigation.look.question import State, StateReader


def read_haproxy(target: Target) -> State:
    state, socket = State(), HaproxyConfig.model_validate(target.config).socket
    for row in on_host(target.connection, onhost.stats, socket, seconds=10):
        proxy, name, status = row["pxname"], row["svname"], row["status"]
        sessions, limit = int(row["scur"] or 0), int(row["slim"] or 0) or None
        if name == "FRONTEND":
            state.add({"frontend": proxy}, frontend_sessions=sessions, frontend_limit=limit)
            state.add({"frontend": proxy}, frontend_open=status not in ("STOP", "PAUSED"))
        elif name == "BACKEND":
            state.add({"backend": proxy}, queued=int(row["qcur"] or 0) or None)
        else:
            labels = {"backend": proxy, "server": name}
            state.add(labels, server_down=status.startswith("DOWN"), server_limit=limit)
            state.add(labels, server_withdrawn=status.startswith(("MAINT", "DRAIN")))
            if status.startswith("DOWN"):
                state.add(labels, check_code=int(row["check_code"] or 0) or None)
                state.add(labels, check_without_tls="L6" in row["check_status"])
                state.words["check"] = row.get("last_chk") or row.get("check_desc", "")
    return state


READER = StateReader(HAPROXY.name, HAPROXY.connections, read_haproxy, identifies=True)
