from aiops.jobs.queue import JobKind
from aiops.jobs.registry import Handler
from incidents import stages
from remediation import approvals, dispatch
from remediation.execution import executor
from remediation.verification import gates, verifier

HANDLERS: dict[JobKind, Handler] = {
    stages.PLAN: lambda key: dispatch.plan_fix(int(key)),
    approvals.TIME_OUT: lambda key: approvals.time_out(int(key)),
    stages.EXECUTE: lambda key: executor.execute(int(key)),
    stages.VERIFY: lambda key: verifier.verify(int(key)),
    stages.READ_HEALTH: lambda key: gates.read_health(int(key)),
}
