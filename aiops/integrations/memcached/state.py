"""What the look reads of a memcached server."""

from aiops.integrations.memcached.client import stats
from incidents.catalog.models import Target
from incidents.investigation.look.question import State, StateReader

_GAUGES = {
    "connections": "curr_connections",
    "max_connections": "max_connections",
    "stored": "bytes",
    "limit": "limit_maxbytes",
    "items": "curr_items",
}
_RATES = {
    "evictions": ["evictions"],
    "rejected": ["rejected_connections"],
    "store_failures": ["store_no_memory"],
}


def read_memcached(target: Target) -> State:
    state = State()
    now = state.add_rates(lambda: stats(target.connection), _RATES)
    state.add(**{figure: int(now[name]) for figure, name in _GAUGES.items() if name in now})
    return state


READER = StateReader("database", ("memcached",), read_memcached, identifies=True, direct=True)
