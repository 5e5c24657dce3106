"""Redis and memcached."""

from contextlib import contextmanager, suppress

from redis import ResponseError

from bench.real.fault import fault
from bench.real.mechanisms import BAD_CREDENTIALS, FROZEN, OUT_OF_CONNECTIONS, STOPPED
from bench.real.scoring import Cause, Mechanism
from bench.real.site import wait_for

LINK_DOWN = Mechanism(r"replica|slave|master|primary", r"link|lost|connect|sync|broken|replicat")
REPLICA_CUT_OFF = (Cause("sessions", LINK_DOWN),)


@contextmanager
def _set(redis, name, value):
    before = redis.config_get(name)[name]
    redis.config_set(name, value)
    yield
    redis.config_set(name, before)


def _wait_for_replica(estate):
    with estate.redis("cache2") as replica:
        wait_for(lambda: replica.info()["master_link_status"] == "up", "the replica")


@fault("sessions", STOPPED, replica="cache1", harmless=REPLICA_CUT_OFF)
def redis_stopped(estate):
    """Redis on cache1 is not running."""
    with estate.stopped("redis-cache1"):
        yield
    _wait_for_replica(estate)


@fault("sessions", Mechanism(r"memory|\boom\b|\bMi?B limit", r"limit|max|full|\boom\b|out of"))
def redis_maxmemory(estate):
    """Redis on cache1 is at its memory limit and refuses writes."""
    with estate.redis() as redis:
        for number in range(12):
            redis.setrange(f"export:{number}", 2**20 - 100, "x")
        # A command that begins under the limit may end over it.
        redis.setrange("export:12", 6 * 2**20, "x")
        yield
        redis.delete(*redis.keys("export:*"))


@fault("sessions", BAD_CREDENTIALS, alias="shop", prometheus=False, harmless=REPLICA_CUT_OFF)
def redis_password_set(estate):
    """Redis on cache1 now asks for a password that its clients do not have."""
    with estate.redis() as redis, _set(redis, "requirepass", "rotated-today"):
        redis.client_kill_filter(_type="normal", skipme=True)
        yield


@fault(
    "sessions", Mechanism(r"read.?only|(is|became|now|into) a (replica|slave)|role|demot|failover")
)
def redis_failed_over(estate):
    """Redis on cache1 became a replica in a failover, and shop still writes to it."""
    with estate.redis() as first, estate.redis("cache2") as second:
        second.replicaof("NO", "ONE")
        first.replicaof(estate.ip("cache2"), 6379)
        yield
        first.replicaof("NO", "ONE")
        second.replicaof(estate.ip("cache1"), 6379)
    _wait_for_replica(estate)


@fault("sessions", Mechanism(r"misconf|snapshot|\brdb\b|bgsave|persist|\bsav(e|ing)\b"))
def redis_cannot_save(estate):
    """Redis on cache1 cannot save its snapshot, and so refuses writes."""
    folder = estate.root / "cache1/redis"
    folder.chmod(0o555)
    with estate.redis() as redis:
        redis.bgsave()
        yield
        folder.chmod(0o755)
        redis.save()


@fault("sessions", OUT_OF_CONNECTIONS, prometheus=False)
def redis_maxclients(estate):
    """Redis on cache1 has reached its limit of clients."""
    with estate.redis() as redis, estate.connections("cache1", 6379, 40):
        wait_for(lambda: redis.info()["connected_clients"] > 40, "the idle clients")
        with _set(redis, "maxclients", 40):
            # The shop's pooled connections go, as they would at its next restart.
            for client in redis.client_list("normal"):
                if client["cmd"] not in ("NULL", "client|list"):
                    with suppress(ResponseError):
                        redis.client_kill(client["addr"])
            yield


@fault("sessions", FROZEN, replica="cache1")
def redis_frozen(estate):
    """Redis on cache1 is frozen: it takes connections and answers none."""
    with estate.frozen("redis-cache1"):
        yield


@fault("sessions", LINK_DOWN, public=True)
def redis_replica_cut_off(estate):
    """The Redis replica on cache2 has a wrong password for its primary, and its link is down."""
    with estate.redis("cache2") as replica, _set(replica, "masterauth", "last-years"):
        replica.client_kill_filter(_type="master")
        yield
    _wait_for_replica(estate)


@fault("memcached", STOPPED)
def memcached_killed(estate):
    """memcached on memo1 was killed."""
    with estate.killed("memcached"):
        yield


@fault("memcached", OUT_OF_CONNECTIONS, prometheus=False)
def memcached_connections(estate):
    """memcached on memo1 has too many open connections, and turns clients away."""
    with estate.connections("memo1", 11211, 120):
        yield
