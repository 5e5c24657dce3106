from aiops.core.jobs import JobKind
from aiops.operations import retention
from aiops.pipeline.registry import Handler

HANDLERS: dict[JobKind, Handler] = {
    retention.START: lambda _: retention.start(),
    retention.BATCH: retention.run_batch,
}
