from datetime import timedelta

from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.registry import Handler
from incidents import stages
from learning import notices
from learning.digest.weekly import make_due_digest
from learning.reports.versions import write_report

DIGEST = JobKind("digest.weekly", Queue.INVESTIGATION, every=timedelta(minutes=10))

HANDLERS: dict[JobKind, Handler] = {
    stages.REPORT: lambda key: write_report(int(key)),
    DIGEST: lambda _: make_due_digest(),
    notices.SEND: lambda key: notices.send(int(key)),
}
