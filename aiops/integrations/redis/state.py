"""What the look reads of a Redis or a Valkey server."""

import re
from dataclasses import replace

from aiops.core.types import JsonObject
from aiops.integrations.redis.client import Redis, connect
from aiops.integrations.redis.probes import used_memory
from incidents.catalog.models import Target
from incidents.investigation.look.question import Settings, State, StateReader

# Listing more clients than this would keep the server busy.
_MOST_LISTED = 2000
_WAITS_BY_NATURE = re.compile(r"b[lrz]\w+|xread\w*|wait\w*")
_SETTINGS_IN_INFO = "maxmemory", "maxmemory_policy", "maxclients", "role", "aof_enabled"
_RATES = {
    "evictions": ["evicted_keys"],
    "rejected": ["rejected_connections"],
    "auth_errors": ["errorstat_NOAUTH", "errorstat_WRONGPASS"],
    **{
        f"{prefix.lower()}_errors": [f"errorstat_{prefix}"]
        for prefix in ("OOM", "READONLY", "MISCONF", "NOREPLICAS", "NOPERM", "WRONGTYPE")
    },
}


def read_redis(target: Target) -> State:
    state = State()
    with connect(target.connection) as server:
        info = state.add_rates(lambda: _info(server), _RATES)
        if info.get("blocked_clients") and info["connected_clients"] < _MOST_LISTED:
            state.add(paused=_is_paused(server))
        state.settings = _settings(server, info)
    state.add(
        used_memory=used_memory(info),
        client_memory=info.get("mem_clients_normal"),
        largest_reply_buffer=info.get("client_recent_max_output_buffer"),
        maxmemory=info.get("maxmemory"),
        no_eviction=info.get("maxmemory_policy") == "noeviction",
        evicts_any_key=str(info.get("maxmemory_policy")).startswith("allkeys"),
        clients=info.get("connected_clients"),
        maxclients=info.get("maxclients"),
        save_ok=info.get("rdb_last_bgsave_status") != "err",
        aof_ok=info.get("aof_last_write_status") != "err",
        loading=info.get("loading"),
        is_replica=info.get("role") == "slave",
        replicas=info.get("connected_slaves"),
    )
    if "master_link_status" in info:
        state.add(link_to_primary=info["master_link_status"] == "up")
        state.words["primary"] = f"{info['master_host']}:{info['master_port']}"
    return state


def read_settings(target: Target) -> list[Settings]:
    with connect(target.connection) as server:
        return _settings(server, server.info())


def _settings(server: Redis, info: JsonObject) -> list[Settings]:
    if settings := server.ask("CONFIG", "GET", "*"):
        return [Settings.of_server(f"{name} {value}" for name, value in sorted(settings.items()))]
    # An account that may not ask, as the manual's may not, still sees some.
    some = Settings.of_server(f"{name} {info[name]}" for name in _SETTINGS_IN_INFO if name in info)
    # Under another name, or a new grant would make all the others look new.
    return [replace(some, name="info")]


def _info(server: Redis) -> JsonObject:
    info = server.info()
    return info | {name: info[name]["count"] for name in info if name.startswith("errorstat_")}


def _is_paused(server: Redis) -> bool | None:
    """A pause shows as clients that are blocked in commands which never block."""
    if (listed := server.ask("CLIENT", "LIST")) is None:
        return None
    blocked = re.findall(r"flags=\w*b.* cmd=(\S+)", listed)
    return any(not _WAITS_BY_NATURE.fullmatch(command) for command in blocked)


READER = StateReader(
    "database", ("redis",), read_redis, identifies=True, direct=True, read_settings=read_settings
)
