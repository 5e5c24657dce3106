from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents import stages
from incidents.alerts import sweeping
from incidents.alerts.ingest import draining, inbox, readback
from incidents.alerts.triage import progress

HANDLERS: dict[JobKind, Handler] = {
    inbox.DRAIN: lambda _: draining.drain(),
    stages.TRIAGE: lambda key: progress.advance(int(key)),
    stages.END_GROUP_WAIT: lambda key: progress.end_group_wait(int(key)),
    sweeping.SWEEP: lambda _: sweeping.sweep(),
    sweeping.TIDY: lambda _: sweeping.tidy(),
    readback.READ_ALL: lambda _: readback.read_all(),
    readback.READ_ONE: lambda key: readback.read_back(int(key)),
}
