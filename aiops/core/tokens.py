from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from aiops.core import audit
from aiops.core.errors import ConflictError
from aiops.core.models import ApiToken
from aiops.core.roles import Actor, Role
from aiops.core.secrets import hash_token, new_token


@transaction.atomic
def issue_token(
    name: str,
    role: Role,
    *,
    actor: Actor,
    user: User | None = None,
    expires_at: datetime | None = None,
) -> str:
    """Return the token, which is not stored and cannot be shown again."""
    actor.require(Role.ADMIN)
    secret = new_token()
    token, created = ApiToken.objects.get_or_create(
        name=name,
        defaults={
            "digest": hash_token(secret),
            "role": role,
            "user": user,
            "expires_at": expires_at,
        },
    )
    if not created:
        raise ConflictError(
            _("An API token named %(name)r exists already; choose another name.") % {"name": name}
        )
    audit.record_change(token, actor, None, audit.snapshot(token))
    return secret


def find_token(secret: str) -> ApiToken | None:
    return (
        ApiToken.objects.filter(digest=hash_token(secret))
        .filter(Q(expires_at=None) | Q(expires_at__gt=Now()))
        .filter(Q(user=None) | Q(user__is_active=True))
        .select_related("user")
        .first()
    )
