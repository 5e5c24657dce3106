"""The site-wide switches that a person can reach for."""

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.bulk import Reading
from aiops.core.errors import ConflictError, ForbiddenError
from aiops.core.language import recorded
from aiops.core.locks import lock_name
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents import stages
from incidents.actions import lock_for
from incidents.catalog.places import ANYWHERE
from incidents.catalog.services import is_own
from remediation.models import Pause, PolicySettings, Reservation, Step, Strike
from remediation.policy import history
from remediation.policy.guards import SITE_LOCK


def current_pause() -> Pause | None:
    return Pause.objects.first()


@transaction.atomic
def pause(*, actor: Actor, reason: str = "") -> Pause:
    """Once this returns, no further step or undo starts. A call that is under way runs out."""
    actor.require(Role.RESPONDER)
    lock_name(SITE_LOCK)
    if paused := current_pause():
        return paused
    paused = Pause.objects.create(at=clock.now(), by=actor.name, reason=redact(reason.strip()))
    trail.record(trail.Kind.CONFIGURATION, "paused", actor, str(paused))
    return paused


@transaction.atomic
def resume(*, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    if actor.team_ids is not None:
        raise ForbiddenError(
            _("The pause is site-wide, and %(actor)s is confined to teams.") % {"actor": actor.name}
        )
    if Pause.objects.all().delete()[0]:
        trail.record(trail.Kind.CONFIGURATION, "resumed", actor, recorded("Actions were resumed"))


def open_breakers() -> list[str]:
    settings = PolicySettings.load()
    reading = Reading(history.QUERIES, **history.parameters(settings, clock.now()))
    return history.History(reading).breakers(settings).open()


@transaction.atomic
def reset_breaker(component: str, *, actor: Actor) -> None:
    actor.require(Role.APPROVER)
    strikes = Strike.objects.filter(component=component)
    failed = Step.objects.filter(
        plan__execution__in=strikes.values("execution"), component=component
    )
    places = {step.target.resource.place for step in failed if step.target} or {ANYWHERE}
    if not all(is_own(actor, component, place) for place in places):
        raise ForbiddenError(
            _("%(component)s is not a service of your teams.") % {"component": component}
        )
    if not strikes.delete()[0]:
        raise ConflictError(
            _("No failed fix counts against %(component)s.") % {"component": component}
        )
    summary = recorded("Reset the breaker of %(component)s", component=component)
    trail.record(trail.Kind.CONFIGURATION, "breaker_reset", actor, summary)


@transaction.atomic
def release_target(target_name: str, *, actor: Actor) -> None:
    """For a person who has looked at a target on which an outcome is unknown."""
    actor.require(Role.APPROVER)
    reservation = Reservation.objects.filter(target__name=target_name).first()
    if reservation is None:
        raise ConflictError(_("%(target_name)s is not reserved.") % {"target_name": target_name})
    incident = lock_for(reservation.execution.plan.incident_id, actor, Role.APPROVER)
    settled = Reservation.objects.filter(pk=reservation.pk, execution__settled_at__isnull=False)
    if not settled.delete()[0]:
        raise ConflictError(
            _("Incident #%(incident)s is working on %(target_name)s; take it over.")
            % {"incident": incident.pk, "target_name": target_name}
        )
    summary = recorded("Released the target %(target_name)s", target_name=target_name)
    trail.record(trail.Kind.ACTION, "target_released", actor, summary, incident_id=incident.pk)
    queue.enqueue(stages.ANNOUNCE, incident.pk)
