"""The Valkey in which the storefront keeps its carts. It is the shop's own, and evicts nothing."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from redis import OutOfMemoryError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from aiops.demo.shop.service import CARTS_SOCKET
from aiops.local import programs
from aiops.local.launch import Program

CARTS = "carts"
MAXMEMORY = 8 * 2**20
_ABANDONED_CART_BYTES = 60_000
# So far past the limit that no expiring cart or freed buffer makes room again.
_CARTS_TOO_MANY = 8


def carts_server(folder: Path) -> Program:
    options = ["--port", "0", "--unixsocket", str(CARTS_SOCKET), "--save", ""]
    options += ["--maxmemory", str(MAXMEMORY), "--maxmemory-policy", "noeviction"]
    return Program(CARTS, [str(programs.valkey()), *options], str(folder))


@dataclass(frozen=True)
class Memory:
    used: int
    limit: int

    @property
    def full(self) -> bool:
        return self.used > self.limit


class Carts:
    """What the shop's keeper sees of it, and does to it."""

    def __init__(self, socket: Path) -> None:
        self.socket = socket

    def memory(self) -> Memory | None:
        """None if it is down."""
        try:
            with self._client() as valkey:
                info = valkey.info("memory")
        except RedisError:
            return None
        return Memory(info["used_memory"], info["maxmemory"])

    def fill(self) -> None:
        """A crawler leaves large carts that never expire. A transaction may overshoot the limit."""
        if (memory := self.memory()) is None or memory.full:
            return
        count = (memory.limit - memory.used) // _ABANDONED_CART_BYTES + _CARTS_TOO_MANY
        with self._client() as valkey, valkey.pipeline(transaction=True) as crawler:
            for _ in range(count):
                crawler.setrange(f"cart:{uuid4()}", _ABANDONED_CART_BYTES, "teapot")
            with suppress(OutOfMemoryError):
                crawler.execute()

    def mend(self) -> None:
        with suppress(RedisError), self._client() as valkey:
            valkey.execute_command("FLUSHALL", "SYNC")
            valkey.config_set("maxmemory", MAXMEMORY)

    def _client(self) -> Redis:
        return Redis(
            unix_socket_path=str(self.socket), socket_timeout=5, retry=Retry(NoBackoff(), 0)
        )
