from pydantic import Field

from aiops.core.language import clauses, recorded
from aiops.integrations.haproxy.servers import Name, full_name, matching, servers_of
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, table
from incidents.evidence.probes.targets import TargetProbe

_SHOWN = 50


class HaproxyStats(TargetProbe):
    """The servers behind HAProxy: which take traffic, fail their checks or are drained."""

    name = "haproxy_stats"
    signal = Signal.STATE
    target_kinds = ("haproxy",)
    gives = {
        "servers_down": "How many servers fail their health checks.",
        "servers_serving": "How many are healthy and take new traffic.",
        "servers_drained": "How many were drained or put in maintenance.",
        "backends_down": "How many of their backends have no server that takes traffic.",
        "down": "The servers that are down, as backend/server.",
    }
    healthy = {
        **dict.fromkeys(["servers_down", "servers_drained", "backends_down"], (0,)),
        "servers_serving": (1, 100),
        "down": ("",),
    }

    backend: Name = Field("", description="Only this backend.")
    server: Name = Field("", description="Only this server, by its name or its address and port.")

    def read(self, target: Target, scope: Scope) -> Reading:
        every = servers_of(target)
        servers = matching(every, self.backend, self.server)
        down = [server for server in servers if server["status"].startswith("DOWN")]
        names = ", ".join(map(full_name, down[:_SHOWN]))
        serving = sum(server["serving"] for server in servers)
        # One that has begun to fail its checks still takes traffic.
        alive = {s["backend"] for s in every if s["serving"] or s["status"].startswith("UP ")}
        rows = [
            [full_name(s), s["address"], s["status"], s["state"], s["check"]]
            for s in sorted(servers, key=lambda server: server["serving"])
        ]
        at_fault = [
            {"backend": s["backend"], "server": s["name"], "down": s in down}
            for s in servers
            if not s["serving"]
        ]
        return Reading(
            clauses(
                recorded(
                    "%(serving)s of %(count)s servers take traffic",
                    serving=serving,
                    count=len(servers),
                ),
                recorded("down: %(names)s.", names=names) if down else "",
            ),
            {
                "servers_down": len(down),
                "servers_serving": serving,
                "servers_drained": sum(server["state"] != "ready" for server in servers),
                "backends_down": len({server["backend"] for server in servers} - alive),
                "down": names,
            },
            "show stat",
            data=table(["name", "address", "status", "state", "reason"], rows[:_SHOWN])
            | {"left_out": len(rows[_SHOWN:]), "at_fault": at_fault[:_SHOWN]},
        )
