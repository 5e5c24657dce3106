"""The jobs that a transition sets off. Each is keyed by the incident's id."""

from datetime import timedelta

from aiops.core import clock
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.states import Status

TRIAGE = JobKind("incident.triage", Queue.TRIAGE, urgent=True, shares_reads=True)
# Starts the investigation at once, because a page is held for it.
END_GROUP_WAIT = JobKind("incident.end_group_wait", Queue.TRIAGE, urgent=True, shares_reads=True)
INVESTIGATE = JobKind("incident.investigate", Queue.INVESTIGATION, shares_reads=True)
# For an incident that is already with a person. It changes no state.
LOOK = JobKind("incident.look", Queue.INVESTIGATION, shares_reads=True)
# Also runs on leaving `rca_ready`, to void a request that is still waiting.
PLAN = JobKind("incident.plan", Queue.REMEDIATION, shares_reads=True)
EXECUTE = JobKind("incident.execute", Queue.REMEDIATION)
VERIFY = JobKind("incident.verify", Queue.REMEDIATION, shares_reads=True)
# After a report by hand: reads how the service is, for the gates to compare with later.
READ_HEALTH = JobKind("incident.read_health", Queue.INVESTIGATION)
LEARN = JobKind("incident.learn", Queue.INVESTIGATION, shares_reads=True)
# Makes a new version of the report, if anything has changed. LEARN ends by doing the same.
REPORT = JobKind("incident.report", Queue.INVESTIGATION, shares_reads=True)
# Brings pages and chat cards up to date. Enqueue it whenever what they show has changed.
ANNOUNCE = JobKind("incident.announce", Queue.NOTIFICATION, urgent=True, shares_reads=True)
# The same for a step that can ring nobody. It waits, so that steps in quick succession are one
# update, and any announcement meanwhile makes it needless.
SHOW_PROGRESS = JobKind(
    "incident.show_progress", Queue.NOTIFICATION, urgent=True, shares_reads=True
)
PROGRESS_DELAY = timedelta(seconds=2)
DEADLINE = JobKind("incident.deadline", Queue.TRIAGE, urgent=True)

JOB_OF_STATE = {
    Status.DETECTED: TRIAGE,
    Status.INVESTIGATING: INVESTIGATE,
    Status.RCA_READY: PLAN,
    Status.REMEDIATING: EXECUTE,
    Status.VERIFYING: VERIFY,
    Status.RESOLVED: LEARN,
}


def show_progress(incident_id: int) -> None:
    queue.enqueue(SHOW_PROGRESS, incident_id, due_at=clock.now() + PROGRESS_DELAY)
