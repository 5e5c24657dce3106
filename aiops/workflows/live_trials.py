"""A runbook's checks, tried with live probes by a worker while the editor shows how far."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F

from aiops.accounts.access import actor_as_allowed_now
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact_json
from aiops.core.roles import Actor, Role
from aiops.core.types import JsonObject
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.actions import require_access
from incidents.evidence.models import Outcome
from runbooks.models import LiveTrial
from runbooks.schema import Definition
from runbooks.trials import try_checks

RUN = JobKind("runbook.try", Queue.INVESTIGATION)
_KEPT = timedelta(days=1)


@transaction.atomic
def ask_for_trial(definition: Definition, incident_id: int, *, actor: Actor) -> LiveTrial:
    require_access(incident_id, actor, Role.RESPONDER)
    assert actor.user_id, "only the console asks, for somebody who is logged in"
    now = clock.now()
    LiveTrial.objects.filter(asked_at__lt=now - _KEPT).delete()
    asked = LiveTrial.objects.create(
        incident_id=incident_id, user_id=actor.user_id, body=definition.compact(), asked_at=now
    )
    queue.enqueue_first(RUN, asked.pk)
    return asked


def run_trial(trial_id: int) -> None:
    unfinished = LiveTrial.objects.filter(pk=trial_id, result__isnull=True, problem="")
    if not (asked := unfinished.select_related("user").first()):
        return
    if asked.readings is not None:
        # Somebody is waiting, and would rather ask again than sit out the retries.
        unfinished.update(body={}, problem=recorded("The worker did not finish. Try it again."))
        return
    unfinished.update(readings=0)
    # The text was never saved, and may hold a secret.
    try:
        trial = try_checks(
            Definition.model_validate(asked.body),
            asked.incident_id,
            actor=actor_as_allowed_now(asked.user),
            live=True,
            on_reading=lambda: unfinished.update(readings=F("readings") + 1),
        )
    except RefusedError as error:
        unfinished.update(body={}, problem=str(error))
        return
    result = {
        "would_match": trial.would_match,
        "alert": trial.alert and {"name": trial.alert.name},
        "resource": str(trial.resource),
        "finding": trial.finding,
        "checks": [
            {"check": str(it.check), "outcome": it.outcome.value, "explanation": it.explanation}
            for it in trial.checks
        ],
    }
    unfinished.update(body={}, result=redact_json(result))


def result_of(asked: LiveTrial) -> JsonObject | None:
    """What a page shows of a `Trial`, once it has ended. Raises RefusedError for its problem."""
    if asked.problem:
        raise RefusedError(asked.problem)
    if asked.result is None:
        return None
    checks = [it | {"outcome": Outcome(it["outcome"])} for it in asked.result["checks"]]
    return asked.result | {"checks": checks}
