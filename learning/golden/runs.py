"""Opens and closes a run of the golden set. `workflows` replays its cases."""

from collections.abc import Collection
from datetime import timedelta
from itertools import islice

from django.db import transaction
from django.db.models import Sum
from django.utils.translation import gettext as _

from aiops.connectors import llm
from aiops.connectors.cards import Card
from aiops.core import clock
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.models import Job
from aiops.jobs.queue import JobKind, Queue
from learning import notices
from learning.golden.cases import golden_set
from learning.golden.judging import describe
from learning.golden.scoring import Score, score
from learning.golden.wording import change_section, target_section
from learning.models import CaseResult, Evaluation, EvaluationSettings

# Keyed by the run. Each job replays one case, so that real investigations never wait long.
REPLAY = JobKind("evaluation.replay", Queue.INVESTIGATION)
WEEK = timedelta(weeks=1)


@transaction.atomic
def open_run(kind: Evaluation.Kind, only: Collection[int] = (), most: int = 0) -> Evaluation:
    cases = list(islice(golden_set(only), most or EvaluationSettings.load().max_cases))
    if strangers := set(only) - {case.incident.pk for case in golden_set(only)} if only else ():
        raise RefusedError(
            _("Incident #%(id)d is no case: it must be resolved, confirmed and have evidence.")
            % {"id": min(strangers)}
        )
    model = llm.endpoint("main")
    run = Evaluation.objects.create(
        kind=kind, model=model.config.model if model else "", started_at=clock.now()
    )
    CaseResult.objects.bulk_create(
        CaseResult(evaluation=run, incident=case.incident, expected=describe(case.cause))
        for case in cases
    )
    return run


@transaction.atomic
def request_run(*, actor: Actor) -> Evaluation:
    actor.require(Role.ADMIN)
    lock_name("evaluation")
    if Job.objects.filter(kind=REPLAY.name).exists():
        raise ConflictError(_("The golden set is being replayed already."))
    run = open_run(Evaluation.Kind.MANUAL)
    queue.enqueue(REPLAY, run.pk)
    return run


@transaction.atomic
def start_weekly_run() -> None:
    lock_name("evaluation")
    recent = Evaluation.objects.filter(started_at__gt=clock.now() - WEEK)
    due = EvaluationSettings.load().weekly and not recent.filter(kind="weekly").exists()
    if due and next(golden_set(), None):
        queue.enqueue(REPLAY, open_run(Evaluation.Kind.WEEKLY).pk)


def next_case(run: Evaluation) -> CaseResult | None:
    waiting = run.cases.filter(cause=CaseResult.Cause.WAITING)
    spent = run.cases.aggregate(tokens=Sum("tokens", default=0))["tokens"]
    if spent >= EvaluationSettings.load().max_tokens:
        waiting.update(cause=CaseResult.Cause.SKIPPED, note=recorded("The run's tokens are spent."))
    return waiting.select_related("incident").first()


@transaction.atomic
def close_run(run: Evaluation) -> Score:
    regular = Evaluation.objects.exclude(kind=Evaluation.Kind.TRIAL).exclude(pk=run.pk)
    run.baseline = regular.filter(score__cases__gt=0).order_by("finished_at").last()
    results, earlier = list(run.cases.all()), list(run.baseline.cases.all()) if run.baseline else []
    is_trial = run.kind == Evaluation.Kind.TRIAL
    if is_trial:
        # Like is compared with like, where a trial takes only some of the cases.
        tried = {result.incident_id for result in results}
        earlier = [result for result in earlier if result.incident_id in tried]
    scored = score(results, earlier)
    run.score, run.finished_at = scored.model_dump(mode="json"), clock.now()
    run.save()
    if scored.regressed and not is_trial:
        channels = list(EvaluationSettings.load().channels.all()) or notices.digest_channels()
        notices.post(f"evaluation {run.pk}", channels, lambda: _card(run, scored))
    return scored


def _card(run: Evaluation, scored: Score) -> Card:
    return notices.card_of(
        _("AIOps does worse on past incidents than it did"),
        run.get_absolute_url(),
        _("The replay of the golden set found a regression."),
        [change_section(scored), target_section(scored)],
        severity="warning",
    )
