"""A look at one service that a person asks for, with no incident."""

from dataclasses import asdict, replace

from django.db import transaction

from aiops.audit import trail
from aiops.connectors.errors import ConnectorError
from aiops.connectors.guard import guarded
from aiops.core import clock
from aiops.core.errors import RefusedError
from aiops.core.language import in_language, recorded
from aiops.core.redaction import redact, redact_json
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from aiops.jobs.queue import JobKind, Queue
from incidents.alerts.models import Alert, Source
from incidents.alerts.senders.labels import LabelMapping
from incidents.catalog.environments import PRODUCTION
from incidents.catalog.models import Service
from incidents.catalog.resource import Resource
from incidents.coverage.models import ServiceLook
from incidents.evidence.probes.base import Scope
from incidents.investigation.diagnose import Report, diagnose
from incidents.investigation.questions import alarms_of, is_near, question_for

LOOK = JobKind("look_at_service", Queue.INVESTIGATION)
_MOST_ALERTS = 100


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


def look_at_service(service_id: int) -> None:
    waiting = ServiceLook.objects.filter(service=service_id, finished_at=None)
    if not (asked := waiting.select_related("service__found_by").first()):
        return
    report, problem = {}, ""
    with guarded(read_only=True) as guard, in_language():
        try:
            report = redact_json(guard.scrub(asdict(_report(asked.service))))
        except (ConnectorError, RefusedError) as error:
            problem = redact(guard.scrub(str(error)))
    with transaction.atomic():
        queue.hold_lease()
        waiting.update(finished_at=clock.now(), report=report, problem=problem)


def _report(service: Service) -> Report:
    now, finder = clock.now(), service.found_by
    source = Source.objects.filter(prometheus=finder or 0).order_by("pk").first()
    environment = service.environment or (source.environment if source else PRODUCTION)
    here = Resource(service.cluster, service.namespace, service.name, environment=environment)
    prometheus = finder.name if finder and finder.kind == "prometheus" else ""
    scope = Scope(here, now, now, prometheus=prometheus)
    firing = Alert.objects.filter(service=service.name, status=Alert.Status.FIRING)
    alerts = [it for it in firing[:_MOST_ALERTS] if is_near(it.resource, here)]
    if alerts:
        scope = replace(scope, since=min(it.starts_at for it in alerts))
    mapping = LabelMapping.model_validate(source.label_mapping if source else {})
    alarms = alarms_of(alerts, scope, "") if alerts else []
    return diagnose(question_for(scope, alarms, mapping), service.name)
