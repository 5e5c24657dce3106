"""A responder corrects or retracts a fact. Correcting one that is in conflict settles it."""

from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.language import labelled, recorded, term
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import lifecycle, stages
from incidents.actions import lock_for
from incidents.catalog.models import Team
from incidents.facts import store
from incidents.facts.fold import Op
from incidents.facts.models import FactSnapshot
from incidents.facts.rules import Field, Source, value_name
from incidents.models import Incident
from incidents.states import Event, Severity, Status

MAX_VALUE_LENGTH = 500


@transaction.atomic
def correct(
    incident_id: int,
    field: Field,
    value: str,
    *,
    actor: Actor,
    seen_version: int | None = None,
    note: str = "",
) -> FactSnapshot:
    """`seen_version` is the one on the responder's page: two who differ over it are a conflict."""
    incident = lock_for(incident_id, actor)
    seen = _seen(incident_id, seen_version)
    return _state(incident, seen, Op.CORRECT, field, _normalised(field, value), actor, note)


@transaction.atomic
def retract(incident_id: int, field: Field, *, actor: Actor, note: str = "") -> FactSnapshot:
    incident = lock_for(incident_id, actor)
    seen = store.current(incident_id)
    if field == Field.SEVERITY:
        raise RefusedError(_("An incident always has a severity; correct it instead."))
    if not (value := seen.state.facts[field].value):
        raise ConflictError(
            _("The %(field)s has no value to retract.") % {"field": field.label.lower()}
        )
    return _state(incident, seen, Op.RETRACT, field, value, actor, note)


def _state(
    incident: Incident,
    seen: FactSnapshot,
    op: Op,
    field: Field,
    value: str,
    actor: Actor,
    note: str,
) -> FactSnapshot:
    before = store.current(incident.pk)
    events = store.statements(
        seen, {field: value}, op, source=Source.PERSON, author=actor.name, note=redact(note)
    )
    after = store.commit(before, events)
    store.update_incident(incident, after.state)

    old, new = before.state.facts[field], after.state.facts[field]
    shown = value_name(value, field)
    summary = (
        recorded("%(field)s is no longer thought to be %(value)s", field=field.label, value=shown)
        if op is Op.RETRACT
        else recorded(
            "%(field)s corrected from %(old)s to %(value)s",
            field=field.label,
            old=value_name(old.value, field) if old.value else term(old.standing),
            value=shown,
        )
    )
    trail.record(
        trail.Kind.RESPONSE,
        "fact_corrected",
        actor,
        labelled(summary, note),
        incident_id=incident.pk,
        before=old.value,
        after=new.value,
        context={"field": field, "standing": new.standing, "version": after.version},
    )
    if incident.status == Status.RCA_READY:
        lifecycle.transition(incident.pk, Event.RCA_REJECTED, actor=actor, reason=summary)
    queue.enqueue(stages.ANNOUNCE, incident.pk)
    queue.enqueue(stages.LEARN, incident.pk)
    return after


def _seen(incident_id: int, version: int | None) -> FactSnapshot:
    newest = store.current(incident_id)
    if version is None or version >= newest.version:
        return newest
    older = FactSnapshot.objects.filter(incident=incident_id, version=version).first()
    older = older or FactSnapshot(incident_id=incident_id)
    if len(older.state.scopes) != len(newest.state.scopes):
        raise ConflictError(_("The fault has come back since you opened the page; look again."))
    # What automation has added meanwhile is no rival to a person, so it must not age their word.
    return older if newest.plan_version > version else newest


def _normalised(field: Field, value: str) -> str:
    value = redact(value.strip())
    if not value:
        raise RefusedError(
            _("Give a value for the %(field)s, or retract it.") % {"field": field.label.lower()}
        )
    if len(value) > MAX_VALUE_LENGTH:
        raise RefusedError(
            _("A fact can have at most %(max_value_length)s characters.")
            % {"max_value_length": MAX_VALUE_LENGTH}
        )
    if field == Field.SEVERITY:
        if value.lower() not in Severity.values:
            raise RefusedError(
                _("The severity is one of %(values)s.") % {"values": ", ".join(Severity.values)}
            )
        return value.lower()
    if field == Field.OWNER:
        if team := Team.objects.filter(name__iexact=value).first():
            return team.name
        raise RefusedError(_("The catalogue has no team called %(value)r.") % {"value": value})
    return value
