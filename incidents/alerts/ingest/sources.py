from django.db import transaction

from aiops.audit import trail
from aiops.core.language import recorded
from aiops.core.roles import Actor, Role
from aiops.core.secrets import hash_token, new_token
from incidents.alerts.models import Source
from incidents.alerts.models.validation import validate
from incidents.models import Incident


@transaction.atomic
def add_source(source: Source, *, actor: Actor) -> str:
    """Save a new source and return its token, which is not stored and cannot be shown again."""
    actor.require(Role.ADMIN)
    token = new_token()
    source.token_digest = hash_token(token)
    validate(source)
    source.save()
    trail.record_change(source, actor, None, trail.snapshot(source))
    return token


@transaction.atomic
def rotate_token(source: Source, *, actor: Actor) -> str:
    """The old token stops working at once."""
    actor.require(Role.ADMIN)
    token = new_token()
    source.token_digest = hash_token(token)
    source.save(update_fields=["token_digest"])
    summary = recorded("Made a new token for the source %(source)s", source=source)
    trail.record(trail.Kind.CONFIGURATION, "token_rotated", actor, summary, subject=source)
    return token


def built_in_source(origin: Incident.Origin, environment: str = "production") -> Source:
    """Its name is no slug, so that it cannot clash with a webhook's."""
    return Source.with_built_in.get_or_create(
        name=f"{origin.value} ({environment})",
        defaults={"kind": origin.value, "built_in": True, "environment": environment},
    )[0]
