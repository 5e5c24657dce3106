from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents import stages
from incidents.alerts import draining, inbox, progress, readback, sweeping

HANDLERS: dict[JobKind, Handler] = {
    inbox.DRAIN: lambda _: draining.drain(),
    stages.TRIAGE: lambda key: progress.advance(int(key)),
    stages.END_GROUP_WAIT: lambda key: progress.end_group_wait(int(key)),
    sweeping.SWEEP: lambda _: sweeping.sweep(),
    sweeping.TIDY: lambda _: sweeping.tidy(),
    readback.READ_ALL: lambda _: readback.read_all(),
    readback.READ_ONE: lambda key: readback.read_back(int(key)),
}
