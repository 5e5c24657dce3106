from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents import stages
from incidents.alerts import draining, inbox, progress

HANDLERS: dict[JobKind, Handler] = {
    inbox.DRAIN: lambda _: draining.drain(),
    stages.TRIAGE: lambda key: progress.advance(int(key)),
}
