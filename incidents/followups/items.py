"""Adding, changing and finishing follow-ups."""

from datetime import date

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ConflictError, NotFoundError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor
from aiops.jobs import queue
from incidents import actions, stages
from incidents.followups.models import FollowUp
from incidents.notify.by_hand import require_responder

MOST = 100


@transaction.atomic
def add(incident_id: int, title: str, owner: User, due_on: date, *, actor: Actor) -> None:
    incident, title = actions.lock_for(incident_id, actor), _one_line(title)
    require_responder(owner, incident)
    there = FollowUp.objects.of(incident_id)
    # A form that was sent twice.
    if there.filter(title=title, owner=owner, due_on=due_on, done_at=None).exists():
        return
    if there.count() >= MOST:
        raise ConflictError(_("An incident has at most %(most)s follow-ups.") % {"most": MOST})
    item = FollowUp.objects.create(
        incident=incident, title=title, owner=owner, due_on=due_on, created_at=clock.now()
    )
    summary = recorded(
        "Follow-up for %(owner)s, due %(date)s: %(title)s", owner=owner, date=due_on, title=title
    )
    record(item, "follow_up_added", actor, summary)


@transaction.atomic
def edit(
    incident_id: int, item_id: int, title: str, owner: User, due_on: date, *, actor: Actor
) -> None:
    require_responder(owner, actions.lock_for(incident_id, actor))
    item = lock_for(incident_id, item_id, actor)
    item.title, item.owner, item.due_on = _one_line(title), owner, due_on
    item.save(update_fields=["title", "owner", "due_on"])
    summary = recorded(
        "The follow-up is now for %(owner)s, due %(date)s: %(title)s",
        owner=owner,
        date=due_on,
        title=item.title,
    )
    record(item, "follow_up_changed", actor, summary)


@transaction.atomic
def set_done(incident_id: int, item_id: int, done: bool, *, actor: Actor) -> None:
    item = lock_for(incident_id, item_id, actor)
    if done == bool(item.done_at):
        return
    item.done_at = clock.now() if done else None
    item.save(update_fields=["done_at"])
    if done:
        record(item, "follow_up_done", actor, recorded("Follow-up done: %(title)s", title=item))
    else:
        summary = recorded("Follow-up reopened: %(title)s", title=item)
        record(item, "follow_up_reopened", actor, summary)


def lock_for(incident_id: int, item_id: int, actor: Actor) -> FollowUp:
    actions.require_access(incident_id, actor)
    if item := FollowUp.objects.of(incident_id).select_for_update().filter(pk=item_id).first():
        return item
    raise NotFoundError(_("This incident has no such follow-up."))


def record(item: FollowUp, event: str, actor: Actor, summary: str) -> None:
    incident_id = item.incident.merged_into_id or item.incident_id
    trail.record(trail.Kind.RESPONSE, event, actor, summary, incident_id=incident_id, subject=item)
    queue.enqueue(stages.REPORT, incident_id)


def _one_line(title: str) -> str:
    return redact(" ".join(title.split()))
