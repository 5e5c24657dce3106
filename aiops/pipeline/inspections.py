from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler

HANDLERS: dict[JobKind, Handler] = {}
