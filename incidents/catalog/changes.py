"""Stores the deploys and other changes that pipelines report."""

import hashlib
from dataclasses import asdict, replace
from datetime import datetime, timedelta

from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from aiops.audit import trail
from aiops.core import clock
from aiops.core.errors import ForbiddenError, RefusedError
from aiops.core.language import recorded
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents.catalog.environments import canonical
from incidents.catalog.models import Change
from incidents.catalog.resource import Resource
from incidents.catalog.services import is_own

LONGEST_TEXT = 2000
_CLOCK_SKEW = timedelta(minutes=5)


@transaction.atomic
def record_change(
    summary: str,
    resource: Resource,
    *,
    actor: Actor,
    at: datetime | None = None,
    kind: str = "deploy",
    author: str = "",
    url: str = "",
    key: str = "",
) -> tuple[Change, bool]:
    """The change, and whether it is new: one `key` on one resource is stored once."""
    actor.require(Role.RESPONDER)
    resource = replace(resource, environment=canonical(resource.environment))
    _require_ownership(actor, resource)
    at = at or clock.now()
    if not (resource.service or resource.node or resource.host):
        raise RefusedError(_("Name the service, node or host that was changed."))
    if at > clock.now() + _CLOCK_SKEW:
        raise RefusedError(_("The change is dated in the future. Check its time zone."))
    texts = [summary, kind, author, key, *asdict(resource).values()]
    if any(len(text) > LONGEST_TEXT or "\0" in text for text in texts):
        raise RefusedError(
            _("Each text may have %(longest_text)s characters, and no NUL among them.")
            % {"longest_text": LONGEST_TEXT}
        )
    # Two pipelines may well number their builds alike.
    place = asdict(resource) if resource.environment else resource.parts()
    identity = repr((place, key or (at.timestamp(), kind, summary)))
    fields = asdict(resource) | {
        "at": at,
        "kind": kind.strip().lower(),
        "summary": redact(summary.strip()),
        "author": author or actor.name,
        "url": url,
    }
    try:
        Change(**fields).clean_fields(exclude=["key"])
    except ValidationError as error:
        problems = (f"{name}: {causes[0]}" for name, causes in error.message_dict.items())
        raise RefusedError(" ".join(problems)) from None
    change, new = Change.objects.get_or_create(
        key=hashlib.sha256(identity.encode()).hexdigest(), defaults=fields
    )
    if new:
        told = recorded(
            "Reported a change to %(resource)s: %(change)s", resource=resource, change=change
        )
        trail.record(trail.Kind.CONFIGURATION, "change_reported", actor, told, subject=change)
    return change, new


def changes_in(environment: str) -> QuerySet[Change]:
    """A change that names no environment counts in all."""
    changes = Change.objects.all()
    return changes.filter(environment__in=["", environment]) if environment else changes


def _require_ownership(actor: Actor, resource: Resource) -> None:
    if not is_own(actor, resource.service, resource.place):
        raise ForbiddenError(
            _("%(actor)s may report changes only to their teams' services.") % {"actor": actor.name}
        )
