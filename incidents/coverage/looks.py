"""A look at one service that a person asks for, taken by a worker and kept for its page."""

from dataclasses import asdict

from django.db import transaction

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.catalog.models import Service
from incidents.catalog.resource import Resource
from incidents.coverage.models import ServiceLook
from incidents.investigation.service_look import look_at_service

LOOK = JobKind("look_at_service", Queue.INVESTIGATION)


@transaction.atomic
def ask_for_look(service: Service, *, actor: Actor) -> None:
    """While one waits, asking again adds nothing."""
    actor.require(Role.RESPONDER)
    waiting = {"asked_at": clock.now(), "finished_at": None}
    if not ServiceLook.objects.filter(service=service, finished_at=None).exists():
        ServiceLook.objects.update_or_create(service=service, defaults=waiting)
        summary = recorded("Asked for a look at %(service)s", service=service)
        trail.record(
            trail.Kind.INVESTIGATION, "service_look_asked", actor, summary, subject=service
        )
    queue.enqueue(LOOK, service.pk)


def take_look(service_id: int) -> None:
    waiting = ServiceLook.objects.filter(service=service_id, finished_at=None)
    if not (asked := waiting.select_related("service").first()):
        return
    its, report, problem = asked.service, {}, ""
    resource = Resource(its.cluster, its.namespace, its.name, environment=its.environment)
    try:
        with in_language():
            report = asdict(look_at_service(resource))
    except RefusedError as error:
        problem = str(error)
    with transaction.atomic():
        queue.hold_lease()
        waiting.update(finished_at=clock.now(), report=report, problem=problem)
