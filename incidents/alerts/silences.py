from datetime import datetime

from django.db import transaction

from aiops.core import audit, clock
from aiops.core.errors import ForbiddenError
from aiops.core.redaction import redact
from aiops.core.roles import Actor, Role
from incidents.alerts.models import Silence
from incidents.alerts.models.validation import validate


@transaction.atomic
def silence(matchers: str, until: datetime, comment: str, *, actor: Actor) -> Silence:
    """Matching alerts open no incident from now until `until`."""
    actor.require(Role.RESPONDER)
    if actor.team_ids is not None:
        raise ForbiddenError("A silence reaches every team; ask someone who is not confined.")
    made = Silence(
        matchers=matchers,
        starts_at=clock.now(),
        ends_at=until,
        comment=redact(comment),
        created_by=actor.name,
    )
    validate(made)
    made.save()
    audit.record_change(made, actor, None, audit.snapshot(made))
    return made
