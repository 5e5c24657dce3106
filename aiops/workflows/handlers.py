"""Which function runs each kind of job, in the order in which an incident meets them."""

from datetime import timedelta

from aiops.audit import chain
from aiops.connectors import health
from aiops.jobs.queue import JobKind, Queue
from aiops.jobs.registry import Handler
from aiops.operations import retention
from aiops.workflows import disk_space, live_trials
from aiops.workflows.investigation import evaluation, probe_runs
from aiops.workflows.investigation.ladder import investigate
from aiops.workflows.investigation.second_look import look_again
from aiops.workflows.learning import learn_from
from aiops.workflows.paging import calls, gaps, handover
from incidents import lifecycle, stages
from incidents.alerts import forwarding, sweeping
from incidents.alerts.ingest import draining, inbox, inspections, readback
from incidents.alerts.triage import progress
from incidents.catalog import discovery, first_copies
from incidents.coverage import hosts, looks, rules
from incidents.followups import tickets
from incidents.investigation import kept_settings
from incidents.investigation.conversation import END_WAITS, FOLLOW_UP, end_waits
from incidents.investigation.follow_up import answer_follow_ups
from incidents.investigation.replies import REPLY, send_reply
from incidents.notify import delivery, heartbeat, outbox
from incidents.oncall import feeds
from learning import knowledge, notices
from learning.digest.weekly import make_due_digest
from learning.golden import runs
from learning.reports import drafts
from learning.reports.versions import write_report
from learning.retrieval import vectors
from learning.retrieval.search import Query
from remediation import approvals, dispatch
from remediation.execution import executor
from remediation.verification import gates, verifier
from runbooks import flags, records, versions

DIGEST = JobKind("digest.weekly", Queue.INVESTIGATION, every=timedelta(minutes=10))


def _discover(key: str) -> None:
    discovery.discover(int(key))
    rules.enqueue_if_unread(int(key))


HANDLERS: dict[JobKind, Handler] = {
    # Alerts come in.
    inbox.DRAIN: draining.drain,
    stages.TRIAGE: lambda key: progress.advance(int(key)),
    stages.END_GROUP_WAIT: lambda key: progress.end_group_wait(int(key)),
    sweeping.SWEEP: lambda _: sweeping.sweep(),
    sweeping.TIDY: lambda _: sweeping.tidy(),
    readback.READ_ALL: lambda _: readback.read_all(),
    readback.READ_FIRING: lambda _: readback.read_firing(),
    readback.READ_ONE: lambda key: readback.read_back(int(key)),
    forwarding.FORWARD: lambda key: forwarding.forward(int(key)),
    inspections.FIND_DUE: lambda _: inspections.enqueue_due(),
    inspections.INSPECT: lambda key: inspections.inspect(int(key)),
    # People are paged.
    stages.ANNOUNCE: lambda key: calls.announce(int(key)),
    stages.SHOW_PROGRESS: lambda key: calls.announce(int(key), stages.SHOW_PROGRESS),
    outbox.DELIVER: lambda key: delivery.deliver_next(int(key)),
    heartbeat.BEAT: lambda _: heartbeat.beat(),
    calls.REVIEW: lambda _: calls.review(),
    handover.SEND: lambda _: handover.send_due(),
    gaps.WARN: lambda _: gaps.warn(),
    feeds.READ_ALL: lambda _: feeds.read_all(),
    feeds.READ: lambda key: feeds.read(int(key)),
    # The cause is looked for.
    stages.INVESTIGATE: lambda key: investigate(int(key)),
    stages.LOOK: lambda key: look_again(int(key)),
    live_trials.RUN: lambda key: live_trials.run_trial(int(key)),
    probe_runs.RUN: lambda key: probe_runs.run_probe(int(key)),
    END_WAITS: lambda key: end_waits(int(key)),
    FOLLOW_UP: lambda key: answer_follow_ups(
        int(key), lambda question: knowledge.cite(int(key), Query.of(question))
    ),
    REPLY: lambda key: send_reply(int(key)),
    # It is fixed.
    stages.PLAN: lambda key: dispatch.plan_fix(int(key), records.link_plan, flags.note_judged),
    approvals.TIME_OUT: lambda key: approvals.time_out(int(key)),
    stages.EXECUTE: lambda key: executor.execute(int(key)),
    stages.VERIFY: lambda key: verifier.verify(int(key), flags.note_judged),
    stages.READ_HEALTH: lambda key: gates.read_health(int(key)),
    # What happened is kept for the next time.
    stages.LEARN: lambda key: learn_from(int(key)),
    vectors.EMBED: lambda _: vectors.embed_new_texts(),
    versions.INSTALL_LIBRARY: lambda _: versions.install_library(),
    stages.REPORT: lambda key: write_report(int(key)),
    drafts.DRAFT: lambda key: drafts.draft_prose(int(key)),
    tickets.MAKE: lambda key: tickets.make(int(key)),
    DIGEST: lambda _: make_due_digest(),
    notices.SEND: lambda key: notices.send(int(key)),
    evaluation.WEEKLY: lambda _: runs.start_weekly_run(),
    runs.REPLAY: lambda key: evaluation.replay_next(int(key)),
    # Housekeeping.
    stages.DEADLINE: lambda key: lifecycle.enforce_deadline(int(key)),
    chain.SEAL: lambda _: chain.seal(),
    chain.SEAL_STRAGGLERS: lambda _: chain.seal(whole_log=True),
    disk_space.WATCH: lambda _: disk_space.watch(),
    health.CHECK_ALL: lambda _: health.enqueue_checks(),
    health.CHECK_READ: lambda key: health.check(int(key)),
    health.CHECK_WRITE: lambda key: health.check(int(key)),
    discovery.DISCOVER_ALL: lambda _: discovery.enqueue_all(),
    discovery.DISCOVER: _discover,
    rules.READ_ALL: lambda _: rules.enqueue_all(),
    rules.READ: lambda key: rules.read_rules(int(key)),
    kept_settings.KEEP: lambda _: kept_settings.keep_due(),
    first_copies.KEEP_NEW: lambda _: kept_settings.keep_due(),
    hosts.SEARCH: lambda key: hosts.search(int(key)),
    looks.LOOK: lambda key: looks.take_look(int(key)),
    retention.START: lambda _: retention.start(),
    retention.BATCH: retention.run_batch,
}
