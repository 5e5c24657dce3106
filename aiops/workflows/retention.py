from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from aiops.operations import retention

HANDLERS: dict[JobKind, Handler] = {
    retention.START: lambda _: retention.start(),
    retention.BATCH: retention.run_batch,
}
