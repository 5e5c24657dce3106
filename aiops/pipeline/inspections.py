from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents.alerts import inspecting

HANDLERS: dict[JobKind, Handler] = {
    inspecting.FIND_DUE: lambda _: inspecting.enqueue_due(),
    inspecting.INSPECT: lambda key: inspecting.inspect(int(key)),
}
