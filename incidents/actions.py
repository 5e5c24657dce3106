"""What a responder does to an incident, from the console, the API or a chat card."""

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock, rows
from aiops.core.errors import ConflictError, ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.models import Incident
from incidents.states import WORKING, Event, Status


def require_access(incident_id: int, actor: Actor, role: Role = Role.RESPONDER) -> None:
    actor.require(role)
    if not Incident.objects.visible_to(actor).filter(pk=incident_id).exists():
        raise _not_theirs(incident_id)


def lock_for(incident_id: int, actor: Actor, role: Role = Role.RESPONDER) -> Incident:
    actor.require(role)
    if actor.team_ids is not None:
        require_access(incident_id, actor, role)
    try:
        return lifecycle.lock_one(incident_id)
    except Incident.DoesNotExist:
        raise _not_theirs(incident_id) from None


def _not_theirs(incident_id: int) -> ForbiddenError:
    return ForbiddenError(
        _("Incident #%(incident_id)s does not exist or is another team's.")
        % {"incident_id": incident_id}
    )


@transaction.atomic
def acknowledge(incident_id: int, *, actor: Actor) -> Incident:
    """Stops further pages, and not the automation."""
    return acknowledge_locked(lock_for(incident_id, actor), actor)


@rows.together()
def acknowledge_locked(incident: Incident, actor: Actor) -> Incident:
    if incident.awaits_acknowledgement and incident.status != Status.RESOLVED:
        if incident.acknowledged_at is None:
            incident.acknowledged_at, incident.acknowledged_by = clock.now(), actor.name
        incident.paged_since_acknowledged = False
        rows.update(incident, ("acknowledged_at", "acknowledged_by", "paged_since_acknowledged"))
        summary = recorded("Acknowledged")
        trail.record(trail.Kind.RESPONSE, "acknowledged", actor, summary, incident_id=incident.pk)
        queue.enqueue(stages.ANNOUNCE, incident.pk)
    return incident


@transaction.atomic
def take_over(incident_id: int, *, actor: Actor, reason: str = "") -> Incident:
    """Stops the automation. An escalated incident just changes hands."""
    incident = lock_for(incident_id, actor)
    if incident.status != Status.ESCALATED:
        return lifecycle.transition(incident_id, Event.HUMAN_TOOK_OVER, actor=actor, reason=reason)
    incident.held_by_id, incident.needs_person, incident.snoozed_until = actor.user_id, True, None
    incident.save(update_fields=["held_by", "needs_person", "snoozed_until"])
    trail.record(
        trail.Kind.RESPONSE, "held", actor, recorded("Taken over"), incident_id=incident_id
    )
    return acknowledge_locked(incident, actor)


@transaction.atomic
def resolve(incident_id: int, *, actor: Actor, conclusion: str = "") -> Incident:
    """Resolving an incident that the product is working on takes it over first."""
    if lock_for(incident_id, actor).status in WORKING:
        lifecycle.transition(incident_id, Event.HUMAN_TOOK_OVER, actor=actor)
    return lifecycle.transition(incident_id, Event.HUMAN_RESOLVED, actor=actor, reason=conclusion)


@transaction.atomic
def reopen(incident_id: int, *, actor: Actor, reason: str = "") -> Incident:
    if survivor := lock_for(incident_id, actor).merged_into_id:
        raise ConflictError(
            _("Incident #%(incident_id)s was merged; work on #%(survivor)s instead.")
            % {"incident_id": incident_id, "survivor": survivor}
        )
    return lifecycle.transition(incident_id, Event.HUMAN_REOPENED, actor=actor, reason=reason)


def retry(incident_id: int, *, actor: Actor) -> Incident:
    require_access(incident_id, actor)
    return lifecycle.transition(incident_id, Event.HUMAN_RETRIED, actor=actor)


@transaction.atomic
def comment(incident_id: int, text: str, *, actor: Actor) -> None:
    require_access(incident_id, actor)
    if not text.strip():
        raise RefusedError(_("The comment is empty."))
    trail.record(trail.Kind.RESPONSE, "commented", actor, text.strip(), incident_id=incident_id)
    if Incident.objects.filter(pk=incident_id, status=Status.RESOLVED).exists():
        queue.enqueue(stages.REPORT, incident_id)
