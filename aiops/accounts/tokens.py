from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from aiops.accounts.models import ApiToken
from aiops.audit import trail
from aiops.core.compiled import compiled_first
from aiops.core.errors import ConflictError, RefusedError
from aiops.core.roles import Actor, Role
from aiops.core.secrets import hash_token, new_token

LONGEST_NAME = 100


@transaction.atomic
def issue_token(
    name: str,
    role: Role,
    *,
    actor: Actor,
    user: User | None = None,
    expires_at: datetime | None = None,
    scopes: Iterable[str] = (),
) -> str:
    """Return the token, which is not stored and cannot be shown again."""
    actor.require(Role.ADMIN)
    if not name.strip() or len(name) > LONGEST_NAME:
        raise RefusedError(
            _("A token needs a name of at most %(most)d characters.") % {"most": LONGEST_NAME}
        )
    secret = new_token()
    token, created = ApiToken.objects.get_or_create(
        name=name,
        defaults={
            "digest": hash_token(secret),
            "role": role,
            "user": user,
            "expires_at": expires_at,
            "scopes": sorted(set(scopes)),
        },
    )
    if not created:
        raise ConflictError(
            _("An API token named %(name)r exists already; choose another name.") % {"name": name}
        )
    trail.record_change(token, actor, None, trail.snapshot(token))
    return secret


@transaction.atomic
def revoke_token(name: str, *, actor: Actor) -> None:
    actor.require(Role.ADMIN)
    if (token := ApiToken.objects.filter(name=name).first()) is None:
        raise RefusedError(_("There is no API token named %(name)r.") % {"name": name})
    trail.record_change(token, actor, trail.snapshot(token), None)
    token.delete()


@compiled_first
def _working(digest: str) -> QuerySet[Any]:
    return (
        ApiToken.objects.filter(digest=digest)
        .filter(Q(expires_at=None) | Q(expires_at__gt=Now()))
        .filter(Q(user=None) | Q(user__is_active=True))
        .select_related("user")
        .annotate(now=Now())
    )


def find_token(secret: str) -> ApiToken | None:
    """The token, if it works now. Its use is noted, at most once a minute."""
    token = _working(hash_token(secret))
    if token and not (token.last_used_at and token.now - token.last_used_at < timedelta(minutes=1)):
        ApiToken.objects.filter(pk=token.pk).update(last_used_at=token.now)
    return token
