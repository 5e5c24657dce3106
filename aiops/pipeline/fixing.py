from aiops.core.jobs import JobKind
from aiops.pipeline.registry import Handler
from incidents import stages
from remediation import approvals, executor, gates, planning, verification

HANDLERS: dict[JobKind, Handler] = {
    stages.PLAN: lambda key: planning.plan_fix(int(key)),
    approvals.TIME_OUT: lambda key: approvals.time_out(int(key)),
    stages.EXECUTE: lambda key: executor.execute(int(key)),
    stages.VERIFY: lambda key: verification.verify(int(key)),
    stages.READ_HEALTH: lambda key: gates.read_health(int(key)),
}
