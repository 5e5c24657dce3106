from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents.alerts.ingest import inspections

HANDLERS: dict[JobKind, Handler] = {
    inspections.FIND_DUE: lambda _: inspections.enqueue_due(),
    inspections.INSPECT: lambda key: inspections.inspect(int(key)),
}
