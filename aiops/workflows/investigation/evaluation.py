"""Replays confirmed incidents through the ladder, each in a transaction that is rolled back."""

import logging
import time
from collections.abc import Iterator
from copy import copy
from dataclasses import asdict
from datetime import timedelta

from django.db import OperationalError, connection, transaction

from aiops.core import clock
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from aiops.workflows.investigation.ladder import investigate
from incidents.alerts.models import Alert
from incidents.evidence.replay import replaying
from incidents.investigation.conversation import end_waits, waiting_question
from incidents.investigation.gateway import calls_aside
from incidents.investigation.models import AgentRun
from incidents.models import Incident
from incidents.states import Event, Status
from learning.golden import runs
from learning.golden.cases import Case
from learning.golden.judging import judge
from learning.models import CaseResult, Evaluation

logger = logging.getLogger(__name__)

WEEKLY = JobKind("evaluation.weekly", Queue.INVESTIGATION, every=timedelta(hours=1))
MOST_UNRECORDED = 10


def replay_all(run: Evaluation) -> Iterator[CaseResult]:
    while result := runs.next_case(run):
        replay(result)
        yield result


def replay_next(run_id: int) -> None:
    if (run := Evaluation.objects.filter(pk=run_id, finished_at=None).first()) is None:
        return
    if next(replay_all(run), None):
        queue.enqueue(runs.REPLAY, run_id)
    else:
        runs.close_run(run)


def replay(result: CaseResult) -> None:
    if (case := Case.of(result.incident)) is None:
        result.cause = CaseResult.Cause.SKIPPED
        result.note = recorded("It was reopened, or its confirmation no longer stands.")
        result.save()
        return
    started = time.monotonic()
    with replaying(case.recording()) as recording, calls_aside() as calls:
        try:
            _rehearse(case, result)
        except (queue.LeaseLostError, OperationalError):
            raise
        except Exception as error:
            # One case that breaks the ladder is a finding, and must not end the run.
            logger.exception("The replay of incident #%d failed.", case.incident.pk)
            result.cause = CaseResult.Cause.NOT_FOUND
            result.note = redact(recorded("The replay failed: %(error)r", error=error))
    result.seconds = round(time.monotonic() - started, 3)
    result.unrecorded = sorted({probe for probe, _ in recording.missing})[:MOST_UNRECORDED]
    result.model_calls, result.cost = len(calls), sum(call.cost for call in calls)
    result.tokens = sum(call.input_tokens + call.output_tokens for call in calls)
    result.save()


@transaction.atomic
def _rehearse(case: Case, result: CaseResult) -> None:
    """It writes and locks only rows of its own, which nobody else can ever see."""
    with connection.cursor() as cursor:
        cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
    # A negative id uses up no incident's number.
    twin = _twin_of(case, -result.pk)
    investigate(twin.pk)
    if question := waiting_question(twin.pk):
        AgentRun.objects.filter(pk=question.run_id).update(deadline_at=clock.now())
        end_waits(twin.pk)
        investigate(twin.pk)
    twin.refresh_from_db()
    found = twin.diagnoses.current()
    assert found, "every investigation ends in one"
    judge(case, found, result)
    agent = twin.agent_runs.first()
    result.tier, result.rounds = twin.tier, max(agent.rounds if agent else 0, 1)
    if result.cause == CaseResult.Cause.NOT_FOUND:
        result.note = " ".join(found.reasons[-3:])
    transaction.set_rollback(True)


def _twin_of(case: Case, twin_id: int) -> Incident:
    """The incident as triage handed it over."""
    past = case.incident
    twin = Incident.objects.create(
        pk=twin_id,
        title=past.title,
        description=past.description,
        origin=past.origin,
        severity=past.severity,
        impact=past.impact,
        context=past.context,
        created_at=past.created_at,
        status=Status.INVESTIGATING,
        last_event=Event.PREPROCESS_DONE,
        status_since=clock.now(),
        **asdict(past.resource),
    )
    alerts = [copy(alert) for alert in case.alerts()]
    for alert in alerts:
        alert.fingerprint = f"replay {twin_id} {alert.pk}"
        alert.pk, alert.incident, alert.status, alert.ends_at = None, twin, "firing", None
    Alert.objects.bulk_create(alerts)
    return twin
