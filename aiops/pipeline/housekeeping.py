from aiops.connectors import health
from aiops.core import audit_chain
from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents import lifecycle, stages

HANDLERS: dict[JobKind, Handler] = {
    stages.DEADLINE: lambda key: lifecycle.enforce_deadline(int(key)),
    audit_chain.SEAL: lambda _: audit_chain.seal(),
    audit_chain.SEAL_STRAGGLERS: lambda _: audit_chain.seal(whole_log=True),
    health.CHECK_ALL: lambda _: health.enqueue_checks(),
    health.CHECK_READ: lambda key: health.check(int(key)),
    health.CHECK_WRITE: lambda key: health.check(int(key)),
}
