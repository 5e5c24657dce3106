from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents.catalog import discovery

HANDLERS: dict[JobKind, Handler] = {
    discovery.DISCOVER_ALL: lambda _: discovery.enqueue_all(),
    discovery.DISCOVER: lambda key: discovery.discover(int(key)),
}
