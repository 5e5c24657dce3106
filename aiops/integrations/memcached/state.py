"""What the look reads of a memcached server."""

import time

from aiops.integrations.memcached.client import stats
from incidents.catalog.models import Target
from incidents.investigation.look.question import State, StateReader

_SAMPLE_SECONDS = 0.3
_GAUGES = {
    "connections": "curr_connections",
    "max_connections": "max_connections",
    "stored": "bytes",
    "limit": "limit_maxbytes",
    "items": "curr_items",
}
_RATES = {
    "evictions": "evictions",
    "rejected": "rejected_connections",
    "store_failures": "store_no_memory",
}


def read_memcached(target: Target) -> State:
    state, before = State(), stats(target.connection)
    time.sleep(_SAMPLE_SECONDS)
    now = stats(target.connection)
    state.add(**{figure: int(now[name]) for figure, name in _GAUGES.items() if name in now})
    for figure, name in _RATES.items():
        if (rise := int(now.get(name, 0)) - int(before.get(name, 0))) > 0:
            state.add(**{figure: rise / _SAMPLE_SECONDS})
    return state


READER = StateReader("database", ("memcached",), read_memcached, identifies=True, direct=True)
