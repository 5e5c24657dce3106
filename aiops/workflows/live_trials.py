"""A runbook's checks, tried with live probes by a worker while the editor shows how far."""

from dataclasses import asdict
from datetime import timedelta

from django.db import transaction
from django.db.models import F

from aiops.accounts.access import actor_as_allowed_now
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.redaction import redact_json
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.actions import require_access
from incidents.alerts.models import Alert
from incidents.catalog.resource import Resource
from incidents.evidence.checks import Check
from incidents.evidence.models import Outcome
from runbooks.models import LiveTrial
from runbooks.schema import Definition
from runbooks.trials import Trial, TriedCheck, try_checks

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
        "alert": trial.alert and trial.alert.pk,
        "resource": asdict(trial.resource),
        "finding": trial.finding,
        "checks": [
            [it.check.model_dump(mode="json"), it.outcome.value, it.explanation]
            for it in trial.checks
        ],
    }
    unfinished.update(body={}, result=redact_json(result))


def trial_of(asked: LiveTrial) -> Trial | None:
    """None until a worker has ended it. Raises RefusedError if the worker was refused."""
    if asked.problem:
        raise RefusedError(asked.problem)
    if (result := asked.result) is None:
        return None
    checks = [
        TriedCheck(Check.model_validate(check), Outcome(outcome), explanation)
        for check, outcome, explanation in result["checks"]
    ]
    alert = Alert.objects.filter(pk=result["alert"]).first()
    return Trial(asked.incident, alert, Resource(**result["resource"]), checks, result["finding"])
