"""A probe that a person asks for in the console, run by a worker while the page shows how far."""

from datetime import timedelta

from django.db import transaction

from aiops.accounts.access import actor_as_allowed_now
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.roles import Actor
from aiops.core.types import JsonObject
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from aiops.workflows.investigation import responding
from incidents.evidence.models import ProbeRun

RUN = JobKind("probe.run", Queue.INVESTIGATION)
_KEPT = timedelta(days=1)


@transaction.atomic
def ask_for_probe(incident_id: int, probe: str, args: JsonObject, *, actor: Actor) -> ProbeRun:
    responding.observer_for(incident_id, probe, args, actor)
    assert actor.user_id, "only the console asks, for somebody who is logged in"
    now = clock.now()
    ProbeRun.objects.filter(asked_at__lt=now - _KEPT).delete()
    run = ProbeRun.objects.create(
        incident_id=incident_id, user_id=actor.user_id, probe=probe, args=args, asked_at=now
    )
    queue.enqueue_first(RUN, run.pk)
    return run


def run_probe(run_id: int) -> None:
    unfinished = ProbeRun.objects.filter(pk=run_id, evidence=None, problem="")
    if not (run := unfinished.select_related("user").first()):
        return
    unfinished.update(started_at=clock.now())
    # The arguments may hold a secret. The evidence has them redacted.
    try:
        actor = actor_as_allowed_now(run.user)
        evidence = responding.run_probe(run.incident_id, run.probe, run.args, actor=actor)
    except RefusedError as error:
        unfinished.update(args={}, problem=str(error))
    else:
        unfinished.update(args={}, evidence=evidence)
