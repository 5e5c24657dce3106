from django.template.defaultfilters import filesizeformat

from aiops.connectors.errors import TooSlowError, UnreachableError
from aiops.core.language import recorded
from aiops.core.types import JsonObject
from aiops.integrations.redis.client import FullError, LoginError, connect
from incidents.catalog.models import Target
from incidents.evidence.probes.base import Reading, Scope, Signal, Value, reading_of
from incidents.evidence.probes.targets import TargetProbe

# A full server dips below its limit whenever a client leaves and its buffers are freed.
_FULL_PERCENT = 98


class RedisInfo(TargetProbe):
    """What a Redis or Valkey server says of its memory, clients, saving and replication."""

    name = "redis_info"
    signal = Signal.STATE
    target_kinds = (Target.Kind.DATABASE,)
    connection_kinds = ("redis",)
    gives = {
        "answers": "Whether it takes a connection and answers in time.",
        "out_of_memory": "Whether it is at maxmemory, with nothing that it may evict.",
        "out_of_clients": "Whether it turns new connections away.",
        "memory_used_percent": "Of maxmemory; no data if it has none.",
        "clients_used_percent": "Of maxclients.",
        "used_bytes": "The memory that counts towards maxmemory.",
        "maxmemory": "In bytes; 0 if it has no limit.",
        "maxclients": "How many clients it takes.",
        "loading": "Whether it is still reading its data from disk.",
        "save_failed": "Whether its last snapshot or its last write to the AOF failed.",
        "is_replica": "Whether it is a replica at all.",
        "primary_link_up": "Whether a replica is connected to its primary.",
    }
    healthy = {
        **dict.fromkeys(["answers", "primary_link_up"], (True,)),
        **dict.fromkeys(["out_of_memory", "out_of_clients", "loading", "save_failed"], (False,)),
        **dict.fromkeys(["memory_used_percent", "clients_used_percent"], (1, 50)),
    }
    descriptive = ("maxmemory", "maxclients")

    def read(self, target: Target, scope: Scope) -> Reading:
        try:
            with connect(target.connection) as server:
                info = server.info()
        except LoginError:
            raise
        except (UnreachableError, TooSlowError) as error:
            full = True if isinstance(error, FullError) else None
            silent = dict.fromkeys(self.gives) | {"answers": False, "out_of_clients": full}
            return reading_of(str(error), silent, "INFO")
        limit = info.get("maxmemory")
        summary = recorded(
            "%(target)s uses %(used)s (limit: %(limit)s), and has %(clients)s clients.",
            target=target,
            used=filesizeformat(used_memory(info)),
            limit=filesizeformat(limit) if limit else recorded("none"),
            clients=info["connected_clients"],
        )
        return reading_of(summary, _values(info), "INFO")


def used_memory(info: JsonObject) -> int:
    return info["used_memory"] - info.get("mem_not_counted_for_evict", 0)


def _values(info: JsonObject) -> dict[str, Value]:
    maxmemory, maxclients = info.get("maxmemory"), info.get("maxclients")
    percent = 100 * used_memory(info) / maxmemory if maxmemory else None
    saves = (info.get("rdb_last_bgsave_status"), info.get("aof_last_write_status"))
    is_replica = info.get("role") != "master"
    return {
        "answers": True,
        "out_of_memory": (percent or 0) >= _FULL_PERCENT and not _can_evict(info),
        # It has just taken ours.
        "out_of_clients": False,
        "memory_used_percent": percent,
        "clients_used_percent": 100 * info["connected_clients"] / maxclients
        if maxclients
        else None,
        "used_bytes": used_memory(info),
        "maxmemory": maxmemory,
        "maxclients": maxclients,
        "loading": bool(info.get("loading")),
        "save_failed": "err" in saves,
        "is_replica": is_replica,
        "primary_link_up": info.get("master_link_status") == "up" if is_replica else None,
    }


def _can_evict(info: JsonObject) -> bool:
    policy = info.get("maxmemory_policy", "")
    databases = (info[name] for name in info if name.startswith("db") and name[2:].isdigit())
    counted = "expires" if policy.startswith("volatile") else "keys"
    return policy != "noeviction" and any(database[counted] for database in databases)
