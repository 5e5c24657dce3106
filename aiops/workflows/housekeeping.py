from aiops.audit import chain
from aiops.connectors import health
from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents import lifecycle, stages

HANDLERS: dict[JobKind, Handler] = {
    stages.DEADLINE: lambda key: lifecycle.enforce_deadline(int(key)),
    chain.SEAL: lambda _: chain.seal(),
    chain.SEAL_STRAGGLERS: lambda _: chain.seal(whole_log=True),
    health.CHECK_ALL: lambda _: health.enqueue_checks(),
    health.CHECK_READ: lambda key: health.check(int(key)),
    health.CHECK_WRITE: lambda key: health.check(int(key)),
}
